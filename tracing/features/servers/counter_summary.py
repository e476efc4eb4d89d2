"""The figures that an engine's counters hold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from tracing.counters.readings import CounterFile, Reading
from tracing.format.trace import MAX_SLOTS
from tracing.stats.intervals import Interval, length_interval


@dataclass(frozen=True)
class Point:
    """Some readings in a row, pooled."""

    number: int  # of the last of them, from 1
    seconds: float | None  # from the first reading to it, if all have their time
    acceptance_length: float
    acceptance_rate: float | None


@dataclass(frozen=True)
class CounterSummary:
    """The figures in a file of an engine's counters.

    A count is None if the engine gives only ratios. A list is empty if the file lacks it.
    """

    file: str
    engine: str
    form: str  # log, metrics or responses
    unit: str  # what one reading is of: a request or an interval
    readings: int
    steps: int | None
    drafted: int | None
    accepted: int | None
    acceptance_length: float  # 1 + accepted / steps
    acceptance_length_interval: Interval | None  # over requests
    acceptance_rate: float | None  # accepted / drafted
    survival: list[float]  # by slot: accepted, of all steps
    conditional: list[float | None]  # by slot: accepted, of the steps that accepted the one before
    trend: list[Point]
    notes: list[str]


def summarize_counters(file: CounterFile, most_points: int = 200) -> CounterSummary:
    """Work out the figures in a file of counters. Its trend has at most `most_points` points."""
    readings = file.readings
    notes = list(file.notes)
    by_slot = [reading for reading in readings if reading.survived]
    if by_slot and len(by_slot) < len(readings):
        notes.append(f"Only {len(by_slot):,} of {len(readings):,} readings have figures by slot.")
    slot_counts = zip_longest(*(reading.survived or () for reading in by_slot), fillvalue=0)
    survived = [sum(counts) for counts in slot_counts]
    reached = [sum(reading.steps for reading in by_slot), *survived]

    def total(name: str) -> int | None:
        if not file.counted:
            return None
        return round(sum(getattr(reading, name) for reading in readings))

    return CounterSummary(
        file=file.name,
        engine=file.engine,
        form=file.form,
        unit=file.unit,
        readings=len(readings),
        steps=total("steps"),
        drafted=total("drafted"),
        accepted=total("accepted"),
        acceptance_length=pooled_length(readings),
        acceptance_length_interval=_interval(readings) if file.unit == "request" else None,
        acceptance_rate=_rate(readings),
        survival=[count / reached[0] for count in survived],
        conditional=[now / before if before else None for before, now in pairwise(reached)],
        trend=_trend(readings, most_points),
        notes=notes,
    )


def pooled_length(readings: Sequence[Reading]) -> float:
    """The acceptance length of these readings, pooled over their steps."""
    accepted = sum(reading.accepted for reading in readings)
    steps = sum(reading.steps for reading in readings)
    return 1 + accepted / steps


def _interval(requests: Sequence[Reading]) -> Interval | None:
    tokens = [request.steps + request.accepted for request in requests]
    steps = [request.steps for request in requests]
    return length_interval((tokens, steps), MAX_SLOTS)


def _rate(readings: Sequence[Reading]) -> float | None:
    """Accepted over drafted. With no such counts, the engine's own rates, weighted by steps."""
    drafted = sum(reading.drafted or 0 for reading in readings)
    if drafted:
        return sum(reading.accepted for reading in readings) / drafted
    rated = [(reading.rate, reading.steps) for reading in readings if reading.rate is not None]
    if not rated:
        return None
    return sum(rate * steps for rate, steps in rated) / sum(steps for _, steps in rated)


def _trend(readings: Sequence[Reading], most_points: int) -> list[Point]:
    times = [reading.time for reading in readings if reading.time is not None]
    # A log of several starts goes back in time, and is then drawn in its own order.
    timed = len(times) == len(readings) and times == sorted(times) and times[0] < times[-1]
    size = math.ceil(len(readings) / most_points)
    points = []
    for start in range(0, len(readings), size):
        pooled = readings[start : start + size]
        seconds = times[start + len(pooled) - 1] - times[0] if timed else None
        points.append(Point(start + len(pooled), seconds, pooled_length(pooled), _rate(pooled)))
    return points
