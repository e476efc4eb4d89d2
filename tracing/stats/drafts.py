"""The drafts that the verify reached, a row each, with what is known of them.

A redacted trace keeps some of that only as totals. Its rows are then made from the totals: they
give the same counts and means, and belong to no step.
"""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from tracing.format.trace import ConfidenceCount, DraftCount, GreedyDrafts, Totals
from tracing.runs.tables.trace_set import TraceSet, cached_per_set

CONFIDENCE_BINS = 5
_NO_STEP = -1
_DECIMALS = 2  # of a mean in the totals: it may be of one draft, and must not single out its token


@cached_per_set
def reached_slots(traces: TraceSet) -> pd.DataFrame:
    """The slots that verification came to: the accepted ones, and each step's first rejection."""
    columns = ("slot", "accepted", "rescue", "candidates", "committed_id", "committed_rank")
    return traces.slots(*columns, only="reached")


@cached_per_set
def by_kind(traces: TraceSet) -> pd.DataFrame:
    """The reached drafts, with `accepted` and the `kind` of token that belonged in their slot."""
    rows = traces.slots("accepted", "kind", only="reached").dropna()
    from_totals = []
    for number, totals in _totals(traces):
        for kind, count in totals.kinds.items():
            from_totals += _rows_of(number, count, kind=kind)
    return _joined(rows, from_totals)


def by_confidence(traces: TraceSet) -> pd.DataFrame:
    """The reached drafts that have a `confidence`, with `accepted` and the `fifth` it lies in."""
    rows = traces.slots("accepted", "confidence", only="reached")
    rows = rows[rows.confidence.between(0, 1)]
    fifths = (rows.confidence * CONFIDENCE_BINS).astype(int).clip(upper=CONFIDENCE_BINS - 1)
    from_totals = []
    for number, totals in _totals(traces):
        for count in totals.confidence:
            from_totals += _rows_of(number, count, confidence=count.mean, fifth=count.fifth)
    return _joined(rows.assign(fifth=fifths), from_totals)


def greedy_for_a_sampling_target(traces: TraceSet) -> pd.DataFrame:
    """The reached drafts that were greedy while the target sampled.

    `p` is a draft's chance of acceptance, and `overlap` that chance had it been drawn from q.
    """
    rows = traces.slots("p", "overlap", only="reached").dropna()
    from_totals = []
    for number, totals in _totals(traces):
        if greedy := totals.greedy_drafts:
            row = {"trace": number, "step": _NO_STEP, "p": greedy.p, "overlap": greedy.overlap}
            from_totals += [row] * greedy.drafts
    return _joined(rows, from_totals)


def placed(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows whose step is known."""
    return rows[rows["step"] != _NO_STEP]


def totals_of(traces: TraceSet) -> Totals:
    """What a redacted trace keeps of these rows."""
    totals = Totals()
    for _, rows in by_kind(traces).groupby("kind", observed=True):
        kind = rows.kind.iloc[0]
        totals.kinds[kind] = DraftCount(drafts=len(rows), accepted=int(rows.accepted.sum()))
    for _, rows in by_confidence(traces).groupby("fifth"):
        count = ConfidenceCount(
            drafts=len(rows),
            accepted=int(rows.accepted.sum()),
            fifth=int(rows.fifth.iloc[0]),
            mean=_rough_mean(rows.confidence),
        )
        totals.confidence.append(count)
    greedy = greedy_for_a_sampling_target(traces)
    if len(greedy):
        totals.greedy_drafts = GreedyDrafts(
            drafts=len(greedy), p=_rough_mean(greedy.p), overlap=_rough_mean(greedy.overlap)
        )
    return totals


def _rough_mean(shares: pd.Series) -> float:
    return round(float(shares.clip(0, 1).mean()), _DECIMALS)


def _totals(traces: TraceSet) -> Iterable[tuple[int, Totals]]:
    """The number and the totals of each trace that has them."""
    numbered = enumerate(traces.headers)
    return [(number, header.totals) for number, header in numbered if header.totals]


def _rows_of(number: int, count: DraftCount, **columns: Any) -> list[dict[str, Any]]:
    row = {"trace": number, "step": _NO_STEP, **columns}
    accepted = [row | {"accepted": True}] * count.accepted
    rejected = [row | {"accepted": False}] * (count.drafts - count.accepted)
    return accepted + rejected


def _joined(rows: pd.DataFrame, from_totals: list[dict[str, Any]]) -> pd.DataFrame:
    if not from_totals:
        return rows
    more = pd.DataFrame(from_totals).astype(rows.dtypes.to_dict())
    return pd.concat([rows, more], ignore_index=True)
