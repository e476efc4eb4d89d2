"""What the built-in policies propose at one anchor."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dflash2.proposers.lookup import Lookup
from tracing.features.whatif.lattices import AnswerLattices
from tracing.runs.tables.paths import log_softmax

ANCHOR = -1  # the parent of a tree's first nodes


class Proposal(NamedTuple):
    """The drafts that the target verifies: a chain, or with `parents` a tree."""

    tokens: list[int]
    parents: list[int] | None = None  # the index of each token's parent, or `ANCHOR`
    looked_up: bool = False  # if so, the drafter did not run


Propose = Callable[[int], Proposal]  # from a row of the lattices; the rows must rise


def chain(lattices: AnswerLattices, most: int | None = None) -> Propose:
    """The drafter's own path, or its first `most` tokens."""
    return lambda row: Proposal(lattices.path[row, : lattices.widths[row]][:most].tolist())


def no_selector(lattices: AnswerLattices) -> Propose:
    """Each slot's first candidate. Without a selector, that is the drafter's own path."""
    if lattices.transitions is None:
        return chain(lattices)
    return lambda row: Proposal(lattices.candidates[row, : lattices.widths[row], 0].tolist())


def cutoff(lattices: AnswerLattices, least: float) -> Propose:
    """The drafter's path, as far as the product of its confidences stays at `least` or above.

    The first token is always proposed.
    """

    def propose(row: int) -> Proposal:
        path = lattices.path[row, : lattices.widths[row]]
        if lattices.confidence is not None:
            confidence = lattices.confidence[row, : len(path)]
        else:
            slots = np.arange(len(path))
            columns = (lattices.candidates[row, : len(path)] == path[:, None]).argmax(-1)
            predecessors = np.append(0, columns)[:-1]
            walk_scores = lattices.scores(row)[slots, predecessors]
            confidence = np.exp(log_softmax(walk_scores)[slots, columns])
        confident_slots = (confidence.cumprod() >= least).sum()
        return Proposal(path[: max(1, confident_slots)].tolist())

    return propose


def tree(lattices: AnswerLattices, size: int) -> Propose:
    """The nodes with the highest sum of log softmax(score) from the anchor, best first."""

    def propose(row: int) -> Proposal:
        costs = -log_softmax(lattices.scores(row))  # [slots, predecessor, candidate]
        order = costs.argsort(-1, kind="stable")  # each predecessor's candidates, best first
        k = costs.shape[-1]
        ids = lattices.candidates[row].tolist()
        tokens: list[int] = []
        parents: list[int] = []
        # A node enters the heap only once its parent, and its better sibling, have left it.
        heap: list[tuple[float, float, int, int, int, int]] = []

        def offer(parent_cost: float, parent: int, slot: int, predecessor: int, rank: int) -> None:
            if slot < len(costs) and rank < k:
                column = order.item(slot, predecessor, rank)
                cost = parent_cost + costs.item(slot, predecessor, column)
                heapq.heappush(heap, (cost, parent_cost, parent, slot, predecessor, rank))

        offer(0.0, ANCHOR, 0, 0, 0)
        while heap and len(tokens) < size:
            cost, parent_cost, parent, slot, predecessor, rank = heapq.heappop(heap)
            column = order.item(slot, predecessor, rank)
            offer(parent_cost, parent, slot, predecessor, rank + 1)  # its next sibling
            offer(cost, len(tokens), slot + 1, column, 0)  # its best child
            tokens.append(ids[slot][column])
            parents.append(parent)
        return Proposal(tokens, parents)

    return propose


def viterbi(lattices: AnswerLattices) -> Propose:
    """The likeliest path under softmax(score)."""

    def propose(row: int) -> Proposal:
        logs = log_softmax(lattices.scores(row))
        totals = logs[0, 0]  # of the best path to each candidate of the current slot
        pointers = []  # for each later slot, the best predecessor of each candidate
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
        path = lattices.path[row, : lattices.widths[row]].copy()
        after_anchor = lattices.start + row + 1
        ahead = lattices.text[after_anchor : after_anchor + len(path)]
        is_candidate = (lattices.candidates[row, : len(ahead)] == ahead[:, None]).any(-1)
        path[: len(ahead)][is_candidate] = ahead[is_candidate]
        return Proposal(path.tolist())

    return propose


def ngram(lattices: AnswerLattices, slots: int, fewest: int = 1, most: int = 3) -> Propose:
    """Up to `slots` tokens that followed the text's ending where it occurred before.

    The ending that must match has `fewest` to `most` tokens.
    """
    return _looking_up(lattices, Lookup(fewest, most), slots)


def ngram_earliest(lattices: AnswerLattices, slots: int, fewest: int, most: int) -> Propose:
    """Lookup as vLLM 0.28 does it: of the longest matches, it copies from the earliest."""
    return _looking_up(lattices, Lookup(fewest, most, earliest=True), slots)


def ngram_padded(lattices: AnswerLattices, slots: int, fewest: int, most: int) -> Propose:
    """Lookup as vLLM 0.35 does it: the slots that a match leaves empty repeat the anchor."""
    look_up = ngram(lattices, slots, fewest, most)

    def propose(row: int) -> Proposal:
        anchor = int(lattices.text[lattices.start + row])
        tokens = look_up(row).tokens
        return Proposal(tokens + [anchor] * (slots - len(tokens)), looked_up=True)

    return propose


def _looking_up(lattices: AnswerLattices, lookup: Lookup, slots: int) -> Propose:
    text = lattices.text.tolist()

    def propose(row: int) -> Proposal:
        position = lattices.start + row
        lookup.extend(text[len(lookup) : position])
        tokens = lookup.after(text[position], min(slots, lattices.limit - position - 1))
        return Proposal(tokens, looked_up=True)

    return propose


def hybrid(lattices: AnswerLattices, match: int) -> Propose:
    """Lookup where the last `match` tokens have occurred before, and else the drafter."""
    look_up = ngram(lattices, lattices.slots, match, match)
    draft = chain(lattices)

    def propose(row: int) -> Proposal:
        looked_up = look_up(row)
        return looked_up if looked_up.tokens else draft(row)

    return propose
