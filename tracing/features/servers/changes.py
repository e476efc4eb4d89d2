"""How one server's file differs from another: in acceptance, and in speed at each like load."""

from dataclasses import dataclass
from typing import Literal

from tracing.counters.speed_readers.speed_tally import are_alike
from tracing.counters.speeds import Measure, Speed, Speeds
from tracing.stats.change import share_between
from tracing.stats.intervals import Estimate, Interval, excludes_zero

Outcome = Literal["higher", "lower", "not clear", "too few samples", "other traffic"]
LEAST_CHANGE = 0.05  # a server's speed drifts about this much from one run to the next
LEAST_BARE_CHANGE = 0.1  # the same, for a change that has no interval
FEWEST_SAMPLES = 3
_FEWEST_BARE_STEPS = 500  # with fewer, chance alone moves an acceptance length by a tenth
_LIKE_TRAFFIC = 0.25  # the share by which the lengths of prompts or answers may differ
_FORMS_OF_TOTALS = ("metrics", "benchmark")  # one of their samples holds many requests


@dataclass(frozen=True)
class SpeedChange:
    """Two speeds of one measure at a like load."""

    measure: Measure
    """What the speeds are of, as in `Speed`."""
    running: float | None
    """Requests at once. None if a file does not say."""
    request_rate: float | None
    """Requests a second, in a benchmark that paces them."""
    before: float
    """The earlier file's tokens a second."""
    after: float
    """The later file's tokens a second."""
    change: float
    """The difference, as a share of `before`."""
    interval: Interval | None
    """The change's 95% confidence interval. None with too few samples."""
    outcome: Outcome
    """Whether `after` is clearly higher or lower, or why that cannot be said."""


@dataclass(frozen=True)
class AcceptanceChange:
    """Two acceptance lengths over the same kind of steps."""

    before: float
    """The earlier file's tokens a step."""
    after: float
    """The later file's tokens a step."""
    change: float
    """The difference, as a share of `before`."""
    interval: Interval | None
    """The change's 95% confidence interval. None with too few readings."""
    outcome: Outcome
    """Whether `after` is clearly higher or lower, or why that cannot be said."""
    over_all_steps: bool
    """If False, both count only the steps that drafted."""


def speed_changes(before: Speeds, after: Speeds) -> list[SpeedChange]:
    """Compare the speeds at each load that both have, by the best measure that both have there."""
    are_totals = before.form in _FORMS_OF_TOTALS and after.form in _FORMS_OF_TOTALS
    before_by_load = {speed.load(): speed for speed in before.by_load}
    by_load: dict[tuple[float, int], SpeedChange] = {}
    for speed in after.by_load:  # in the order of the measures, which puts the best first
        base = before_by_load.get(speed.load())
        if base is None or not _are_comparable(base, speed):
            continue
        change = _speed_change(base, speed, are_totals)
        _, band, request_rate = speed.load()
        load = (request_rate or 0, band or 0)
        if load not in by_load or (is_judged(change) and not is_judged(by_load[load])):
            by_load[load] = change
    return [by_load[load] for load in sorted(by_load)]


def is_judged(change: SpeedChange | AcceptanceChange) -> bool:
    """Whether the two figures are good enough to say which is higher, or that neither is."""
    return change.outcome in ("higher", "lower", "not clear")


def _are_comparable(before: Speed, after: Speed) -> bool:
    if before.request_rate is not None:
        # Paced requests fix the whole benchmark's speed, however fast the server is.
        return before.measure == "benchmark request"
    if before.running is None or after.running is None:
        return False
    return are_alike(before.running, after.running)


def _speed_change(before: Speed, after: Speed, are_totals: bool) -> SpeedChange:
    change = after.tokens_per_second / before.tokens_per_second - 1
    has_samples = min(before.samples, after.samples) >= FEWEST_SAMPLES
    spread = _speed_interval(before, after) if has_samples else None
    outcome: Outcome
    if not _have_like_traffic(before, after):
        outcome = "other traffic"
    elif not has_samples and not are_totals:
        outcome = "too few samples"
    else:
        outcome = _outcome(change, spread, LEAST_CHANGE + _load_gap(before, after))
    running = None
    if before.running is not None and after.running is not None:
        running = round((before.running + after.running) / 2)
    return SpeedChange(
        measure=before.measure,
        running=running,
        request_rate=before.request_rate,
        before=before.tokens_per_second,
        after=after.tokens_per_second,
        change=change,
        interval=spread,
        outcome=outcome,
    )


def _speed_interval(before: Speed, after: Speed) -> Interval | None:
    base, other = (
        Estimate(speed.tokens_per_second, speed.variance or 0, speed.samples - 1)
        for speed in (before, after)
    )
    return share_between(base, other)


def _load_gap(before: Speed, after: Speed) -> float:
    """The share by which two like loads differ, which is the most that this can change a speed."""
    if before.running is None or after.running is None:
        return 0
    return abs(after.running / before.running - 1)


def _have_like_traffic(before: Speed, after: Speed) -> bool:
    """Whether the prompts and answers are of like lengths, as far as both speeds say."""
    pairs = [(before.prompt_share, after.prompt_share), (before.answer_tokens, after.answer_tokens)]
    return all(
        abs(first - second) <= _LIKE_TRAFFIC * max(first, second)
        for first, second in pairs
        if first and second
    )


def _outcome(change: float, spread: Interval | None, least: float) -> Outcome:
    if spread is None:
        is_clear = abs(change) > max(least, LEAST_BARE_CHANGE)
    else:
        is_clear = abs(change) > least and excludes_zero(spread)
    if not is_clear:
        return "not clear"
    return "higher" if change > 0 else "lower"


@dataclass(frozen=True)
class Length:
    """An acceptance length, with what a change in it is judged by."""

    value: float
    estimate: Estimate | None  # None with too few readings
    steps: int | None
    over_all_steps: bool


def acceptance_change(before: Length, after: Length) -> AcceptanceChange:
    """Compare two lengths. The files' prompts are not known, so the interval is not paired."""
    change = after.value / before.value - 1
    spread = None
    if before.estimate and after.estimate:
        spread = share_between(before.estimate, after.estimate)
    outcome = _outcome(change, spread, least=0)
    has_readings = before.estimate is not None and after.estimate is not None
    if not has_readings and min(before.steps or 0, after.steps or 0) < _FEWEST_BARE_STEPS:
        outcome = "too few samples"
    return AcceptanceChange(
        before.value, after.value, change, spread, outcome, before.over_all_steps
    )
