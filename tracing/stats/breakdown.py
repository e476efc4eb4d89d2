"""Where the tokens went. A row has the steps it stands for in `where`, as rows of (trace, step)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracing.runs.tables.token_types import TOKEN_TYPES
from tracing.runs.tables.trace_set import TraceSet, once_a_set
from tracing.stats.summary import summarize

_POSITION_BINS = 24


Groups = Iterable[tuple[Any, pd.DataFrame]]


def breakdown(traces: TraceSet) -> dict[str, pd.DataFrame]:
    """Frames by name. One that the traces hold no data for is empty."""
    summary, steps = summarize(traces), traces.steps("position", "length", "cause", "thinking")
    reached, runs = reached_slots(traces), [header.run for header in traces.headers]
    listed, rejected = reached[reached.candidates > 0], reached[~reached.accepted]
    by_slot = {
        "slot": range(len(summary.survival)),
        "survival": summary.survival,
        "conditional": pd.array(summary.conditional, dtype="float64"),
        "where": [_where(rejected[rejected.slot == s]) for s in range(len(summary.survival))],
    }
    lengths = range(1, max([*summary.histogram, *(run.slots + 1 for run in runs)]) + 1)
    inside = steps.thinking.map({False: "outside", True: "inside"})
    events = {"rescues": listed[listed.rescue], "overrulings": steps[steps.cause == "overruled"]}
    selects = len(listed) and any(run.selector for run in runs)
    return {
        "lengths": _counted("tokens", ((n, steps[steps.length == n]) for n in lengths)),
        "causes": _counted("cause", ((c, steps[steps.cause == c]) for c in summary.causes)),
        "slots": pd.DataFrame(by_slot),
        "positions": _positions(steps),
        "selector": _counted("event", events.items() if selects else (), "count"),
        "ranks": _ranks(listed),
        "recall": _recall(traces),
        "kinds": _rates("kind", ((kind, reached[reached.kind == kind]) for kind in TOKEN_TYPES)),
        "thinking": _lengths("think block", steps if steps.thinking.any() else steps[:0], inside),
        "confidence": _confidence(reached[reached.confidence.between(0, 1)]),
    }


@once_a_set
def reached_slots(traces: TraceSet) -> pd.DataFrame:
    """Those whose draft the verify came to."""
    columns = ("slot", "accepted", "rescue", "candidates", "committed_rank", "kind", "confidence")
    return traces.slots(*columns, only="reached")


def _where(rows: pd.DataFrame) -> NDArray[np.int32]:
    places = np.column_stack([rows["trace"].to_numpy(), rows["step"].to_numpy()])
    return places[np.diff(places, axis=0, prepend=-1).any(1)]  # repeats are neighbours


def _counted(name: str, groups: Groups, unit: str = "steps") -> pd.DataFrame:
    rows = [(key, len(group), _where(group)) for key, group in groups]
    return pd.DataFrame(rows, columns=[name, unit, "where"])


def _rates(name: str, groups: Groups) -> pd.DataFrame:
    """Of the reached slots in each group, the share accepted; `where` has the rejections."""
    rows = [
        (key, len(group), group.accepted.mean(), _where(group[~group.accepted]))
        for key, group in groups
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
    return _lengths("position", steps, steps.position.astype("int64") // width * width).assign(
        width=width
    )


def _ranks(listed: pd.DataFrame) -> pd.DataFrame:
    """The wanted token's rank where a draft was rejected."""
    rejected = listed[~listed.accepted & listed.kind.notna()]  # only committed text has a kind
    if rejected.empty:
        return _counted("rank", ())
    ranks = rejected.committed_rank.fillna(0)
    names = {str(r): r for r in range(1, int(rejected.candidates.max()) + 1)} | {"none": 0}
    return _counted("rank", ((name, rejected[ranks == r]) for name, r in names.items()))


def _recall(traces: TraceSet) -> pd.DataFrame:
    """How often the committed token is in a slot's top k."""
    slots, rows = traces.slots("slot", "candidates", "committed_rank", "kind"), []
    known = (slots.candidates > 0) & slots.kind.notna()
    for slot in sorted(slots.slot[known].unique().tolist()):
        group = slots[known & (slots.slot == slot)]
        k = int(group.candidates.max())
        hits = np.bincount(group.committed_rank.dropna().astype(int), minlength=k + 1).cumsum()
        rows += [(slot, top, hits[top] / len(group)) for top in range(1, k + 1)]
    return pd.DataFrame(rows, columns=["slot", "k", "recall"])


def _confidence(reached: pd.DataFrame) -> pd.DataFrame:
    fifth = (reached.confidence * 5).astype(int).clip(upper=4)
    groups = {f"{i / 5:.1f} to {(i + 1) / 5:.1f}": reached[fifth == i] for i in range(5)}
    frame = _rates("confidence", groups.items())
    frame.insert(2, "expected", [groups[key].confidence.mean() for key in frame["confidence"]])
    return frame
