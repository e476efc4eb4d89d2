"""Other paths through recorded lattices, for many steps at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from tracing.format.trace import Grid

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

BASELINE = "greedy walk"
SELECTOR_OFF = "selector off"
VITERBI = "Viterbi, best total score"
LIKELIEST = "Viterbi, likeliest path"
ORACLE = "oracle"
_SMALLER_K = {f"K = {k}": k for k in (2, 4, 8)}
VARIANTS = (BASELINE, SELECTOR_OFF, *_SMALLER_K, VITERBI, LIKELIEST, ORACLE)


@dataclass(frozen=True)
class Lattices:
    """The transition scores of some steps that all have K candidates a slot.

    A path is a candidate's column for each slot: [steps, most slots], with 0 past a step's end.
    """

    rows: Floats  # [rows, K]: for each step, slot 0's one row, then K rows for each later slot
    slots: Ints  # [steps]
    finite: NDArray[np.bool_]  # [steps]

    @classmethod
    def of(cls, scores: Sequence[list[Grid]]) -> "Lattices":
        """The lattices of some steps, from the `scores` of each."""
        k = len(scores[0][0][0])
        slots = np.array([len(step_scores) for step_scores in scores])
        row_counts = 1 + (slots - 1) * k
        step_starts = row_counts.cumsum() - row_counts
        numbers = chain.from_iterable(chain.from_iterable(chain.from_iterable(scores)))
        flat = np.fromiter(numbers, float, row_counts.sum() * k)
        finite = np.logical_and.reduceat(np.isfinite(flat), step_starts * k)
        if not finite.all():  # NaN wins an argmax in PyTorch, so it does here
            flat = np.nan_to_num(flat, nan=1e30, posinf=1e30, neginf=-1e30)
        return cls(flat.reshape(-1, k), slots, finite)

    def first_rows(self, slot: int) -> tuple[Ints, Ints]:
        """The steps that have this slot, and where its rows begin in each."""
        k = self.rows.shape[1]
        row_counts = 1 + (self.slots - 1) * k
        step_starts = row_counts.cumsum() - row_counts
        steps = np.flatnonzero(self.slots > slot)
        rows_before = 1 + (slot - 1) * k if slot else 0
        return steps, step_starts[steps] + rows_before

    def variants(self) -> dict[str, Ints]:
        """The path of each variant that the scores decide, by its name."""
        walked = self.walk()
        paths = {BASELINE: walked, SELECTOR_OFF: np.zeros_like(walked)}
        for name, k in _SMALLER_K.items():
            if k < self.rows.shape[1]:
                paths[name] = self.walk(k)
        paths[VITERBI] = self.viterbi(self.rows)
        paths[LIKELIEST] = self.viterbi(log_softmax(self.rows))
        return paths

    def walk(self, k: int | None = None) -> Ints:
        """The greedy walk among each slot's first k candidates."""
        columns = np.zeros((len(self.slots), self.slots.max() + 1), int)  # the anchor comes first
        for slot in range(self.slots.max()):
            steps, first = self.first_rows(slot)
            columns[steps, slot + 1] = self.rows[first + columns[steps, slot], :k].argmax(-1)
        return columns[:, 1:]

    def viterbi(self, rows: Floats) -> Ints:
        """The path with the highest total of `rows`, which are laid out as the scores are."""
        k = rows.shape[1]
        most_slots = self.slots.max()

        # Forwards: the best total of a path that ends in each candidate.
        _, anchor_rows = self.first_rows(0)
        totals = rows[anchor_rows]  # [steps, K]
        arrivals = []
        for slot in range(1, most_slots):
            steps, first = self.first_rows(slot)
            # [steps, predecessor, candidate]
            joined = totals[steps, :, None] + rows[first[:, None] + np.arange(k)]
            totals[steps] = joined.max(1)
            arrivals.append((slot, steps, joined))

        # Backwards: from the best last candidate, the predecessor that gave each its total.
        columns = np.zeros((len(self.slots), most_slots), int)
        columns[np.arange(len(totals)), self.slots - 1] = totals.argmax(-1)
        for slot, steps, joined in reversed(arrivals):
            best = joined[np.arange(len(steps)), :, columns[steps, slot]].argmax(-1)
            columns[steps, slot - 1] = best
        return columns


def successors(scores: list[Grid]) -> list[list[int]]:
    """For one step, by slot and predecessor, the candidate that a walk would take next."""
    rows = Lattices.of([scores]).rows
    k = rows.shape[1]
    best = rows.argmax(-1).tolist()
    first_slot = [best[0]] * k  # its only predecessor is the anchor
    later_slots = [best[start : start + k] for start in range(1, len(best), k)]
    return [first_slot, *later_slots]


def log_softmax(scores: NDArray[np.floating]) -> Floats:
    shifted = scores - scores.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
