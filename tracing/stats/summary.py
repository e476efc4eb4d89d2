"""The headline figures of one trace or a set."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from tracing.format.readable import one_field_a_line
from tracing.runs.tables.outcomes import Cause
from tracing.runs.tables.trace_set import SkippedFile, TraceSet, cached_per_set
from tracing.stats.headline import LengthOf, has_estimate, length_notes, length_of
from tracing.stats.intervals import Interval, length_interval
from tracing.stats.pooling import conversations, grouped, set_warnings
from tracing.stats.segments import Segment, segments
from tracing.stats.speed_caveat import speed_caveat


@dataclass(frozen=True)
class Summary:
    """The headline figures of one trace or a set.

    An acceptance length is None with no steps, and its interval with fewer than two prompts.
    """

    traces: int
    """How many traces were pooled."""
    steps: int
    """How many steps they recorded."""
    tokens: int
    """How many tokens their answers have."""
    acceptance_length: float | None
    """Tokens a step, pooled over all steps."""
    acceptance_length_interval: Interval | None
    """Its 95% confidence interval."""
    acceptance_length_per_request: float | None
    """The mean of each trace's own tokens a step."""
    acceptance_length_per_request_interval: Interval | None
    """Its 95% confidence interval."""
    hindsight: bool
    """Whether the acceptance length is an estimate, since a replay lacks its own steps."""
    histogram: dict[int, int]
    """For each number of tokens, how many steps gave it."""
    survival: list[float]
    """By slot, the share of the steps that verified its draft which accepted it."""
    conditional: list[float | None]
    """By slot, the share of the steps that reached its draft which accepted it. None if none
    did."""
    causes: dict[str, int]
    """For each cause, such as "not a candidate", how many steps ended by it."""
    rescues: int
    """How many accepted drafts were not their slot's first candidate."""
    looping: int
    """How many answers end by repeating themselves."""
    tokens_per_second: float | None
    """The speed with recording, without the prefill and the warm-up steps. None if not timed."""
    speed_note: str = ""
    """What that speed does not tell."""
    skipped: list[SkippedFile] = field(default_factory=list)
    """The files that are damaged, and so in no figure."""
    warnings: list[str] = field(default_factory=list)
    """What was left out, or pooled although it differs."""
    acceptance_rate: float | None = None
    """The share of the verified drafts that were accepted. None if there were none."""
    segments: list[Segment] = field(default_factory=list)
    """The acceptance lengths by the prompts' tags, and then by the part of the answer."""
    counted_steps: int = 0
    """The steps that the acceptance length counts: a replay's own, or an excerpt's whole
    trace's."""
    length_of: LengthOf = "these traces"
    """Whose acceptance length it is. For an excerpt, it may be the whole trace's."""
    length_note: str = ""
    """What a replay's acceptance length is a figure of. Empty for other traces."""

    _repr_pretty_ = one_field_a_line


@cached_per_set
def summarize(traces: TraceSet) -> Summary:
    """The headline figures of these traces."""
    headers = traces.headers
    steps = traces.steps("verified", "accepted", "length", "cause", "rescues")
    judged = steps.groupby(["verified", "accepted"]).size()
    survival, conditional = by_slot(Counter(dict(zip(judged.index, judged.tolist(), strict=True))))
    causes = steps.cause.value_counts()
    steady_seconds = sum(header.steady_seconds for header in headers)
    steady_tokens = sum(header.steady_tokens for header in headers)
    steps_by_trace = [header.tally.steps for header in headers]
    drafted = steps.verified.sum()
    most = 1 + max(len(survival), *(header.run.slots for header in headers))
    return Summary(
        traces=len(headers),
        steps=len(steps),
        tokens=sum(header.tokens for header in headers),
        **acceptance_lengths(conversations(traces), tokens_by_trace(traces), steps_by_trace, most),
        hindsight=has_estimate(traces),
        histogram=histogram(steps.length),
        survival=survival,
        conditional=conditional,
        causes={cause: int(causes[cause]) for cause in get_args(Cause) if causes.get(cause)},
        rescues=int(steps.rescues.sum()),
        looping=sum(header.loops for header in headers),
        tokens_per_second=steady_tokens / steady_seconds if steady_seconds else None,
        speed_note=speed_caveat(header.run.engine for header in headers if header.steady_tokens),
        skipped=traces.skipped,
        warnings=set_warnings(traces),
        acceptance_rate=float(steps.accepted.sum() / drafted) if drafted else None,
        segments=segments(traces),
        counted_steps=sum(steps_by_trace),
        length_of=length_of(traces),
        length_note=" ".join(length_notes(traces)),
    )


def tokens_by_trace(traces: TraceSet) -> list[int]:
    """For each trace, the tokens that its acceptance length is counted from."""
    return [header.tally.tokens for header in traces.headers]


def length_by_trace(traces: TraceSet) -> list[float | None]:
    """Each trace's own acceptance length."""
    return [header.tally.length for header in traces.headers]


def acceptance_lengths(
    groups: ArrayLike, tokens: ArrayLike, steps: ArrayLike, most: int
) -> dict[str, Any]:
    """The acceptance length, pooled and per request, with intervals, keyed as in `Summary`.

    The arrays hold each request's conversation, tokens and steps. `most` is the most tokens that
    one step can give.
    """
    stepped = np.asarray(steps) > 0
    pooled = grouped(groups, tokens, steps)
    per_request = grouped(groups, np.asarray(tokens) / np.maximum(steps, 1), stepped)
    definitions = {"acceptance_length": pooled, "acceptance_length_per_request": per_request}
    figures: dict[str, Any] = {}
    for name, units in definitions.items():
        totals, counts = units
        figures[name] = float(np.sum(totals) / np.sum(counts)) if stepped.any() else None
        figures[f"{name}_interval"] = length_interval(units, most)
    return figures


def histogram(lengths: ArrayLike) -> dict[int, int]:
    """How many steps gave each number of tokens."""
    values, counts = np.unique(lengths, return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def by_slot(judged: Counter[tuple[int, int]]) -> tuple[list[float], list[float | None]]:
    """Each slot's survival and conditional rates, from steps counted by (verified, accepted)."""
    survival = []
    conditional = []
    for slot in range(max((verified for verified, _ in judged), default=0)):
        steps_verifying = 0
        steps_reaching = 0
        steps_accepting = 0
        for (verified, accepted), steps in judged.items():
            if verified <= slot:
                continue
            steps_verifying += steps
            if accepted >= slot:
                steps_reaching += steps
            if accepted > slot:
                steps_accepting += steps
        survival.append(steps_accepting / steps_verifying)
        conditional.append(steps_accepting / steps_reaching if steps_reaching else None)
    return survival, conditional
