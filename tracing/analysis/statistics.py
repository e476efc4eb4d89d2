"""The headline figures of one trace or a set."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from tracing.analysis.intervals import Interval, ratio_interval
from tracing.analysis.timing import speed_caveat, steady_decoding
from tracing.format.trace import Trace
from tracing.tables.outcomes import Cause, outcomes

_LOOP_TAIL, _LOOP_GRAM = 48, 12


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


def summarize(traces: Iterable[Trace]) -> Summary:
    """One pass, so the traces need not all be in memory."""
    lengths: Counter[int] = Counter()
    causes: Counter[str] = Counter()
    judged: Counter[tuple[int, int]] = Counter()
    totals: list[float] = []
    counts: list[float] = []
    engines: set[str] = set()
    number = tokens = rescues = looping = timed_tokens = 0
    seconds, hindsight = 0.0, False
    for trace in traces:
        found = outcomes(trace)
        number, tokens = number + 1, tokens + len(trace.output.token_ids)
        lengths.update(outcome.length for outcome in found)
        causes.update(outcome.cause for outcome in found)
        judged.update((step.verified, step.accepted) for step in trace.steps)
        rescues += sum(len(outcome.rescues) for outcome in found)
        looping += loops(trace.output.token_ids)
        hindsight |= trace.kind == "replay"
        if found:
            totals.append(sum(outcome.length for outcome in found))
            counts.append(len(found))
        steady_tokens, steady_seconds = steady_decoding(trace)
        timed_tokens, seconds = timed_tokens + steady_tokens, seconds + steady_seconds
        engines |= {trace.run.engine} if steady_tokens else set()
    means = [total / count for total, count in zip(totals, counts, strict=True)]
    survival, conditional = by_slot(judged)
    return Summary(
        traces=number,
        steps=int(sum(counts)),
        tokens=tokens,
        acceptance_length=sum(totals) / sum(counts) if counts else None,
        acceptance_length_interval=ratio_interval(totals, counts),
        acceptance_length_per_request=sum(means) / len(means) if means else None,
        acceptance_length_per_request_interval=ratio_interval(means, [1] * len(means)),
        hindsight=hindsight,
        histogram=dict(sorted(lengths.items())),
        survival=survival,
        conditional=conditional,
        causes={cause: causes[cause] for cause in get_args(Cause) if causes[cause]},
        rescues=rescues,
        looping=looping,
        tokens_per_second=timed_tokens / seconds if seconds else None,
        speed_note=speed_caveat(engines),
    )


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


def loops(ids: Sequence[int]) -> bool:
    """Whether every run of 12 tokens among the last 48 has occurred before in the answer."""
    if len(ids) <= _LOOP_TAIL:
        return False
    recent, seen = ids[-1024:], set()
    for start in range(len(recent) - _LOOP_GRAM + 1):
        gram = tuple(recent[start : start + _LOOP_GRAM])
        if start >= len(recent) - _LOOP_TAIL and gram not in seen:
            return False
        seen.add(gram)
    return True
