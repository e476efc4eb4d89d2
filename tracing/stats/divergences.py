"""Where two drafts of the same text differ, and by how much their logits do."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tracing.runs.tables.paths import Floats, Ints
from tracing.runs.tables.trace_set import TraceSet

_COLUMNS = (
    "step",
    "slot",
    "drafted",
    "drafted_id",
    "candidate_ids",
    "candidate_unary",
    "candidate_scores",
)
# Two numbers are packed into one key: (step, slot), and (row, token id).
_SLOT_BITS = 16
_TOKEN_ID_BITS = 31


@dataclass(frozen=True, slots=True)
class Divergence:
    """The first slot of a step in which two drafts of the same text differ."""

    trace: int
    """The number of the pair of traces, from 0."""
    step: int
    """The step, from 0."""
    slot: int
    """The slot, from 0."""
    a: str
    """The token that A drafted."""
    b: str
    """The token that B drafted."""
    margin_a: float | None
    """By how much A's scores preferred its own token to B's. None if it did not score both."""
    margin_b: float | None
    """By how much B's scores preferred its own token to A's. None if it did not score both."""


def shared_steps(a: TraceSet, b: TraceSet) -> list[int]:
    """For each pair of traces, how many leading steps have the same anchor after the same text."""
    tables_a = a.by_trace("steps", ["context"])
    tables_b = b.by_trace("steps", ["context"])
    counts = []
    for steps_a, steps_b in zip(tables_a, tables_b, strict=True):
        shorter = min(len(steps_a), len(steps_b))
        contexts_a = steps_a["context"].to_numpy()[:shorter]
        contexts_b = steps_b["context"].to_numpy()[:shorter]
        counts.append(int((contexts_a == contexts_b).sum()))
    return counts


def divergences(
    a: TraceSet, b: TraceSet, shared: list[int]
) -> tuple[list[Divergence], int, float | None]:
    """Compare the two sides' drafts in their `shared` steps.

    Returns the divergences, the number of steps that have drafts on both sides, and the largest
    gap between the sides' unary logits for one candidate.
    """
    diverging: list[Divergence] = []
    compared_steps = 0
    gaps = []
    numbers = [number for number, count in enumerate(shared) if count]
    tables_a = a.only(numbers).by_trace("slots", _COLUMNS)
    tables_b = b.only(numbers).by_trace("slots", _COLUMNS)
    for number, slots_a, slots_b in zip(numbers, tables_a, tables_b, strict=True):
        side_a, side_b = _common_slots(slots_a, slots_b, shared[number])
        diverging += _first_of_each_step(number, side_a, side_b)
        compared_steps += len(side_a.table["step"].unique())
        gap = _largest_gap(side_a, side_b)
        if gap is not None:
            gaps.append(gap)
    largest_gap = round(max(gaps), 3) if gaps else None
    return diverging, compared_steps, largest_gap


class _Side:
    """One side's slots, with its candidates indexed by row and token id."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.drafted = table["drafted_id"].to_numpy()
        ids = table["candidate_ids"].combine_chunks()
        keys = _keys(ids.value_parent_indices().to_numpy(), ids.flatten().to_numpy())
        self.order = np.argsort(keys, kind="stable")
        self.keys = keys[self.order]

    def values(self, column: str, keys: Ints) -> Floats:
        """Look up some candidates in a column. A token that is not a candidate gives NaN."""
        places = np.searchsorted(self.keys, keys)
        is_candidate = np.append(self.keys, -1)[places] == keys  # a place may lie past the end
        column_values = self.table[column].combine_chunks().flatten().to_numpy()
        values = np.full(len(keys), np.nan)
        values[is_candidate] = column_values[self.order[places[is_candidate]]]
        return values


def _common_slots(slots_a: pa.Table, slots_b: pa.Table, steps: int) -> tuple[_Side, _Side]:
    """The slots that both traces have in their first `steps` steps, row for row."""
    places, rows_a, rows_b = np.intersect1d(
        _places(slots_a), _places(slots_b), assume_unique=True, return_indices=True
    )
    is_shared = (places >> _SLOT_BITS) < steps
    return _Side(slots_a.take(rows_a[is_shared])), _Side(slots_b.take(rows_b[is_shared]))


def _places(slots: pa.Table) -> Ints:
    return (slots["step"].to_numpy().astype(int) << _SLOT_BITS) + slots["slot"].to_numpy()


def _keys(rows: NDArray[np.integer], ids: NDArray[np.integer]) -> Ints:
    return (rows.astype(np.int64) << _TOKEN_ID_BITS) + ids


def _first_of_each_step(number: int, a: _Side, b: _Side) -> list[Divergence]:
    rows = np.flatnonzero(a.drafted != b.drafted)
    steps, first = np.unique(a.table["step"].to_numpy()[rows], return_index=True)
    rows = rows[first]
    columns = (
        steps.tolist(),
        a.table["slot"].take(rows).to_pylist(),
        a.table["drafted"].take(rows).to_pylist(),
        b.table["drafted"].take(rows).to_pylist(),
        _margins(a, b, rows),
        _margins(b, a, rows),
    )
    return [Divergence(number, *row) for row in zip(*columns, strict=True)]


def _margins(side: _Side, rival: _Side, rows: Ints) -> list[float | None]:
    """By how much a side's scores preferred its draft to its rival's, if both were candidates."""
    preferred = side.values("candidate_scores", _keys(rows, side.drafted[rows]))
    passed_over = side.values("candidate_scores", _keys(rows, rival.drafted[rows]))
    with np.errstate(all="ignore"):
        margins = (preferred - passed_over).tolist()
    return [None if math.isnan(margin) else round(margin, 3) for margin in margins]


def _largest_gap(a: _Side, b: _Side) -> float | None:
    """The largest gap in a unary logit, over the candidates that both sides have."""
    with np.errstate(all="ignore"):
        gaps = abs(a.values("candidate_unary", a.keys) - b.values("candidate_unary", a.keys))
    gaps = gaps[~np.isnan(gaps)]
    return float(gaps.max()) if len(gaps) else None
