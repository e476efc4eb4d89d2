"""Where each policy's steps go: by the prompts' tags, and by the parts of the answers."""

from dataclasses import dataclass

import numpy as np

from tracing.features.whatif.tallies import Floats, Tallies
from tracing.runs.tables.answer_parts import ANSWER_PARTS
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.segments import Segment


@dataclass(frozen=True)
class SegmentResult:
    """One segment under one policy. `tracing.stats.segments` says what a segment is."""

    policy: str
    by: str  # "tag" or "part"
    tag: str | None
    value: str | None
    steps: float
    tokens: float  # that those steps give
    share_of_steps: float
    acceptance_length: float


def simulated_segments(traces: TraceSet, tallies: Tallies) -> list[SegmentResult]:
    """Each policy's segments that have steps: those of the tags, and then the parts."""
    traces_by_tag = {
        (segment.tag, segment.value): segment.trace_numbers(traces)
        for segment in tallies.recorded_segments
        if segment.by == "tag"
    }
    results = []
    for policy, counts in tallies.by_part.items():
        totals: dict[tuple[str | None, str | None], Floats] = {
            key: counts[numbers].sum((0, 1)) for key, numbers in traces_by_tag.items()
        }
        for part, of_part in zip(ANSWER_PARTS, counts.sum(0), strict=True):
            totals[None, part] = of_part
        all_steps = float(counts[..., 0].sum())
        for (tag, value), total in totals.items():
            steps, tokens = np.round(total, 6).tolist()
            if steps:
                by = "part" if tag is None else "tag"
                share = steps / all_steps
                results.append(
                    SegmentResult(policy, by, tag, value, steps, tokens, share, tokens / steps)
                )
    return results


def as_result(policy: str, segment: Segment) -> SegmentResult:
    """A segment of the recorded steps, as a row beside the simulated ones."""
    return SegmentResult(
        policy=policy,
        by=segment.by,
        tag=segment.tag,
        value=segment.value,
        steps=segment.steps,
        tokens=segment.tokens,
        share_of_steps=segment.share_of_steps,
        acceptance_length=segment.acceptance_length,
    )
