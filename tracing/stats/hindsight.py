"""What other ways of drafting would have given, from the recorded lattices alone.

Each path is judged against the text finally committed, at the recorded anchors. So these are
hindsight estimates: a real run would have put its anchors elsewhere.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tracing.runs.tables.paths import BASELINE, SELECTOR_OFF
from tracing.runs.tables.reduce import ACCEPTED
from tracing.runs.tables.trace_set import TraceSet, cached_per_set
from tracing.stats.change import over_same_anchors, over_same_prompts
from tracing.stats.intervals import Interval
from tracing.stats.pooling import conversations, grouped, set_warnings
from tracing.stats.segments import segments
from tracing.stats.speed_caveat import speed_caveat
from tracing.stats.summary import Summary, summarize

_SEGMENT_COLUMNS = ("by", "tag", "value", "steps", "tokens", "share_of_steps", "acceptance_length")


@cached_per_set
def hindsight_lengths(traces: TraceSet) -> pd.DataFrame:
    """Each drafting step's `trace` and `step`, and its tokens by variant.

    A variant is NaN throughout a trace unless all its drafting steps have it.
    """
    steps = traces.steps("slots", "room", *ACCEPTED.values())
    steps = steps[steps.slots > 0]
    lengths = {"trace": steps["trace"], "step": steps["step"]}
    for name, column in ACCEPTED.items():
        incomplete_traces = steps["trace"][steps[column].isna()].unique()
        lacking = steps["trace"].isin(incomplete_traces)
        lengths[name] = (steps[column] + 1.0).clip(upper=steps.room).mask(lacking)
    return pd.DataFrame(lengths)


def with_and_without_selector(traces: TraceSet) -> pd.DataFrame:
    """Tokens a step, `on` and `off`, in the steps where both are known."""
    lengths = hindsight_lengths(traces)
    return pd.DataFrame({"on": lengths[BASELINE], "off": lengths[SELECTOR_OFF]}).dropna()


@cached_per_set
def variants(traces: TraceSet) -> pd.DataFrame:
    """The acceptance length of each variant that all traces with a lattice have.

    `change` is the difference from the greedy walk, and `low` and `high` are its interval.
    """
    lengths = hindsight_lengths(traces).dropna(how="all", subset=list(ACCEPTED)).dropna(axis=1)
    rows = []
    for name in ACCEPTED:
        if name not in lengths or not len(lengths):
            continue
        change = None
        spread = None
        if name != BASELINE and BASELINE in lengths:
            change = (lengths[name] - lengths[BASELINE]).mean()
            spread = _interval(traces, lengths["trace"], lengths[BASELINE], lengths[name])
        low, high = spread or (None, None)
        rows.append((name, lengths[name].mean(), change, low, high))
    frame = pd.DataFrame(rows, columns=["variant", "acceptance length", "change", "low", "high"])
    return frame.astype(dict.fromkeys(frame.columns[1:], "float64"))


def _interval(
    traces: TraceSet, numbers: pd.Series, before: pd.Series, after: pd.Series
) -> Interval | None:
    """The interval of a change in the steps' lengths: over steps for one trace, else prompts."""
    most = 1 + max(header.run.slots for header in traces.headers)
    if numbers.iloc[0] == numbers.iloc[-1]:
        return over_same_anchors(before, after, most).interval
    groups = conversations(traces)[numbers]
    steps = np.ones(len(groups))
    units_before = grouped(groups, before, steps)
    units_after = grouped(groups, after, steps)
    return over_same_prompts(units_before, units_after, most).interval


@cached_per_set
def blocks(traces: TraceSet) -> pd.DataFrame:
    """An estimate of `verify:N` for each N and, after a calibration, the speed that it means.

    Each recorded step is cut short. That says nothing of a smaller block, whatever this is called.
    """
    summary = summarize(traces)
    widest = int(traces.steps("slots").slots.to_numpy().max(initial=0))
    widest = min(widest, max(header.run.verify or widest for header in traces.headers))
    draft_counts = list(range(1, widest + 1))
    lengths = [_length_with(drafts, summary) for drafts in draft_counts]
    frame = pd.DataFrame({"drafts": draft_counts, "acceptance length": lengths})
    costs = _step_costs(traces, widest)
    if costs is not None:
        frame["break-even"] = costs
        frame["speed-up"] = frame["acceptance length"] / frame["break-even"]
    return frame


def _length_with(drafts: int, summary: Summary) -> float:
    """The acceptance length if each recorded step had verified only so many drafts."""
    tokens = sum(min(length, drafts + 1) * steps for length, steps in summary.histogram.items())
    return tokens / summary.steps


def _step_costs(traces: TraceSet, widest: int) -> list[float] | None:
    """A step's time with 1 to `widest` drafts, in plain decoding's steps.

    The trace gives the drafter's time as a share of a full verify, and the calibration gives each
    verify against a one-token pass. So the two need not come from an equally busy moment.
    """
    calibration = traces.headers[0].run.verify_seconds
    if not calibration or len(calibration) <= widest or not calibration[0]:
        return None
    timed = steady_steps(traces).query("verified == @widest and verify_seconds > 0")
    if timed.empty:
        return None
    drafting = (timed.seconds / timed.verify_seconds - 1).median() * calibration[widest]
    return [(drafting + seconds) / calibration[0] for seconds in calibration[1 : widest + 1]]


def steady_steps(traces: TraceSet) -> pd.DataFrame:
    """The steps that were timed and were not part of the warm-up."""
    steps = traces.steps("slots", "verified", "seconds", "verify_seconds", "warm_up")
    return steps[steps.seconds.notna() & ~steps.warm_up]


def variants_by_segment(traces: TraceSet) -> pd.DataFrame:
    """Each segment's recorded figures, and a column with each variant's estimated length there."""
    names = list(variants(traces).variant)
    lengths = hindsight_lengths(traces)[names]
    rows = []
    for segment in segments(traces):
        recorded = {column: getattr(segment, column) for column in _SEGMENT_COLUMNS}
        in_segment = segment.holds(traces)[lengths.index]
        rows.append(recorded | lengths[in_segment].mean().to_dict())
    return pd.DataFrame(rows, columns=[*_SEGMENT_COLUMNS, *names])


@dataclass(frozen=True)
class HindsightEstimates:
    """The result of quick what-if."""

    traces: TraceSet  # with their calibration, if one was made
    variants: pd.DataFrame
    blocks: pd.DataFrame  # of `verify:N`
    segments: pd.DataFrame
    speed_note: str
    warnings: list[str]

    def frames(self) -> dict[str, pd.DataFrame]:
        return {"variants": self.variants, "blocks": self.blocks, "segments": self.segments}


def estimates(traces: TraceSet) -> HindsightEstimates:
    """All that quick what-if says of these traces."""
    run = traces.headers[0].run
    note = speed_caveat([run.engine]) if run.verify_seconds else ""
    return HindsightEstimates(
        traces=traces,
        variants=variants(traces),
        blocks=blocks(traces),
        segments=variants_by_segment(traces),
        speed_note=note,
        warnings=set_warnings(traces),
    )
