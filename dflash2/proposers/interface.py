"""What the decode loop and a replay need from any drafting method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor

from dflash2.errors import UserError, explain
from dflash2.hooks import Hooks
from dflash2.model.config import slot_count
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.proposers import proposer_class
from dflash2.settings import MAX_BLOCK_SIZE, Settings


@dataclass(frozen=True)
class Draft:
    """One block's proposal. Each slot picked one of C choices, such as K candidates.

    A block drafter may also give many blocks at once, along a first axis of every tensor.
    """

    anchor: Tensor  # []
    hidden: Tensor | None  # [S, H]
    path: Tensor  # [S] token ids
    choices: Tensor  # [S, C] token ids
    columns: Tensor  # [S] where the path lies among the choices
    unary: Tensor | None = None  # [S, C]
    walked: Tensor | None = None  # [S, C] the scores that each pick was made from
    q: Tensor | None = None  # [S, C]; None when the picks were not drawn
    scores: Tensor | None = None  # [S, K, K] from the selector; slot 0's rows are all alike

    def first(self, count: int | None) -> "Draft":
        """Only so many slots, or all."""
        if count is None:
            return self
        rows = {k: x[:count] for k, x in vars(self).items() if x is not None and k != "anchor"}
        return replace(self, **rows)


@dataclass(frozen=True)
class Lattice:
    """Each [S, K + 1] tensor has the candidates, best first, and then the path's own token."""

    ids: Tensor
    q: Tensor
    unary: Tensor | None = None
    walked: Tensor | None = None
    scores: Tensor | None = None  # [S, K, K]
    confidence: Tensor | None = None  # [S]

    @classmethod
    def of(cls, draft: Draft, best: Tensor) -> "Lattice":
        """`best` [S, K] says which of each slot's choices are its candidates."""
        columns = torch.cat([best, draft.columns[..., None]], dim=-1)
        q, unary, walked = (
            None if x is None else x.gather(-1, columns).float()
            for x in (draft.q, draft.unary, draft.walked)
        )
        q = (columns == columns[..., -1:]).float() if q is None else q
        return cls(draft.choices.gather(-1, columns), q, unary, walked, draft.scores)


class Session(Protocol):
    """A proposer's state for one text."""

    def extend(self, tokens: Sequence[int], features: Tensor | None) -> None:
        """Take committed tokens that the target has read, with its features [T, taps * H]."""

    def propose(self, anchor: Tensor, slots: int) -> Draft | None:
        """At most `slots` drafts after the anchor, which follows the tokens so far."""


class Proposer(Protocol):
    @property
    def layer_ids(self) -> Sequence[int]:
        """The target's layers whose features it reads."""

    def slots(self, block_size: int | None) -> int:
        """The most drafts in a step. With no block size, it uses its own."""

    def start(
        self, target: Target, settings: Settings, generator: torch.Generator, hooks: Hooks
    ) -> Session: ...

    def lattice(self, draft: Draft) -> Lattice:
        """Decoding never needs this; observers ask for it."""


class SimpleProposer(BaseModel):
    """The base of a method that reads none of the target's features. `--set` reaches its fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    block_size: int = Field(8, ge=1, le=MAX_BLOCK_SIZE)

    @classmethod
    def configured(cls, overrides: Mapping[str, Any], **parts: Any) -> Any:
        try:
            return cls.model_validate({**overrides, **parts})
        except ValidationError as error:
            own = [name for name, field in cls.model_fields.items() if not field.exclude]
            raise UserError(
                f"The drafter's settings are not valid: {explain(error)}. It has: {', '.join(own)}."
            ) from None

    @property
    def layer_ids(self) -> Sequence[int]:
        return ()

    def slots(self, block_size: int | None) -> int:
        return slot_count(block_size or self.block_size)

    def lattice(self, draft: Draft) -> Lattice:
        """Every choice is a candidate."""
        every = torch.arange(draft.choices.shape[1], device=draft.choices.device)
        return Lattice.of(draft, every.expand_as(draft.choices))


def as_proposer(drafter: Drafter | Proposer) -> Proposer:
    """A loaded checkpoint becomes the proposer of its method."""
    if isinstance(drafter, Drafter):
        return proposer_class(drafter.config.method)(drafter)
    return drafter
