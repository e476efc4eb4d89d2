"""What the built-in policies propose at one anchor."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dflash2.proposers.lookup import Lookup
from tracing.features.whatif.lattices import AnswerLattices
from tracing.runs.tables.paths import log_softmax


class Proposal(NamedTuple):
    """The drafts that the target verifies: a chain, or with `parents` a tree."""

    tokens: list[int]
    parents: list[int] | None = None  # each token's, by index; -1 is the anchor
    looked_up: bool = False  # if so, the drafter did not run


Propose = Callable[[int], Proposal]  # from a row of the lattices; the rows must rise


def chain(lattices: AnswerLattices, most: int | None = None) -> Propose:
    return lambda row: Proposal(lattices.path[row, : lattices.widths[row]][:most].tolist())


def no_selector(lattices: AnswerLattices) -> Propose:
    if lattices.transitions is None:
        return chain(lattices)
    return lambda row: Proposal(lattices.candidates[row, : lattices.widths[row], 0].tolist())


def cutoff(lattices: AnswerLattices, least: float) -> Propose:
    """The chain, while the product of its confidences is at least this. The first always goes."""

    def propose(row: int) -> Proposal:
        path = lattices.path[row, : lattices.widths[row]]
        if lattices.confidence is not None:
            confidence = lattices.confidence[row, : len(path)]
        else:
            slots = np.arange(len(path))
            columns = (lattices.candidates[row, : len(path)] == path[:, None]).argmax(-1)
            walked = lattices.scores(row)[slots, np.append(0, columns)[:-1]]
            confidence = np.exp(log_softmax(walked)[slots, columns])
        return Proposal(path[: max(1, (confidence.cumprod() >= least).sum())].tolist())

    return propose


def tree(lattices: AnswerLattices, size: int) -> Propose:
    """The nodes with the highest sum of log softmax(score) from the anchor, best first."""

    def propose(row: int) -> Proposal:
        costs, ids = -log_softmax(lattices.scores(row)), lattices.candidates[row].tolist()
        order, k = costs.argsort(-1, kind="stable"), costs.shape[-1]
        tokens: list[int] = []
        parents: list[int] = []
        # A node enters the heap only once its parent, and its better sibling, have left it.
        heap: list[tuple[float, float, int, int, int, int]] = []

        def offer(before: float, parent: int, slot: int, previous: int, rank: int) -> None:
            if slot < len(costs) and rank < k:
                cost = before + costs.item(slot, previous, order.item(slot, previous, rank))
                heapq.heappush(heap, (cost, before, parent, slot, previous, rank))

        offer(0.0, -1, 0, 0, 0)
        while heap and len(tokens) < size:
            cost, before, parent, slot, previous, rank = heapq.heappop(heap)
            column = order.item(slot, previous, rank)
            offer(before, parent, slot, previous, rank + 1)
            offer(cost, len(tokens), slot + 1, column, 0)
            tokens.append(ids[slot][column])
            parents.append(parent)
        return Proposal(tokens, parents)

    return propose


def viterbi(lattices: AnswerLattices) -> Propose:
    """The likeliest path under softmax(score)."""

    def propose(row: int) -> Proposal:
        logs, pointers = log_softmax(lattices.scores(row)), []
        totals = logs[0, 0]
        for grid in logs[1:]:
            joined = totals[:, None] + grid
            pointers.append(joined.argmax(0))
            totals = joined.max(0)
        columns = [totals.argmax()]
        for back in reversed(pointers):
            columns.append(back[columns[-1]])
        return Proposal(lattices.candidates[row, np.arange(len(logs)), columns[::-1]].tolist())

    return propose


def oracle(lattices: AnswerLattices) -> Propose:
    """The text itself wherever it is a candidate. Only this policy looks ahead."""

    def propose(row: int) -> Proposal:
        path, after = lattices.path[row, : lattices.widths[row]].copy(), lattices.start + row + 1
        ahead = lattices.text[after : after + len(path)]
        listed = (lattices.candidates[row, : len(ahead)] == ahead[:, None]).any(-1)
        path[: len(ahead)][listed] = ahead[listed]
        return Proposal(path.tolist())

    return propose


def ngram(lattices: AnswerLattices, slots: int, fewest: int = 1, most: int = 3) -> Propose:
    text, lookup = lattices.text.tolist(), Lookup(fewest, most)

    def propose(row: int) -> Proposal:
        position = lattices.start + row
        lookup.extend(text[len(lookup) : position])
        found = lookup.after(text[position], min(slots, lattices.limit - position - 1))
        return Proposal(found, looked_up=True)

    return propose


def hybrid(lattices: AnswerLattices, match: int) -> Propose:
    """Lookup where the last `match` tokens have occurred before, and else the drafter."""
    looked_up, drafted = ngram(lattices, lattices.slots, match, match), chain(lattices)
    return lambda row: found if (found := looked_up(row)).tokens else drafted(row)
