"""What the decode loop and a replay need from any drafting method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor

from dflash2.english import in_a_sentence
from dflash2.errors import BadOption, explain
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
        """The draft cut to its first `count` slots. With None it stays whole."""
        if count is None:
            return self
        shortened = {}
        for name, tensor in vars(self).items():
            if tensor is not None and name != "anchor":
                shortened[name] = tensor[:count]
        return replace(self, **shortened)


@dataclass(frozen=True)
class Lattice:
    """The part of a draft that observers keep: K candidates a slot.

    Each [S, K + 1] tensor has the candidates, best first, and then the path's own token.
    """

    ids: Tensor
    q: Tensor
    unary: Tensor | None = None
    walked: Tensor | None = None
    scores: Tensor | None = None  # [S, K, K]
    confidence: Tensor | None = None  # [S]

    @classmethod
    def of(cls, draft: Draft, best: Tensor) -> "Lattice":
        """A draft's lattice, whose candidates are the choices in the columns `best` [S, K]."""
        columns = torch.cat([best, draft.columns[..., None]], dim=-1)

        def at_columns(values: Tensor | None) -> Tensor | None:
            return None if values is None else values.gather(-1, columns).float()

        q = at_columns(draft.q)
        if q is None:  # a greedy pick is certain
            q = (columns == columns[..., -1:]).float()
        ids = draft.choices.gather(-1, columns)
        return cls(ids, q, at_columns(draft.unary), at_columns(draft.walked), draft.scores)


class Session(Protocol):
    """A proposer's state for one text."""

    def extend(self, tokens: Sequence[int], features: Tensor | None) -> None:
        """Take committed tokens that the target has read, with its features [T, taps * H]."""

    def propose(self, anchor: Tensor, slots: int) -> Draft | None:
        """At most `slots` drafts after the anchor, which follows the tokens so far."""


class Proposer(Protocol):
    """A drafting method. It holds no state of a text: `start` gives a `Session` for that."""

    @property
    def layer_ids(self) -> Sequence[int]:
        """The target's layers whose features it reads."""

    def slots(self, block_size: int | None) -> int:
        """The most drafts in a step. With no block size, it uses its own."""

    def start(
        self, target: Target, settings: Settings, generator: torch.Generator, hooks: Hooks
    ) -> Session:
        """Begin a new text."""

    def lattice(self, draft: Draft) -> Lattice:
        """A draft's candidates and their scores. Only observers ask for it, never decoding."""


class SimpleProposer(BaseModel):
    """The base of a method that reads none of the target's features. `--set` reaches its fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    block_size: int = Field(8, ge=1, le=MAX_BLOCK_SIZE)

    @classmethod
    def configured(cls, overrides: Mapping[str, Any], **parts: Any) -> Any:
        """Build the proposer from a user's `overrides`, and `parts` that no user sets."""
        try:
            return cls.model_validate({**overrides, **parts})
        except ValidationError as error:
            settable = [name for name, field in cls.model_fields.items() if not field.exclude]
            raise BadOption(
                "overrides",
                f"The drafter's settings are not valid: {explain(error)}. "
                f"You can set {in_a_sentence(settable)}.",
            ) from None

    @property
    def layer_ids(self) -> Sequence[int]:
        return ()

    def slots(self, block_size: int | None) -> int:
        return slot_count(block_size or self.block_size)

    def lattice(self, draft: Draft) -> Lattice:
        """A lattice in which every choice is a candidate."""
        all_columns = torch.arange(draft.choices.shape[1], device=draft.choices.device)
        return Lattice.of(draft, all_columns.expand_as(draft.choices))


def as_proposer(drafter: Drafter | Proposer) -> Proposer:
    """The proposer of a loaded drafter's method. A proposer is returned as it is."""
    if isinstance(drafter, Drafter):
        return proposer_class(drafter.config.method)(drafter)
    return drafter
