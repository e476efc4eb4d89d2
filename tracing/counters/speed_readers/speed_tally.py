"""Adding up samples of speed by load, in a fixed memory."""

import math
from collections import Counter
from dataclasses import dataclass, fields
from typing import Literal

from tracing.counters.speeds import Measure, Speed, Speeds

Source = tuple[str, ...]  # the server that wrote a line, as far as its prefix says
MOST_SOURCES = 1000  # servers or ranks
LIKE_LOAD = 0.1  # loads that differ by no more than this share are alike
IDLE = "in which the server was idle for some or all of the time"
CHANGING = "in which the load changed"
NO_START = "whose load at the start is not in the file"
PAUSED = "in which one request followed another, perhaps after a pause"
_MOST_LOADS = 1000
_MOST_MODELS = 10
_FASTEST = 1e9  # tokens a second; a larger figure is damage


def are_alike(first: float, second: float) -> bool:
    """Whether two loads are near enough to count as one."""
    return abs(first - second) <= LIKE_LOAD * max(first, second)


def why_unsteady(before: float | None, running: float, has_prefill: bool) -> str | None:
    """Why an interval gives no speed of the server, from the running requests at its two ends."""
    if not running or before == 0:
        return IDLE
    if before is None:
        return NO_START
    if not are_alike(before, running):
        return CHANGING
    if has_prefill and running == 1:
        return PAUSED
    return None


@dataclass
class _Sums:
    """What the mean speed of some samples and its variance need. Each field adds up."""

    samples: int = 0
    weight: float = 0
    speed: float = 0  # this and the next three are weighted
    running: float = 0
    prompt_speed: float = 0
    answer_tokens: float = 0
    weight_squared: float = 0
    speed_squared: float = 0
    speed_by_weight: float = 0

    def add(self, sample: Speed, weight: float) -> None:
        speed = sample.tokens_per_second * weight
        self.samples += 1
        self.weight += weight
        self.speed += speed
        self.running += (sample.running or 0) * weight
        self.prompt_speed += (sample.prompt_share or 0) * speed
        self.answer_tokens += (sample.answer_tokens or 0) * weight
        self.weight_squared += weight * weight
        self.speed_squared += speed * speed
        self.speed_by_weight += speed * weight

    def absorb(self, other: "_Sums") -> None:
        for field in fields(self):
            setattr(self, field.name, getattr(self, field.name) + getattr(other, field.name))

    def variance(self) -> float | None:
        """The variance of the weighted mean, by the delta method."""
        if self.samples < 2:
            return None
        mean = self.speed / self.weight
        residuals = (
            self.speed_squared - 2 * mean * self.speed_by_weight + mean**2 * self.weight_squared
        )
        return max(0, self.samples / (self.samples - 1) * residuals / self.weight**2)


class SpeedTally:
    """The samples of one file by load, and a count of the intervals that gave none."""

    def __init__(self, engine: str, form: Literal["log", "metrics", "responses", "benchmark"]):
        self.engine = engine
        self.shows_drafter = False
        self._form = form
        self._sums: dict[tuple[Measure, int | None, float | None], _Sums] = {}
        self._left_out: Counter[str] = Counter()
        self._models: list[str] = []
        self._starts = 0
        self._source: Source = ()
        self._sources_since_start: set[Source] = set()  # those that have given a sample

    def add(self, sample: Speed, weight: float = 1) -> None:
        """Add a sample. Those of unequal lengths are weighted by their seconds."""
        if not (0 < sample.tokens_per_second < _FASTEST and 0 < weight < _FASTEST):
            return
        load = sample.load()
        if load not in self._sums and len(self._sums) == _MOST_LOADS:
            self.leave_out(f"at loads after the first {_MOST_LOADS:,}")
            return
        if load not in self._sums:
            self._sums[load] = _Sums()
        self._sums[load].add(sample, weight)
        sources = self._sources_since_start
        if self._source not in sources and len(sources) < MOST_SOURCES:
            self._starts += 1
            sources.add(self._source)

    def leave_out(self, reason: str) -> None:
        self._left_out[reason] += 1

    def note_start(self) -> None:
        """Note that the server starts here, perhaps with other settings than before."""
        self._sources_since_start.clear()

    def note_source(self, source: Source) -> None:
        """Say which server the next samples are of, in a log that joins several."""
        self._source = source

    def joins_servers(self) -> bool:
        return len(self._sources_since_start) > 1

    def note_model(self, name: str) -> None:
        if name not in self._models and len(self._models) < _MOST_MODELS:
            self._models.append(name)

    def forget_loads(self) -> None:
        """Move the samples so far to an unknown load, since the loads have proved wrong."""
        for load in [load for load in self._sums if load[1] is not None]:
            measure, _, request_rate = load
            unknown = self._sums.setdefault((measure, None, request_rate), _Sums())
            unknown.absorb(self._sums.pop(load))

    def speeds(self, *notes: str) -> Speeds | None:
        """What was added, by measure and load; None if the file had no such lines."""
        if not self._sums and not self._left_out:
            return None
        by_load = [
            Speed(
                measure=measure,
                tokens_per_second=sums.speed / sums.weight,
                running=None if band is None else round(sums.running / sums.weight, 2),
                request_rate=request_rate,
                samples=sums.samples,
                variance=sums.variance(),
                prompt_share=sums.prompt_speed / sums.speed or None,
                answer_tokens=sums.answer_tokens / sums.weight or None,
            )
            for (measure, band, request_rate), sums in self._sums.items()
        ]
        by_load.sort(
            key=lambda speed: (speed.measure, speed.request_rate or 0, speed.running or math.inf)
        )
        return Speeds(
            engine=self.engine,
            form=self._form,
            by_load=by_load,
            models=self._models,
            shows_drafter=self.shows_drafter,
            starts=max(1, self._starts),
            notes=[*notes, *self._left_out_notes()],
        )

    def _left_out_notes(self) -> list[str]:
        if not self._left_out:
            return []
        counts = [f"{count:,} {reason}" for reason, count in self._left_out.most_common()]
        return [f"Periods left out: {'; '.join(counts)}."]
