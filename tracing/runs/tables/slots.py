"""A trace's slots as flat arrays, and what is found in all of them at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from tracing.format.trace import Grid, Trace
from tracing.runs.tables import paths
from tracing.runs.tables.paths import Floats, Ints

ABSENT = -1  # for a token id, a count or a rank
_SCORES_AT_ONCE = 1 << 17  # a megabyte, which stays in the processor's cache


class Slots:
    """Arrays have an entry a slot, in order, unless a comment says otherwise."""

    def __init__(self, trace: Trace) -> None:
        self.trace, steps = trace, trace.steps
        self.counts = np.array([len(step.path) for step in steps], int)  # by step
        self.starts = self.counts.cumsum() - self.counts  # by step
        self.step = np.repeat(np.arange(len(steps)), self.counts)
        self.slot = np.arange(len(self.step)) - self.starts[self.step]
        self.position = self.each(step.position for step in steps) + 1 + self.slot
        self.drafted = np.fromiter(chain.from_iterable(step.path for step in steps), int)
        text = np.array([*trace.text_ids, ABSENT])
        self.committed = text[self.position.clip(max=len(text) - 1)]
        self.k = self.each(len(step.candidates[0]) if step.candidates else 0 for step in steps)
        self.offsets = np.concatenate([[0], self.k.cumsum()])  # of each slot's candidates
        rows = chain.from_iterable(step.candidates or () for step in steps)
        self.candidates = np.fromiter(chain.from_iterable(rows), int, self.offsets[-1])

    def each(self, by_step: Iterable[int]) -> Ints:
        """A value of each step, for each of its slots."""
        return np.fromiter(by_step, int, len(self.counts))[self.step]

    def count(self, marked: NDArray[np.bool_]) -> Ints:
        """How many slots of each step are marked."""
        return np.bincount(self.step[marked], minlength=len(self.counts))

    def by_candidate(self, field: str) -> Floats:
        """One of the S x K fields, laid out as `candidates` is; NaN where a step lacks it."""
        grids: list[Grid | None] = [getattr(step, field) for step in self.trace.steps]
        rows = chain.from_iterable(grid or () for grid in grids)
        values = np.full(len(self.candidates), np.nan)
        values[np.repeat(self.each(map(bool, grids)) > 0, self.k)] = np.fromiter(
            chain.from_iterable(rows), float
        )
        return values

    def ranks(self, tokens: Ints) -> Ints:
        """Each token's place among its slot's candidates, from 1."""
        hits = np.flatnonzero(self.candidates == np.repeat(tokens, self.k))
        slots, first = np.unique(np.searchsorted(self.offsets, hits, "right") - 1, True)
        ranks = np.full(len(tokens), ABSENT)
        ranks[slots] = hits[first] - self.offsets[slots] + 1
        return ranks

    def matched(self, path: Ints) -> Ints:
        """How many leading tokens of a path are the committed text's, by step."""
        return self.count(self._leading((path == self.committed) & (path != ABSENT)))

    def variants(self) -> tuple[dict[str, Ints], NDArray[np.bool_]]:
        """Each variant's path as token ids, and by step whether all its scores are finite."""
        run, listed = self.trace.run, np.flatnonzero(self.k)
        found = {name: np.full(len(self.step), ABSENT) for name in paths.VARIANTS}
        finite = np.ones(len(self.counts), bool)
        if not run.selector:
            found[paths.BASELINE][listed] = self.candidates[self.offsets[listed]]
        for steps in self._scored_steps():
            lattices = paths.Lattices.of([self.trace.steps[i].scores or [] for i in steps])
            finite[steps] = lattices.finite
            which, slot = np.nonzero(np.arange(lattices.slots.max()) < lattices.slots[:, None])
            own = self.starts[steps][which] + slot
            for name, columns in lattices.variants().items() if run.candidate_walk else ():
                found[name][own] = self.candidates[self.offsets[own] + columns[which, slot]]
        held = self._leading(self.ranks(self.committed) != ABSENT)
        found[paths.ORACLE][held] = self.committed[held]
        if run.sampling.temperature == 0 or run.draft_sampling == "greedy":
            # Rounded scores may break a tie the other way.
            found[paths.BASELINE][listed] = self.drafted[listed]
        return found, finite

    def _leading(self, holds: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Where it holds, and has held since the step's first slot."""
        misses = np.concatenate([[0], np.cumsum(~holds)])
        return misses[1:] == misses[self.starts[self.step]]

    def _scored_steps(self) -> Iterator[list[int]]:
        """In batches that have one K."""
        by_k = defaultdict(list)
        for index, step in enumerate(self.trace.steps):
            if step.scores:
                by_k[len(step.scores[0][0])].append(index)
        for k, steps in by_k.items():
            size = max(1, _SCORES_AT_ONCE // (k * k * int(self.counts[steps].max())))
            yield from (steps[start : start + size] for start in range(0, len(steps), size))
