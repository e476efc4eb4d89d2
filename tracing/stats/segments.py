"""Where a workload's steps go: its segments, by the prompts' tags and by the parts of an answer.

The segments of one tag share out the steps, and so do the parts. So each step is in several.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracing.runs.tables.answer_parts import ANSWER_PARTS
from tracing.runs.tables.trace_set import TraceSet, cached_per_set
from tracing.stats.intervals import Interval, length_interval
from tracing.stats.pooling import conversations, grouped, tag_groups
from tracing.stats.real_steps import real_steps

# What it takes for a segment to stand out.
_FEWEST_STEPS = 20  # in it, and in the rest
_LEAST_RATIO = 1.25  # of the rest's acceptance length to its own
_LEAST_EXTRA_SHARE = 0.05  # its extra steps, of all the steps
_LEAST_STANDARD_ERRORS = 2  # between its acceptance length and the rest's

_NAME_CHARACTERS = 60
_PART_NAMES = {"tool call": "tool calls", "unknown": "redacted text"}


@dataclass(frozen=True)
class Segment:
    """The steps of the prompts that have one value of a tag, or of one part of the answers."""

    by: Literal["tag", "part"]
    """Whether a tag of the prompts or a part of the answers defines it."""
    tag: str | None
    """The tag's name. None for a part."""
    value: str | None
    """The tag's value, or the part. None for the prompts that lack the tag."""
    name: str
    """Its name in a sentence, such as 'the prompts with category “german”', or 'tool calls'."""
    prompts: int
    """How many traces have a step in it."""
    steps: int
    """How many steps it has."""
    tokens: int
    """How many tokens those steps gave."""
    share_of_steps: float
    """Its share of all the steps."""
    acceptance_length: float
    """Its tokens a step."""
    acceptance_length_interval: Interval | None
    """Their 95% confidence interval. None with too few prompts."""
    extra_steps: float | None
    """Its steps beyond what its tokens would take at the rate of the rest. None with no rest."""

    def holds(self, traces: TraceSet) -> NDArray[np.bool_]:
        """Return a mask over the rows of `traces.steps()`, true for this segment's steps."""
        return _holds(traces, _recorded_steps(traces), self.tag, self.value)

    def where(self, traces: TraceSet) -> NDArray[np.int32]:
        """Return its steps in the set that it was found in, as rows of (trace, step)."""
        return _recorded_steps(traces)[["trace", "step"]].to_numpy()[self.holds(traces)]

    def trace_numbers(self, traces: TraceSet) -> list[int]:
        """Return the numbers of the traces that have a step in it, in order."""
        return list(np.unique(self.where(traces)[:, 0]).tolist())


@cached_per_set
def segments(traces: TraceSet) -> list[Segment]:
    """The segments that have steps: those of each tag that groups the prompts, then the parts."""
    tags = [traces.headers[number].tags for number in traces.answered_numbers()]
    by_tag = [_segment(traces, tag, value) for tag, value, _ in tag_groups(tags)]
    present = set(_steps(traces).part.unique())
    by_part = [_segment(traces, None, part) for part in ANSWER_PARTS if part in present]
    return by_tag + by_part


@cached_per_set
def costliest(traces: TraceSet) -> Segment | None:
    """The segment with the most extra steps, of those that stand out. None if none does.

    Other text, and the prompts that lack a tag, are only what is left over. They say less than a
    segment with a name of its own, so they are chosen only if no such segment stands out.
    """
    standing_out = [segment for segment in segments(traces) if _stands_out(segment, traces)]
    named = [segment for segment in standing_out if not _is_left_over(segment)]
    return max(named or standing_out, key=lambda segment: segment.extra_steps or 0, default=None)


def _is_left_over(segment: Segment) -> bool:
    return segment.value is None or (segment.by == "part" and segment.value == "other text")


def _is_unknown(segment: Segment, traces: TraceSet) -> bool:
    """Whether it has steps that are there only because redaction removed their text or tags."""
    if segment.by == "part":
        return segment.value == "unknown"
    return segment.value is None and traces.has_redacted()


def _stands_out(segment: Segment, traces: TraceSet) -> bool:
    """Whether a segment drafts clearly worse than the rest, on enough steps to matter."""
    if _is_unknown(segment, traces):
        return False
    lengths = _steps(traces).length.to_numpy()
    if min(segment.steps, len(lengths) - segment.steps) < _FEWEST_STEPS:
        return False
    if (segment.extra_steps or 0) < _LEAST_EXTRA_SHARE * len(lengths):
        return False
    inside = _holds(traces, _steps(traces), segment.tag, segment.value)
    segment_lengths = lengths[inside]
    rest = lengths[~inside]
    variance = segment_lengths.var(ddof=1) / segment.steps + rest.var(ddof=1) / len(rest)
    is_clear = rest.mean() - segment.acceptance_length > _LEAST_STANDARD_ERRORS * variance**0.5
    return bool(is_clear and rest.mean() >= _LEAST_RATIO * segment.acceptance_length)


@cached_per_set
def _steps(traces: TraceSet) -> pd.DataFrame:
    """The steps that a segment's figures count. In a replay, those are the drafter's own."""
    return real_steps(traces, "part")


@cached_per_set
def _recorded_steps(traces: TraceSet) -> pd.DataFrame:
    return traces.steps("part")


def _holds(
    traces: TraceSet, steps: pd.DataFrame, tag: str | None, value: str | None
) -> NDArray[np.bool_]:
    if tag is None:
        return (steps.part == value).to_numpy()
    has_value = np.array([header.tags.get(tag) == value for header in traces.headers])
    return has_value[steps["trace"].to_numpy()]


def _segment(traces: TraceSet, tag: str | None, value: str | None) -> Segment:
    steps = _steps(traces)
    inside = steps[_holds(traces, steps, tag, value)]
    tokens = int(inside.length.sum())
    rest_steps = len(steps) - len(inside)
    rest_tokens = int(steps.length.sum()) - tokens
    numbers = inside["trace"].unique()
    units = grouped(conversations(traces)[inside["trace"]], inside.length, np.ones(len(inside)))
    most = 1 + max(traces.headers[number].run.slots for number in numbers)
    return Segment(
        by="part" if tag is None else "tag",
        tag=tag,
        value=value,
        name=_name(tag, value),
        prompts=len(numbers),
        steps=len(inside),
        tokens=tokens,
        share_of_steps=len(inside) / len(steps),
        acceptance_length=tokens / len(inside),
        acceptance_length_interval=length_interval(units, most),
        extra_steps=len(inside) - tokens * rest_steps / rest_tokens if rest_steps else None,
    )


def _name(tag: str | None, value: str | None) -> str:
    if tag is None:
        return _PART_NAMES.get(str(value), str(value))
    if value is None:
        return f"the prompts with no {on_one_line(tag)}"
    return f"the prompts with {on_one_line(tag)} “{on_one_line(value)}”"


def on_one_line(text: str) -> str:
    """A tag's name or value, cut to what fits in a sentence or a cell."""
    line = " ".join(text.split())
    return line if len(line) <= _NAME_CHARACTERS else line[: _NAME_CHARACTERS - 1] + "…"
