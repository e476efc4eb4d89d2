"""The figures that an engine's counters hold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from tracing.counters.pooling import pool
from tracing.counters.readings import LLAMA_CPP, SGLANG, VLLM, CounterFile, Pool, Reading
from tracing.counters.units import unit_name
from tracing.features.servers.counter_signs import possible_loop, unlike_groups
from tracing.format.readable import one_field_a_line
from tracing.format.trace import MAX_SLOTS
from tracing.stats.intervals import (
    Estimate,
    Interval,
    interval,
    length_interval,
    over_units,
    skewed_for_length,
)

_ROUNDING = 1e-12  # of a sum of many floats, as a share of it
_ONLY_DRAFTING = (
    "{engine}'s own acceptance length counts only the steps that drafted. If some steps draft "
    "nothing, as with n-gram lookup, the length over all steps is lower. To get that, give {more}."
)
_NO_STEPS = "The file counts no steps, so the acceptance length is unknown. To get it, give {more}."
_WHAT_TELLS_STEPS = {
    (VLLM, "log"): 'the log\'s "Avg generation throughput" lines too',
    (LLAMA_CPP, "log"): 'the log\'s "eval time" lines too',
    (VLLM, "metrics"): "generation_tokens_total too",
    (LLAMA_CPP, "metrics"): "tokens_predicted_total too",
}


@dataclass(frozen=True)
class Point:
    """Some readings in a row, pooled."""

    number: int
    """The number of the last of them, from 1."""
    seconds: float | None
    """The time from the file's first reading to that one. None unless all have their time."""
    acceptance_length: float | None
    """Their tokens a step."""
    acceptance_rate: float | None
    """The share of their drafts that were accepted."""


@dataclass(frozen=True)
class GroupSummary:
    """The figures of one rank, model or server in a file that holds several."""

    name: str
    """Which rank, model or server it is."""
    readings: int
    """How many readings it has."""
    steps: int | None
    """How many steps they count."""
    acceptance_length: float | None
    """Its tokens a step."""
    acceptance_rate: float | None
    """The share of its drafts that were accepted."""


@dataclass(frozen=True)
class CounterSummary:
    """The figures in a file of an engine's counters.

    A figure is None if the file does not give it. A list is empty if the file lacks it.
    """

    file: str
    """The file's name."""
    engine: str
    """The engine that wrote it."""
    form: str
    """What the file is: "log", "metrics", "responses" or "benchmark"."""
    unit: str
    """What one reading counts: a "request", an "interval" of time, or a whole "run"."""
    readings: int
    """How many readings are in the figures."""
    steps: int | None
    """How many steps they count."""
    drafted: int | None
    """How many tokens were drafted."""
    accepted: int | None
    """How many drafts were accepted."""
    acceptance_length: float | None
    """Tokens a step. None if the file counts no steps."""
    acceptance_length_interval: Interval | None
    """Its 95% confidence interval, if the readings are of requests."""
    acceptance_rate: float | None
    """The share of the drafts that were accepted."""
    survival: list[float]
    """By slot, the share of all steps that accepted its draft."""
    conditional: list[float | None]
    """By slot, the share of the steps that accepted the draft before which accepted this one."""
    trend: list[Point]
    """The figures through the file, in its order."""
    notes: list[str]
    """What the file does not tell, what was left out, and what looks wrong."""
    over_all_steps: bool
    """If False, `steps`, the acceptance length and `survival` count only the steps that drafted."""
    drafting_steps: int | None
    """How many steps drafted."""
    engine_length: float | None
    """The engine's own acceptance length, over the steps that drafted."""
    engine_rate: float | None
    """The engine's own acceptance rate, if it may count the bonus token."""
    verified: int | None
    """How many drafts the target checked."""
    left_out: int
    """How many readings are in no figure. The notes say why."""
    groups: list[GroupSummary]
    """The figures of each rank, model or server. Empty unless there are several."""

    _repr_pretty_ = one_field_a_line


def summarize_counters(file: CounterFile, most_points: int = 200) -> CounterSummary:
    """Work out the figures in a file of counters. Its trend has at most `most_points` points."""
    readings = file.readings
    whole = pool(readings)
    survived = whole.survived or []
    reached = [whole.pooled.steps_with_slots, *survived]
    only_drafting = file.basis == "drafting steps"
    has_interval = file.unit == "request" and file.counted and whole.steps
    signs = [unlike_groups(file), possible_loop(file)]
    return CounterSummary(
        file=file.name,
        engine=file.engine,
        form=file.form,
        unit=file.unit,
        readings=whole.pooled.readings,
        steps=_total(file, whole.steps or None),
        drafted=_total(file, whole.drafted),
        accepted=_total(file, whole.accepted),
        acceptance_length=whole.length,
        acceptance_length_interval=_interval(file, whole) if has_interval else None,
        acceptance_rate=file.rate_of(whole),
        survival=[count / reached[0] for count in survived],
        conditional=[now / before if before else None for before, now in pairwise(reached)],
        trend=_trend(file, whole, most_points),
        notes=[*filter(None, signs), *notes_on_reading(file)],
        over_all_steps=file.basis == "all steps" or whole.length == 1,
        drafting_steps=_total(file, whole.steps if only_drafting else file.drafting_steps),
        engine_length=file.engine_length or _engines_ratio(file, whole),
        engine_rate=None if file.rate_counts == "drafts" else whole.rate,
        verified=_total(file, file.verified),
        left_out=file.left_out,
        groups=[_group(file, name, group) for name, group in file.groups.items()],
    )


def _total(file: CounterFile, count: float | None) -> int | None:
    return round(count) if file.counted and count is not None else None


def _engines_ratio(file: CounterFile, whole: Pool) -> float | None:
    """The length, if it is the engine's own."""
    return whole.length if file.basis == "drafting steps" or not file.counted else None


def _group(file: CounterFile, name: str, group: Pool) -> GroupSummary:
    steps = _total(file, group.steps or None)
    return GroupSummary(name, group.pooled.readings, steps, group.length, file.rate_of(group))


def accepted_a_step(readings: Sequence[Reading]) -> Estimate | None:
    """Estimate the accepted drafts a step, with each reading as a unit; None if there is one."""
    if _any_pooled(readings):
        return _estimate_from_sums(pool(readings))
    accepted = [reading.gained for reading in readings]
    steps = [reading.steps for reading in readings]
    return over_units((accepted, steps))


def _estimate_from_sums(whole: Pool) -> Estimate:
    """Estimate the accepted drafts a step by the delta method, over the readings in a pool.

    The jackknife needs each reading. On the thousands that a pool stands for, the two agree.
    """
    sums = whole.pooled
    ratio = whole.gained / whole.steps
    # The sum over the readings of (accepted - ratio * steps) squared, multiplied out.
    residuals = (
        sums.accepted_squared
        - 2 * ratio * sums.accepted_by_steps
        + ratio * ratio * sums.steps_squared
    )
    if residuals < _ROUNDING * sums.accepted_squared:
        residuals = 0
    variance = sums.readings / (sums.readings - 1) * residuals / whole.steps**2
    effective_count = whole.steps**2 / sums.steps_squared
    return Estimate(ratio, variance, max(1.0, effective_count - 1))


def _any_pooled(readings: Sequence[Reading]) -> bool:
    return any(isinstance(reading, Pool) for reading in readings)


def _interval(file: CounterFile, whole: Pool) -> Interval | None:
    requests = file.readings
    most = 1 + _most_drafts(file, whole)
    if _any_pooled(requests):
        length = replace(_estimate_from_sums(whole), value=1 + whole.gained / whole.steps)
        return skewed_for_length(interval(length), most)
    tokens = [request.steps + request.gained for request in requests]
    steps = [request.steps for request in requests]
    return length_interval((tokens, steps), most)


def _most_drafts(file: CounterFile, whole: Pool) -> int:
    """The most drafts a step that the file shows. If it counts no drafts, any engine's most."""
    a_step = [
        math.ceil(reading.drafted / reading.steps)
        for reading in file.readings
        if reading.drafted and reading.steps
    ]
    if not a_step:
        return file.slots or MAX_SLOTS
    return max(*a_step, len(whole.survived or ()))


def notes_on_reading(file: CounterFile) -> list[str]:
    """What a file does not tell, what was left out of it, and how its figures were got."""
    whole = pool(file.readings)
    notes = list(file.notes)
    if file.basis == "drafting steps" and whole.length != 1:
        notes.append(_ONLY_DRAFTING.format(engine=file.engine, more=_what_tells_steps(file)))
    if whole.length is None:
        more = "whole dumps of /metrics" if file.form == "metrics" else _what_tells_steps(file)
        notes.append(_NO_STEPS.format(more=more))
    if not file.counted and file.readings[0].steps and file.engine != SGLANG:
        notes.append(
            "The file gives ratios without their counts, so each figure is an unweighted mean."
        )
    if file.verified and whole.drafted and file.verified < whole.drafted:
        notes.append(
            f"The target verified only {file.verified:,.0f} of the {whole.drafted:,.0f} drafts, "
            f"and accepted {whole.accepted / file.verified:.1%} of those."
        )
    count = whole.pooled.readings
    with_slots = whole.pooled.readings_with_slots
    if whole.survived and with_slots < count:
        notes.append(
            f"There are figures by slot for only {with_slots:,} of {count:,} "
            f"{unit_name(file.unit)}s."
        )
    if len(file.readings) < count:
        notes.append(
            "The file is long, so changes over time are worked out from groups of "
            f"{file.readings[0].sums().readings:,} {unit_name(file.unit)}s. The other figures "
            "count every one."
        )
    return notes


def _what_tells_steps(file: CounterFile) -> str:
    """The lines or fields from which all the steps could be worked out."""
    return _WHAT_TELLS_STEPS.get((file.engine, file.form), "the number of tokens generated")


def _trend(file: CounterFile, whole: Pool, most_points: int) -> list[Point]:
    readings = file.readings
    # A log of several starts goes back in time, and is then drawn in its own order.
    origin = whole.first_time if whole.first_time != whole.time else None
    size = math.ceil(len(readings) / most_points)
    if file.form == "log" and any("rank " in name for name in file.groups):
        size = math.ceil(size / len(file.groups)) * len(file.groups)  # ranks log in turn
    points = []
    number = 0
    for start in range(0, len(readings), size):
        part = pool(readings[start : start + size])
        number += part.pooled.readings
        seconds = None if origin is None or part.time is None else part.time - origin
        points.append(Point(number, seconds, part.length, file.rate_of(part)))
    return points
