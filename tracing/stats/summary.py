"""The headline figures of one trace or a set."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from tracing.runs.tables.outcomes import Cause
from tracing.runs.tables.trace_set import SkippedFile, TraceSet, once_a_set
from tracing.stats.intervals import Interval, length_interval
from tracing.stats.pooling import conversations, grouped, set_warnings
from tracing.stats.speed_caveat import speed_caveat


@dataclass(frozen=True)
class Summary:
    """An acceptance length is None with no steps; its interval, with fewer than two prompts."""

    traces: int
    steps: int
    tokens: int
    acceptance_length: float | None  # pooled over steps
    acceptance_length_interval: Interval | None
    acceptance_length_per_request: float | None
    acceptance_length_per_request_interval: Interval | None
    hindsight: bool  # a replay is among the traces
    histogram: dict[int, int]  # steps by the tokens they gave
    survival: list[float]  # by slot: accepted, of the steps that verified it
    conditional: list[float | None]  # by slot: accepted, of the steps that reached it
    causes: dict[str, int]
    rescues: int
    looping: int  # answers that end by repeating themselves
    tokens_per_second: float | None  # with recording, but not the prefill or the warm-up steps
    speed_note: str = ""  # what that speed does not tell
    skipped: list[SkippedFile] = field(
        default_factory=list
    )  # damaged files, which count in nothing
    warnings: list[str] = field(default_factory=list)
    acceptance_rate: float | None = None  # accepted drafts, of those verified


@once_a_set
def summarize(traces: TraceSet) -> Summary:
    headers, steps = (
        traces.headers,
        traces.steps("verified", "accepted", "length", "cause", "rescues"),
    )
    judged = steps.groupby(["verified", "accepted"]).size()
    survival, conditional = by_slot(Counter(dict(zip(judged.index, judged.tolist(), strict=True))))
    causes, seconds = steps.cause.value_counts(), sum(one.steady_seconds for one in headers)
    totals, counts = tokens_by_trace(traces), [header.steps for header in headers]
    drafted = steps.verified.sum()
    most = 1 + max(len(survival), *(header.run.slots for header in headers))
    return Summary(
        traces=len(headers),
        steps=len(steps),
        tokens=sum(header.tokens for header in headers),
        **acceptance_lengths(conversations(traces), totals, counts, most),
        hindsight=any(header.kind == "replay" for header in headers),
        histogram=histogram(steps.length),
        survival=survival,
        conditional=conditional,
        causes={cause: int(causes[cause]) for cause in get_args(Cause) if causes.get(cause)},
        rescues=int(steps.rescues.sum()),
        looping=sum(header.loops for header in headers),
        tokens_per_second=sum(one.steady_tokens for one in headers) / seconds if seconds else None,
        speed_note=speed_caveat(header.run.engine for header in headers if header.steady_tokens),
        skipped=traces.skipped,
        warnings=set_warnings(traces),
        acceptance_rate=float(steps.accepted.sum() / drafted) if drafted else None,
    )


@once_a_set
def tokens_by_trace(traces: TraceSet) -> list[float]:
    """What each trace's steps gave together."""
    steps = traces.steps("length")
    return np.bincount(steps["trace"], steps.length, minlength=len(traces)).tolist()


def length_by_trace(traces: TraceSet) -> list[float | None]:
    """Each trace's own acceptance length."""
    pairs = zip(tokens_by_trace(traces), traces.headers, strict=True)
    return [total / header.steps if header.steps else None for total, header in pairs]


def acceptance_lengths(
    groups: ArrayLike, tokens: ArrayLike, steps: ArrayLike, most: int
) -> dict[str, Any]:
    """Both definitions with their intervals, from each request's conversation, tokens and steps.

    `most` is what one step can give at best.
    """
    stepped = np.asarray(steps) > 0
    pooled = grouped(groups, tokens, steps)
    each = grouped(groups, np.asarray(tokens) / np.maximum(steps, 1), stepped)
    found: dict[str, Any] = {}
    for name, units in (("acceptance_length", pooled), ("acceptance_length_per_request", each)):
        found[name] = float(np.sum(units[0]) / np.sum(units[1])) if stepped.any() else None
        found[f"{name}_interval"] = length_interval(units, most)
    return found


def histogram(lengths: ArrayLike) -> dict[int, int]:
    values, counts = np.unique(lengths, return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def by_slot(judged: Counter[tuple[int, int]]) -> tuple[list[float], list[float | None]]:
    """Survival and conditional rates, from steps counted by (verified, accepted)."""
    survival, conditional = [], []
    for slot in range(max((verified for verified, _ in judged), default=0)):
        seen = [(accepted, n) for (verified, accepted), n in judged.items() if verified > slot]
        passed = sum(n for accepted, n in seen if accepted > slot)
        reached = sum(n for accepted, n in seen if accepted >= slot)
        survival.append(passed / sum(n for _, n in seen))
        conditional.append(passed / reached if reached else None)
    return survival, conditional
