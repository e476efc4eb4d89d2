"""What the decode loop and a replay need from any drafting method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor

from dflash2.english import counted, in_a_sentence
from dflash2.errors import BadOption, UserError, explain
from dflash2.hooks import Hooks
from dflash2.model.config import slot_count
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.proposers import proposer_class
from dflash2.proposers.token_ids import as_ids, as_numbers
from dflash2.settings import MAX_BLOCK_SIZE, Settings

DEFAULT_BLOCK_SIZE = 8  # of a method that was trained on no block
DEFAULT_TOP_K = 16
_ALL_SHOWN = 64  # a lattice shows every choice of a slot that has no more than these
_NO_ANCHOR = torch.tensor(-1)  # in a draft made by hand, until it is checked


@dataclass(frozen=True)
class Draft:
    """One step's proposal. Each of its S slots picked one of C choices, such as K candidates.

    `Draft.of` makes one from lists.
    A block drafter may also give many blocks at once, along a first axis of every tensor.
    """

    anchor: Tensor
    """[]: the id of the token before the first slot."""
    hidden: Tensor | None
    """[S, H]: the drafter's rows, if it has any."""
    path: Tensor
    """[S]: the drafted ids."""
    choices: Tensor
    """[S, C]: the ids that each slot picked from."""
    columns: Tensor
    """[S]: where the path lies among the choices."""
    unary: Tensor | None = None
    """[S, C]: the choices' logits."""
    walked: Tensor | None = None
    """[S, C]: the scores that each pick was made from."""
    q: Tensor | None = None
    """[S, C]: the chance of drawing each choice. None when the picks were not drawn."""
    scores: Tensor | None = None
    """[S, K, K]: the selector's score of each candidate after each of the slot before. Slot 0's
    rows are all alike."""
    proposer: "Proposer | None" = None
    """In a wrapped drafter's draft, the proposer that can work out its lattice."""

    @classmethod
    def of(
        cls,
        path: Any,
        candidates: Any = None,
        *,
        q: Any = None,
        unary: Any = None,
        scores: Any = None,
    ) -> "Draft":
        """Return the draft of the S ids in `path`. Give lists, NumPy arrays or tensors.

        candidates  [S, K]     the ids that each slot chose among, best first, the path's included
        q           [S, K]     the chances with which each slot's id was drawn, if it was drawn
        unary       [S, K]     the candidates' logits
        scores      [S, K, K]  their scores after each candidate of the slot before, with `unary`
        """
        ids = as_ids(path, "the drafts", 1)
        choices = ids[:, None]
        if len(ids) == 0:
            return cls(_NO_ANCHOR, None, ids, choices, ids)
        if candidates is not None:
            choices = as_ids(candidates, "`candidates`", 2)
        if len(choices) != len(ids):
            raise UserError(
                f"the path has {counted(len(ids), 'id')}, but `candidates` has "
                f"{counted(len(choices), 'row')}. Give one row for each slot."
            )
        is_pick = choices == ids[:, None]
        for token, is_candidate in zip(ids.tolist(), is_pick.any(1).tolist(), strict=True):
            if not is_candidate:
                raise UserError(f"the path's id {token} is not among its slot's candidates.")
        draft = cls(_NO_ANCHOR, None, ids, choices, columns=is_pick.int().argmax(1))
        if q is not None:
            draft = replace(draft, q=as_numbers(q, "`q`", 2).cpu())
        if unary is not None:
            logits = as_numbers(unary, "`unary`", 2).cpu()
            draft = replace(draft, unary=logits, walked=logits)
        if scores is not None:
            draft = draft._with_scores(as_numbers(scores, "`scores`", 3).cpu())
        return draft

    def _with_scores(self, scores: Tensor) -> "Draft":
        """The draft with these transition scores, and the row of them that each pick came from."""
        slots, width = self.choices.shape
        if scores.shape != (slots, width, width):
            raise UserError(
                f"`scores` must have the shape {[slots, width, width]}, not {list(scores.shape)}."
            )
        rows = torch.cat([self.columns.new_zeros(1), self.columns[:-1]])
        return replace(self, scores=scores, walked=scores[torch.arange(slots), rows])

    def first(self, count: int | None) -> "Draft":
        """Return the draft cut to its first `count` slots. With None it stays whole."""
        if count is None:
            return self
        shortened: dict[str, Any] = {}
        for name, tensor in vars(self).items():
            if isinstance(tensor, Tensor) and name != "anchor":
                shortened[name] = tensor[:count]
        return replace(self, **shortened)


@dataclass(frozen=True)
class Lattice:
    """The part of a draft that observers keep: K candidates a slot.

    Each [S, K + 1] tensor has the candidates, best first, and then the path's own token.
    """

    ids: Tensor
    """[S, K + 1]: the token ids."""
    q: Tensor
    """[S, K + 1]: the chance of drafting each. A greedy pick has 1."""
    unary: Tensor | None = None
    """[S, K + 1]: their logits."""
    walked: Tensor | None = None
    """[S, K + 1]: the scores that each pick was made from."""
    scores: Tensor | None = None
    """[S, K, K]: the score of each candidate after each of the slot before."""
    confidence: Tensor | None = None
    """[S]: DSpark's estimate that each slot is accepted if it is reached."""

    @classmethod
    def of(cls, draft: Draft, best: Tensor | None = None) -> "Lattice":
        """Return a draft's lattice, whose candidates are its choices in the columns `best` [S, K].

        By default they are all its choices or, if it has many, the 16 best.
        """
        if best is None:
            best = _shown_columns(draft)
        columns = torch.cat([best, draft.columns[..., None]], dim=-1)

        def at_columns(values: Tensor | None) -> Tensor | None:
            return None if values is None else values.gather(-1, columns).float()

        q = at_columns(draft.q)
        if q is None:  # a greedy pick is certain
            q = (columns == columns[..., -1:]).float()
        ids = draft.choices.gather(-1, columns)
        return cls(ids, q, at_columns(draft.unary), at_columns(draft.walked), draft.scores)


def _shown_columns(draft: Draft) -> Tensor:
    """The columns [S, K] of the choices that a lattice shows, best first."""
    width = draft.choices.shape[1]
    columns = torch.arange(width, device=draft.choices.device).expand_as(draft.choices)
    if draft.scores is not None:  # they are in the choices' own order
        return columns
    ranking = draft.q if draft.unary is None else draft.unary
    if ranking is not None:
        columns = ranking.argsort(dim=1, descending=True, stable=True)
    return columns if width <= _ALL_SHOWN else columns[:, :DEFAULT_TOP_K]


class Session(Protocol):
    """A proposer's state for one text. Each step calls `extend`, and then `propose`."""

    def extend(self, tokens: Sequence[int], features: Tensor | None) -> None:
        """Take the next T tokens of the text, up to but without the anchor. Returns nothing.

        `features` [T, layers * H] are the target's at `layer_ids`, or None if there are none.
        """

    def propose(self, anchor: Tensor, slots: int) -> Draft | None:
        """Return at most `slots` drafts after the anchor, which follows the tokens so far.

        With None, the step drafts nothing. Your own may also return a plain list of ids.
        """


class Proposer(Protocol):
    """A drafting method. It holds no state of a text: `start` gives a `Session` for that.

    A method of your own needs only `start`. See docs/own-method.md.
    """

    if TYPE_CHECKING:

        @property
        def layer_ids(self) -> Sequence[int]:
            """The target's layers whose features it reads. By default there are none."""

    else:  # not a property, so that a subclass may assign to it
        layer_ids = ()

    def slots(self, block_size: int | None) -> int:
        """Return the most drafts in a step. By default that is the block size less one, or 7."""
        return slot_count(block_size or DEFAULT_BLOCK_SIZE)

    def start(
        self, target: Target, settings: Settings, generator: torch.Generator, hooks: Hooks
    ) -> Session:
        """Return the session for a new text. Draw from `generator`, so that a seed repeats."""

    def lattice(self, draft: Draft) -> Lattice:
        """Return a draft's candidates and their scores. Only observers ask, never decoding."""
        if draft.proposer is not None:
            return draft.proposer.lattice(draft)
        return Lattice.of(draft)


class SimpleProposer(BaseModel):
    """The base of a method that reads none of the target's features. `--set` reaches its fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    block_size: int = Field(DEFAULT_BLOCK_SIZE, ge=1, le=MAX_BLOCK_SIZE)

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
        return Lattice.of(draft)


def as_draft(proposed: Draft | Sequence[int] | None) -> Draft | None:
    """What a session proposed, as a draft. None if it proposed nothing."""
    if proposed is None:
        return None
    draft = proposed if isinstance(proposed, Draft) else Draft.of(proposed)
    is_empty = isinstance(draft.path, Tensor) and draft.path.shape == (0,)
    return None if is_empty else draft


def as_proposer(drafter: Drafter | Proposer) -> Proposer:
    """The proposer of a loaded drafter's method. A proposer is returned as it is."""
    if isinstance(drafter, Drafter):
        return proposer_class(drafter.config.method)(drafter)
    return drafter
