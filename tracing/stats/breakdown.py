"""Acceptance broken down by slot, position, kind of token and more.

A row's `where` holds the steps that it stands for, as an array of (trace, step) pairs.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracing.runs.tables.token_types import TOKEN_TYPES
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.drafts import CONFIDENCE_BINS, by_confidence, by_kind, placed, reached_slots
from tracing.stats.segments import segments
from tracing.stats.summary import Summary, summarize

_POSITION_BINS = 24
_NARROWEST_BIN = 8  # positions
# Fields of `Segment`, with spaces as in the other frames.
_SEGMENT_COLUMNS = (
    *("by", "tag", "value", "name", "prompts", "steps", "tokens"),
    *("share of steps", "acceptance length", "extra steps"),
)

Groups = Iterable[tuple[Any, pd.DataFrame]]


def breakdown(traces: TraceSet) -> dict[str, pd.DataFrame]:
    """Every breakdown, by name. A frame is empty if the traces hold no data for it."""
    summary = summarize(traces)
    runs = [header.run for header in traces.headers]
    steps = traces.steps("position", "length", "cause", "thinking")
    reached = reached_slots(traces)
    with_candidates = reached[reached.candidates > 0]
    lengths = range(1, max([*summary.histogram, *(run.slots + 1 for run in runs)]) + 1)
    selector_events = {}
    if len(with_candidates) and any(run.selector for run in runs):
        selector_events["rescues"] = with_candidates[with_candidates.rescue]
        selector_events["overrulings"] = steps[steps.cause == "overruled"]
    return {
        "lengths": _counted("tokens", _split(steps, "length", lengths)),
        "causes": _counted("cause", _split(steps, "cause", summary.causes)),
        "slots": _slots(summary, reached),
        "positions": _positions(steps),
        "selector": _counted("event", selector_events.items(), "count"),
        "ranks": _ranks(with_candidates),
        "recall": _recall(traces),
        "kinds": _rates("kind", _split(by_kind(traces), "kind", TOKEN_TYPES)),
        "thinking": _thinking(steps),
        "confidence": _confidence(by_confidence(traces)),
        "segments": _segments(traces),
    }


def _split(rows: pd.DataFrame, column: str, values: Iterable[Any]) -> Groups:
    """Each value, with the rows that have it in `column`."""
    return ((value, rows[rows[column] == value]) for value in values)


def _where(rows: pd.DataFrame) -> NDArray[np.int32]:
    """The (trace, step) pairs of these rows, each once."""
    places = np.column_stack([rows["trace"].to_numpy(), rows["step"].to_numpy()])
    return places[np.diff(places, axis=0, prepend=-1).any(1)]  # repeats are neighbours


def _counted(name: str, groups: Groups, unit: str = "steps") -> pd.DataFrame:
    """The number of rows in each group."""
    rows = [(key, len(group), _where(group)) for key, group in groups]
    return pd.DataFrame(rows, columns=[name, unit, "where"])


def _rates(name: str, groups: Groups) -> pd.DataFrame:
    """The share of each group's reached slots that was accepted. `where` has the rejections."""
    rows = [
        (key, len(group), group.accepted.mean(), _where(placed(group[~group.accepted])))
        for key, group in groups
        if len(group)
    ]
    return pd.DataFrame(rows, columns=[name, "drafts", "accepted", "where"])


def _lengths(name: str, steps: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
    """The acceptance length of each group of steps that share a key."""
    rows = [
        (key, len(group), group.length.mean(), _where(group))
        for key, group in steps.groupby(keys[steps.index])
    ]
    return pd.DataFrame(rows, columns=[name, "steps", "acceptance length", "where"])


def _slots(summary: Summary, reached: pd.DataFrame) -> pd.DataFrame:
    """Each slot's acceptance rates. `where` has the steps that were rejected in that slot."""
    rejected = reached[~reached.accepted]
    slots = range(len(summary.survival))
    return pd.DataFrame(
        {
            "slot": slots,
            "survival": summary.survival,
            "conditional": pd.array(summary.conditional, dtype="float64"),
            "where": [_where(rejected[rejected.slot == slot]) for slot in slots],
        }
    )


def _thinking(steps: pd.DataFrame) -> pd.DataFrame:
    """The acceptance length inside and outside think blocks; empty if no step is inside one."""
    sides = steps.thinking.map({False: "outside", True: "inside"})
    if not steps.thinking.any():
        steps = steps[:0]
    return _lengths("think block", steps, sides)


def _segments(traces: TraceSet) -> pd.DataFrame:
    """A row for each segment, by tag and by part of the answer."""
    rows = []
    for segment in segments(traces):
        figures = [getattr(segment, column.replace(" ", "_")) for column in _SEGMENT_COLUMNS]
        rows.append([*figures, segment.where(traces)])
    return pd.DataFrame(rows, columns=[*_SEGMENT_COLUMNS, "where"])


def _positions(steps: pd.DataFrame) -> pd.DataFrame:
    """The acceptance length along the text, in bins whose width is a power of two."""
    span = int(steps.position.max() - steps.position.min()) + 1 if len(steps) else 1
    width = max(_NARROWEST_BIN, 1 << (span // _POSITION_BINS).bit_length())
    bin_starts = steps.position.astype("int64") // width * width
    return _lengths("position", steps, bin_starts).assign(width=width)


def _ranks(slots: pd.DataFrame) -> pd.DataFrame:
    """The rejections, counted by the wanted token's rank among the candidates."""
    rejected = slots[~slots.accepted & slots.committed_id.notna()]
    if rejected.empty:
        return _counted("rank", ())
    ranks = rejected.committed_rank.fillna(0)
    groups = {
        str(rank): rejected[ranks == rank] for rank in range(1, int(rejected.candidates.max()) + 1)
    }
    groups["none"] = rejected[ranks == 0]
    return _counted("rank", groups.items())


def _recall(traces: TraceSet) -> pd.DataFrame:
    """How often the committed token is in a slot's top k."""
    slots = traces.slots("slot", "candidates", "committed_rank", "committed_id")
    known = (slots.candidates > 0) & slots.committed_id.notna()
    rows = []
    for slot in sorted(slots.slot[known].unique().tolist()):
        group = slots[known & (slots.slot == slot)]
        k = int(group.candidates.max())
        hits = np.bincount(group.committed_rank.dropna().astype(int), minlength=k + 1).cumsum()
        rows += [(slot, top, hits[top] / len(group)) for top in range(1, k + 1)]
    return pd.DataFrame(rows, columns=["slot", "k", "recall"])


def _confidence(drafts: pd.DataFrame) -> pd.DataFrame:
    """The share of drafts accepted, beside the share that the drafter's confidence promised."""
    groups = {
        f"{i / CONFIDENCE_BINS:.1f} to {(i + 1) / CONFIDENCE_BINS:.1f}": drafts[drafts.fifth == i]
        for i in range(CONFIDENCE_BINS)
    }
    frame = _rates("confidence", groups.items())
    frame.insert(2, "expected", [groups[key].confidence.mean() for key in frame["confidence"]])
    return frame
