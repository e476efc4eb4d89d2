"""Adding readings together, so that any number of them fits in a fixed memory."""

from collections.abc import Sequence
from itertools import zip_longest

from tracing.counters.readings import Pool, Reading, Sums

MOST_READINGS = 10_000  # over a day of vLLM's log
_USUAL_SLOTS = 32  # readings with more slots are larger, so fewer are kept
_MOST_WAITING = 64


class Tally:
    """Readings in their order. When there are too many, neighbours are pooled."""

    def __init__(self) -> None:
        self.count = 0
        self._kept: list[Reading] = []
        self._pool_size = 1
        self._waiting: list[Reading] = []  # for their pool to be full
        self._slots = _USUAL_SLOTS

    def add(self, reading: Reading) -> None:
        self._slots = max(self._slots, len(reading.survived or ()))
        if not self._waiting:
            self._make_room()
        self._waiting.append(reading)
        self.count += 1
        if self.count % self._pool_size == 0:
            self._kept.append(_as_one(self._waiting))
            self._waiting = []
        elif len(self._waiting) == _MOST_WAITING:
            self._waiting = [pool(self._waiting)]

    def readings(self) -> list[Reading]:
        """All that was added: one by one, or in pools of one size. The last may be short."""
        if self._waiting:
            return [*self._kept, _as_one(self._waiting)]
        return list(self._kept)

    def _make_room(self) -> None:
        kept = self._kept
        full = len(kept) * self._slots >= MOST_READINGS * _USUAL_SLOTS
        if full and len(kept) % 2 == 0:
            self._kept = [pool(kept[start : start + 2]) for start in range(0, len(kept), 2)]
            self._pool_size *= 2


def pool(readings: Sequence[Reading]) -> Pool:
    """Add up some readings in a row. Pooling them in stages gives the same as all at once."""
    drafted = [reading.drafted for reading in readings if reading.drafted is not None]
    by_slot = zip_longest(*(reading.survived or () for reading in readings), fillvalue=0)
    all_sums = [reading.sums() for reading in readings]
    sums = Sums(*map(sum, zip(*all_sums, strict=True)))
    first_time, last_time = _span(readings)
    return Pool(
        steps=sum(reading.steps for reading in readings),
        accepted=sum(reading.accepted for reading in readings),
        surplus=sum(reading.surplus for reading in readings),
        drafted=sum(drafted) if len(drafted) == len(readings) else None,
        rate=sums.rate_by_steps / sums.steps_with_rate if sums.steps_with_rate else None,
        survived=[sum(counts) for counts in by_slot] or None,
        time=last_time,
        first_time=first_time,
        pooled=sums,
    )


def _as_one(readings: Sequence[Reading]) -> Reading:
    return readings[0] if len(readings) == 1 else pool(readings)


def _span(readings: Sequence[Reading]) -> tuple[float | None, float | None]:
    """The first and last time; neither if a reading has none, or if time goes back."""
    times = []
    for reading in readings:
        start = reading.first_time if isinstance(reading, Pool) else reading.time
        if start is None or reading.time is None:
            return None, None
        times += [start, reading.time]
    if times != sorted(times):
        return None, None
    return times[0], times[-1]
