"""Where two drafts of the same text differ, and by how much their logits do."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tracing.runs.tables.paths import Floats, Ints
from tracing.runs.tables.trace_set import TraceSet

_COLUMNS = (
    *("step", "slot", "drafted", "drafted_id"),
    *("candidate_ids", "candidate_unary", "candidate_scores"),
)


@dataclass(frozen=True, slots=True)
class Divergence:
    """The first slot of a step in which two drafts of the same text differ."""

    trace: int
    step: int
    slot: int
    a: str
    b: str
    margin_a: float | None  # by how much A's scores preferred its own token to B's
    margin_b: float | None


def shared_steps(a: TraceSet, b: TraceSet) -> list[int]:
    """For each pair of traces, how many leading steps have the same anchor after the same text."""
    counts = []
    for x, y in zip(*(side.by_trace("steps", ["context"]) for side in (a, b)), strict=True):
        first, second = (one["context"].to_numpy()[: min(len(x), len(y))] for one in (x, y))
        counts.append(int((first == second).sum()))
    return counts


def divergences(
    a: TraceSet, b: TraceSet, shared: list[int]
) -> tuple[list[Divergence], int, float | None]:
    """Those in the shared steps, how many of these have drafts on both sides, and the largest gap
    in a candidate's unary logit there."""
    compared = 0
    found: list[Divergence] = []
    gaps: list[float] = []
    numbers = [number for number, count in enumerate(shared) if count]
    tables = (side.only(numbers).by_trace("slots", _COLUMNS) for side in (a, b))
    for number, *pair in zip(numbers, *tables, strict=True):
        places = [(t["step"].to_numpy().astype(int) << 16) + t["slot"].to_numpy() for t in pair]
        both, *rows = np.intersect1d(places[0], places[1], assume_unique=True, return_indices=True)
        x, y = (
            _Side(t.take(r[both >> 16 < shared[number]])) for t, r in zip(pair, rows, strict=True)
        )
        found += _first_of_each_step(number, x, y)
        gaps += _largest_gap(x, y)
        compared += len(x.table["step"].unique())
    return found, compared, round(max(gaps), 3) if gaps else None


class _Side:
    """The slots that both sides have, with each candidate keyed by its row and its id."""

    def __init__(self, table: pa.Table) -> None:
        self.table, self.drafted = table, table["drafted_id"].to_numpy()
        ids = table["candidate_ids"].combine_chunks()
        keys = _keys(ids.value_parent_indices().to_numpy(), ids.flatten().to_numpy())
        self.order = np.argsort(keys, kind="stable")
        self.keys = keys[self.order]

    def values(self, column: str, keys: Ints) -> Floats:
        """NaN for a token that is not a candidate."""
        places, found = np.searchsorted(self.keys, keys), np.full(len(keys), np.nan)
        held = np.append(self.keys, -1)[places] == keys
        values = self.table[column].combine_chunks().flatten().to_numpy()
        found[held] = values[self.order[places[held]]]
        return found


def _keys(rows: NDArray[np.integer], ids: NDArray[np.integer]) -> Ints:
    return (rows.astype(np.int64) << 31) + ids


def _first_of_each_step(number: int, a: _Side, b: _Side) -> list[Divergence]:
    rows = np.flatnonzero(a.drafted != b.drafted)
    steps, first = np.unique(a.table["step"].to_numpy()[rows], return_index=True)
    rows = rows[first]
    columns = (
        steps.tolist(),
        a.table["slot"].take(rows).to_pylist(),
        *(side.table["drafted"].take(rows).to_pylist() for side in (a, b)),
        _margins(a, b, rows),
        _margins(b, a, rows),
    )
    return [Divergence(number, *row) for row in zip(*columns, strict=True)]


def _margins(side: _Side, other: _Side, rows: Ints) -> list[float | None]:
    own, theirs = (
        side.values("candidate_scores", _keys(rows, x.drafted[rows])) for x in (side, other)
    )
    with np.errstate(all="ignore"):
        return [round(x, 3) if x == x else None for x in (own - theirs).tolist()]


def _largest_gap(a: _Side, b: _Side) -> list[float]:
    with np.errstate(all="ignore"):
        gaps = abs(a.values("candidate_unary", a.keys) - b.values("candidate_unary", a.keys))
    gaps = gaps[~np.isnan(gaps)]
    return [float(gaps.max())] if len(gaps) else []
