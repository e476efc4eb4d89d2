"""The figures that an engine's counters hold."""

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
    """A count is None if the engine gives only ratios. A list is empty if the file lacks it."""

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
    readings, notes = file.readings, list(file.notes)
    by_slot = [one for one in readings if one.survived]
    if by_slot and len(by_slot) < len(readings):
        notes.append(f"Only {len(by_slot):,} of {len(readings):,} readings have figures by slot.")
    survived = [sum(row) for row in zip_longest(*(x.survived or () for x in by_slot), fillvalue=0)]
    reached = [sum(one.steps for one in by_slot), *survived]
    steps = [one.steps for one in readings]
    units = [one.steps + one.accepted for one in readings], steps

    def total(name: str) -> int | None:
        return round(sum(getattr(one, name) for one in readings)) if file.counted else None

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
        acceptance_length_interval=length_interval(units, MAX_SLOTS)
        if file.unit == "request"
        else None,
        acceptance_rate=_rate(readings),
        survival=[count / reached[0] for count in survived],
        conditional=[now / before if before else None for before, now in pairwise(reached)],
        trend=_trend(readings, most_points),
        notes=notes,
    )


def pooled_length(readings: Sequence[Reading]) -> float:
    return 1 + sum(one.accepted for one in readings) / sum(one.steps for one in readings)


def _rate(readings: Sequence[Reading]) -> float | None:
    if drafted := sum(one.drafted or 0 for one in readings):
        return sum(one.accepted for one in readings) / drafted
    rated = [(one.rate, one.steps) for one in readings if one.rate is not None]
    return sum(rate * steps for rate, steps in rated) / sum(n for _, n in rated) if rated else None


def _trend(readings: Sequence[Reading], most_points: int) -> list[Point]:
    times = [one.time for one in readings if one.time is not None]
    # A log of several starts goes back in time, and is then drawn in its own order.
    timed = len(times) == len(readings) and times == sorted(times) and times[0] < times[-1]
    size, points = -(-len(readings) // most_points), []
    for start in range(0, len(readings), size):
        own = readings[start : start + size]
        seconds = times[start + len(own) - 1] - times[0] if timed else None
        points.append(Point(start + len(own), seconds, pooled_length(own), _rate(own)))
    return points
