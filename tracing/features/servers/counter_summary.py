"""The figures that an engine's counters hold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from tracing.counters.pooling import pool
from tracing.counters.readings import CounterFile, Pool, Reading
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


@dataclass(frozen=True)
class Point:
    """Some readings in a row, pooled."""

    number: int  # of the last of them, from 1
    seconds: float | None  # from the first reading to it, if all have their time
    acceptance_length: float
    acceptance_rate: float | None


@dataclass(frozen=True)
class GroupSummary:
    """The figures of one rank, model or server in a file that holds several."""

    name: str
    readings: int
    steps: int | None
    acceptance_length: float | None
    acceptance_rate: float | None


@dataclass(frozen=True)
class CounterSummary:
    """The figures in a file of an engine's counters.

    A figure is None if the file does not give it. A list is empty if the file lacks it.
    """

    file: str
    engine: str
    form: str  # log, metrics, responses or benchmark
    unit: str  # what one reading is of: a request, an interval or a run
    readings: int
    steps: int | None
    drafted: int | None
    accepted: int | None
    acceptance_length: float | None  # tokens a step; None if the file counts no steps
    acceptance_length_interval: Interval | None  # over requests
    acceptance_rate: float | None  # accepted / drafted
    survival: list[float]  # by slot: accepted, of all steps
    conditional: list[float | None]  # by slot: accepted, of the steps that accepted the one before
    trend: list[Point]
    notes: list[str]
    # If not, `steps`, the length and the survival are over only the steps that drafted.
    over_all_steps: bool = False
    drafting_steps: int | None = None
    engine_length: float | None = None  # the engine's own figure, over the steps that drafted
    engine_rate: float | None = None  # the engine's own, if it may not be accepted / drafted
    verified: int | None = None  # drafts that the target checked
    left_out: int = 0  # readings that are in no figure; the notes say why
    groups: list[GroupSummary] = field(default_factory=list)  # empty unless there are several


def summarize_counters(file: CounterFile, most_points: int = 200) -> CounterSummary:
    """Work out the figures in a file of counters. Its trend has at most `most_points` points."""
    readings = file.readings
    whole = pool(readings)
    survived = whole.survived or []
    reached = [whole.pooled.steps_with_slots, *survived]

    def total(count: float | None) -> int | None:
        return round(count) if file.counted and count is not None else None

    return CounterSummary(
        file=file.name,
        engine=file.engine,
        form=file.form,
        unit=file.unit,
        readings=whole.pooled.readings,
        steps=total(whole.steps),
        drafted=total(whole.drafted),
        accepted=total(whole.accepted),
        acceptance_length=length_of(whole),
        acceptance_length_interval=_interval(readings, whole) if file.unit == "request" else None,
        acceptance_rate=_rate(whole),
        survival=[count / reached[0] for count in survived],
        conditional=[now / before if before else None for before, now in pairwise(reached)],
        trend=_trend(readings, whole, most_points),
        notes=_notes(file, whole),
    )


def length_of(reading: Reading) -> float:
    """The acceptance length of a reading, or of a pool of them."""
    return 1 + reading.accepted / reading.steps


def accepted_a_step(readings: Sequence[Reading]) -> Estimate | None:
    """Estimate the accepted drafts a step, with each reading as a unit; None if there is one."""
    if _any_pooled(readings):
        return _estimate_from_sums(pool(readings))
    accepted = [reading.accepted for reading in readings]
    steps = [reading.steps for reading in readings]
    return over_units((accepted, steps))


def _estimate_from_sums(whole: Pool) -> Estimate:
    """Estimate the accepted drafts a step by the delta method, over the readings in a pool.

    The jackknife needs each reading. On the thousands that a pool stands for, the two agree.
    """
    sums = whole.pooled
    ratio = whole.accepted / whole.steps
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


def _interval(requests: Sequence[Reading], whole: Pool) -> Interval | None:
    if _any_pooled(requests):
        length = replace(_estimate_from_sums(whole), value=length_of(whole))
        return skewed_for_length(interval(length), MAX_SLOTS)
    tokens = [request.steps + request.accepted for request in requests]
    steps = [request.steps for request in requests]
    return length_interval((tokens, steps), MAX_SLOTS)


def _rate(reading: Reading) -> float | None:
    """Accepted over drafted. With no such counts, the engine's own rate."""
    return reading.accepted / reading.drafted if reading.drafted else reading.rate


def _notes(file: CounterFile, whole: Pool) -> list[str]:
    notes = list(file.notes)
    count = whole.pooled.readings
    with_slots = whole.pooled.readings_with_slots
    if 0 < with_slots < count:
        notes.append(f"Only {with_slots:,} of {count:,} readings have figures by slot.")
    if len(file.readings) < count:
        notes.append(
            f"The file is long, so changes over time are worked out from groups of "
            f"{file.readings[0].sums().readings:,} {file.unit}s. The other figures count every one."
        )
    return notes


def _trend(readings: Sequence[Reading], whole: Pool, most_points: int) -> list[Point]:
    # A log of several starts goes back in time, and is then drawn in its own order.
    origin = whole.first_time if whole.first_time != whole.time else None
    size = math.ceil(len(readings) / most_points)
    points = []
    number = 0
    for start in range(0, len(readings), size):
        part = pool(readings[start : start + size])
        number += part.pooled.readings
        seconds = None if origin is None or part.time is None else part.time - origin
        points.append(Point(number, seconds, length_of(part), _rate(part)))
    return points
