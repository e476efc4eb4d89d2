"""Where the tokens went. A row lists the steps it stands for in `where`, as (trace, step)."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd

from tracing.analysis.statistics import summarize
from tracing.analysis.tables import slots_frame, steps_frame
from tracing.format.trace import Trace
from tracing.tables.outcomes import Cause
from tracing.tables.token_types import TOKEN_TYPES

_POSITION_BINS = 24


def breakdown(traces: Sequence[Trace]) -> dict[str, pd.DataFrame]:
    """Frames by name. One that the traces hold no data for is empty."""
    steps, slots, summary = steps_frame(traces), slots_frame(traces), summarize(traces)
    reached, listed = slots[slots.reached], slots[slots.candidates > 0]
    by_slot = {
        "slot": range(len(summary.survival)),
        "survival": summary.survival,
        "conditional": pd.array(summary.conditional, dtype="float64"),
        "where": [
            _where(reached[(reached.slot == s) & ~reached.accepted])
            for s in range(len(summary.survival))
        ],
    }
    lengths = range(1, max([*summary.histogram, *(t.run.slots + 1 for t in traces)], default=0) + 1)
    inside = steps.thinking.map({False: "outside", True: "inside"})
    return {
        "lengths": _counted("tokens", {n: steps[steps.length == n] for n in lengths}),
        "causes": _counted(
            "cause", {c: steps[steps.cause == c] for c in get_args(Cause) if c in summary.causes}
        ),
        "slots": pd.DataFrame(by_slot),
        "positions": _positions(steps),
        "selector": _selector(steps, listed, traces),
        "ranks": _ranks(listed),
        "recall": _recall(listed[listed.committed_id.notna()]),
        "kinds": _rates("kind", {kind: reached[reached.kind == kind] for kind in TOKEN_TYPES}),
        "thinking": _lengths("think block", steps if steps.thinking.any() else steps[:0], inside),
        "confidence": _confidence(reached[reached.confidence.between(0, 1)]),
    }


def _where(rows: pd.DataFrame) -> list[tuple[int, int]]:
    return list(dict.fromkeys(zip(rows["trace"].tolist(), rows["step"].tolist(), strict=True)))


def _counted(name: str, groups: dict[Any, pd.DataFrame], unit: str = "steps") -> pd.DataFrame:
    rows = [(key, len(group), _where(group)) for key, group in groups.items()]
    return pd.DataFrame(rows, columns=[name, unit, "where"])


def _rates(name: str, groups: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    """Of the reached slots in each group, the share accepted; `where` has the rejections."""
    rows = [
        (key, len(group), group.accepted.mean(), _where(group[~group.accepted]))
        for key, group in groups.items()
        if len(group)
    ]
    return pd.DataFrame(rows, columns=[name, "drafts", "accepted", "where"])


def _lengths(name: str, steps: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
    rows = [
        (key, len(g), g.length.mean(), _where(g)) for key, g in steps.groupby(keys[steps.index])
    ]
    return pd.DataFrame(rows, columns=[name, "steps", "acceptance length", "where"])


def _positions(steps: pd.DataFrame) -> pd.DataFrame:
    span = int(steps.position.max() - steps.position.min()) + 1 if len(steps) else 1
    width = max(8, 1 << (span // _POSITION_BINS).bit_length())
    return _lengths("position", steps, steps.position // width * width).assign(width=width)


def _selector(steps: pd.DataFrame, listed: pd.DataFrame, traces: Sequence[Trace]) -> pd.DataFrame:
    groups = {
        "rescues": listed[listed.accepted & (listed.drafted_rank.fillna(0) != 1)],
        "overrulings": steps[steps.cause == "overruled"],
    }
    shown = len(listed) and any(trace.run.selector for trace in traces)
    return _counted("event", groups if shown else {}, "count")


def _ranks(listed: pd.DataFrame) -> pd.DataFrame:
    """The wanted token's rank where a draft was rejected."""
    rejected = listed[listed.reached & ~listed.accepted & listed.committed_id.notna()]
    if rejected.empty:
        return _counted("rank", {})
    ranks = rejected.committed_rank.fillna(0)
    groups = {str(r): rejected[ranks == r] for r in range(1, int(rejected.candidates.max()) + 1)}
    return _counted("rank", groups | {"none": rejected[ranks == 0]})


def _recall(known: pd.DataFrame) -> pd.DataFrame:
    """How often the committed token is in a slot's top k."""
    rows = []
    for slot, group in known.groupby("slot"):
        k = int(group.candidates.max())
        hits = np.bincount(group.committed_rank.dropna().astype(int), minlength=k + 1).cumsum()
        rows += [(slot, top, hits[top] / len(group)) for top in range(1, k + 1)]
    return pd.DataFrame(rows, columns=["slot", "k", "recall"])


def _confidence(reached: pd.DataFrame) -> pd.DataFrame:
    fifth = (reached.confidence * 5).astype(int).clip(upper=4)
    groups = {f"{i / 5:.1f} to {(i + 1) / 5:.1f}": reached[fifth == i] for i in range(5)}
    frame = _rates("confidence", groups)
    frame.insert(2, "expected", [groups[key].confidence.mean() for key in frame["confidence"]])
    return frame
