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
    """All the slots of a trace's steps.

    Arrays have an entry a slot, in order, unless a comment says otherwise.
    """

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        steps = trace.steps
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
        slot_has_it = self.each(map(bool, grids)) > 0
        values[np.repeat(slot_has_it, self.k)] = np.fromiter(chain.from_iterable(rows), float)
        return values

    def ranks(self, tokens: Ints) -> Ints:
        """Each token's place among its slot's candidates, from 1."""
        hits = np.flatnonzero(self.candidates == np.repeat(tokens, self.k))
        slot_of_hit = np.searchsorted(self.offsets, hits, "right") - 1
        slots, first = np.unique(slot_of_hit, return_index=True)
        ranks = np.full(len(tokens), ABSENT)
        ranks[slots] = hits[first] - self.offsets[slots] + 1
        return ranks

    def matched(self, path: Ints) -> Ints:
        """How many leading tokens of a path are the committed text's, by step."""
        return self.count(self._leading((path == self.committed) & (path != ABSENT)))

    def variants(self) -> tuple[dict[str, Ints], NDArray[np.bool_]]:
        """Each variant's path as token ids, and by step whether all its scores are finite."""
        run = self.trace.run
        listed = np.flatnonzero(self.k)  # the slots that have candidates
        ids = {name: np.full(len(self.step), ABSENT) for name in paths.VARIANTS}
        finite = np.ones(len(self.counts), bool)
        if not run.selector:
            ids[paths.BASELINE][listed] = self.candidates[self.offsets[listed]]

        for steps in self._scored_steps():
            lattices = paths.Lattices.of([self.trace.steps[i].scores or [] for i in steps])
            finite[steps] = lattices.finite
            if not run.candidate_walk:
                continue
            # For each slot of the batch: its lattice, its number there, and its place in the trace.
            lattice, slot = np.nonzero(np.arange(lattices.slots.max()) < lattices.slots[:, None])
            place = self.starts[steps][lattice] + slot
            for name, columns in lattices.variants().items():
                ids[name][place] = self.candidates[self.offsets[place] + columns[lattice, slot]]

        for index, kept in enumerate(self.trace.redacted_steps or ()):
            place = self.starts[index] + np.arange(self.counts[index])
            for name in kept.paths.keys() & ids.keys():
                columns = np.array(kept.paths[name], int) - 1
                ids[name][place] = self.candidates[self.offsets[place] + columns]

        reachable = self._leading(self.ranks(self.committed) != ABSENT)
        ids[paths.ORACLE][reachable] = self.committed[reachable]
        if run.sampling.temperature == 0 or run.draft_sampling == "greedy":
            # The drafts are the greedy walk. Rounded scores might break a tie the other way.
            ids[paths.BASELINE][listed] = self.drafted[listed]
        return ids, finite

    def _leading(self, holds: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The slots at which a condition holds, and has held since the step's first slot."""
        misses = np.concatenate([[0], np.cumsum(~holds)])
        return misses[1:] == misses[self.starts[self.step]]

    def _scored_steps(self) -> Iterator[list[int]]:
        """The numbers of the steps that have scores, in batches that each have one K."""
        by_k = defaultdict(list)
        for index, step in enumerate(self.trace.steps):
            if step.scores:
                by_k[len(step.scores[0][0])].append(index)
        for k, steps in by_k.items():
            size = max(1, _SCORES_AT_ONCE // (k * k * int(self.counts[steps].max())))
            for start in range(0, len(steps), size):
                yield steps[start : start + size]
