"""What must hold of a user's draft before the target verifies it."""

from dataclasses import replace

import torch
from torch import Tensor

from dflash2.english import counted
from dflash2.errors import UserError
from dflash2.proposers.interface import Draft, Lattice

MOST_CANDIDATES = 1024  # in a slot of a lattice, since a trace holds no more
_Q_TOLERANCE = 0.01  # a softmax in bfloat16 misses 1 by less
_TOO_UNLIKELY = 1e-12


def checked_draft(draft: Draft, slots: int, vocabulary: int) -> Draft:
    """The draft with each row of its q adding up to exactly 1. A draft with a fault is refused."""
    _check_ids(draft.path, "path", 1, vocabulary)
    length = len(draft.path)
    if length > slots:
        raise UserError(
            f"it has {counted(length, 'id')}, but `slots` was {slots}. Return at most `slots` ids; "
            "near the length limit it shrinks."
        )
    _check_ids(draft.choices, "candidates", 2, vocabulary)
    width = draft.choices.shape[1]
    _check_shape(draft.choices, "candidates", [length, width])
    _check_shape(draft.columns, "columns", [length])
    for name in ("unary", "walked", "q"):
        _check_shape(getattr(draft, name), name, [length, width])
    _check_shape(draft.scores, "scores", [length, width, width])
    if draft.scores is not None and draft.unary is None:
        raise UserError("`scores` need `unary` too, the candidates' logits on their own.")
    columns = draft.columns[:, None].to(draft.choices.device)
    in_range = bool(((columns >= 0) & (columns < width)).all())
    if not in_range or draft.choices.gather(1, columns)[:, 0].tolist() != draft.path.tolist():
        raise UserError("`columns` must say where the path's ids are among the candidates.")
    _check_distinct(draft.choices)
    if draft.q is None:
        return draft
    return replace(draft, q=_distribution(draft.q.float(), columns.to(draft.q.device)))


def check_lattice(lattice: object, draft: Draft, vocabulary: int) -> None:
    """Refuse a lattice that is not this draft's, or that a trace could not hold."""
    if not isinstance(lattice, Lattice):
        raise UserError(f"it must be a Lattice, not {lattice!r:.40}.")
    _check_ids(lattice.ids, "ids", 2, vocabulary)
    length, width = lattice.ids.shape
    if not 1 < width <= MOST_CANDIDATES + 1 or lattice.ids[:, -1].tolist() != draft.path.tolist():
        raise UserError(
            f"each row of `ids` must have 1 to {MOST_CANDIDATES:,} candidates, and then the "
            "path's own id."
        )
    for name in ("q", "unary", "walked"):
        _check_shape(getattr(lattice, name), name, [length, width])
    _check_shape(lattice.scores, "scores", [length, width - 1, width - 1])
    _check_shape(lattice.confidence, "confidence", [length])


class DrawWatch:
    """Notices a method that gives a q, and then takes its favourite instead of drawing from it.

    Verification would trust that q, and the output would no longer be the target's.
    """

    def __init__(self) -> None:
        self._favourites = 0  # picks in a row
        self._chance = 1.0  # that honest draws would give them all

    def see(self, q: Tensor, columns: Tensor) -> None:
        """Take one draft's picks. Refuse once chance can no longer explain the picks so far."""
        is_favourite = q == q.amax(1, keepdim=True)
        picked = is_favourite.gather(1, columns[:, None].to(q.device))[:, 0].tolist()
        chances = (q * is_favourite).sum(1).tolist()
        for picked_favourite, chance in zip(picked, chances, strict=True):
            self._favourites = self._favourites + 1 if picked_favourite else 0
            self._chance = self._chance * chance if picked_favourite else 1.0
        if self._chance < _TOO_UNLIKELY:
            raise UserError(
                f"its last {self._favourites:,} picks were all the likeliest candidate, so they "
                "were not drawn from `q`, and the output would not be lossless. Draw them from "
                "`q`, or give your scores as `unary` instead."
            )


def _check_ids(ids: object, name: str, axes: int, vocabulary: int) -> None:
    if not isinstance(ids, Tensor) or ids.dtype != torch.long or ids.ndim != axes:
        raise UserError(
            f"`{name}` must be an int64 tensor with {counted(axes, 'axis', 'axes')}. "
            "`Draft.of` makes a draft from lists."
        )
    outside = ids[(ids < 0) | (ids >= vocabulary)]
    if len(outside):
        raise UserError(
            f"the id {int(outside[0])} is outside the target's vocabulary, whose ids run from 0 "
            f"to {vocabulary - 1}."
        )


def _check_shape(values: object, name: str, shape: list[int]) -> None:
    if values is None:
        return
    if not isinstance(values, Tensor):
        raise UserError(f"`{name}` must be a tensor. `Draft.of` makes a draft from lists.")
    if list(values.shape) != shape:
        raise UserError(f"`{name}` must have the shape {shape}, not {list(values.shape)}.")


def _check_distinct(choices: Tensor) -> None:
    if choices.stride(0) == 0:  # one row, such as the whole vocabulary, stands for all
        choices = choices[:1]
    ordered = choices.sort(1).values
    repeated = ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]]
    if len(repeated):
        raise UserError(f"the id {int(repeated[0])} is a candidate twice in one slot.")


def _distribution(q: Tensor, columns: Tensor) -> Tensor:
    """The q of a draft, if its path could have been drawn from it."""
    if not (q >= 0).all():
        raise UserError("`q` must hold probabilities, but it has a negative number or NaN.")
    totals = q.sum(1, keepdim=True)
    for total in totals[:, 0].tolist():
        if abs(total - 1) > _Q_TOLERANCE:
            raise UserError(f"each slot's `q` must add up to 1, but one adds up to {total:.4g}.")
    if not q.gather(1, columns).all():
        raise UserError("`q` gives an id of the path no chance, so the path was not drawn from it.")
    return q / totals
