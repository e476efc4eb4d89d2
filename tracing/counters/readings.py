"""An engine's counters, in one form for every engine and file."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal, NamedTuple, Protocol

from pydantic import BaseModel

VLLM = "vLLM"
SGLANG = "SGLang"
LLAMA_CPP = "llama.cpp"


class Sums(NamedTuple):
    """What the statistics need of some readings, beside their counts. Each field adds up."""

    readings: int
    readings_with_slots: int
    steps_with_slots: float
    steps_with_rate: float
    rate_by_steps: float
    # These three give the spread between the readings.
    steps_squared: float
    accepted_squared: float
    accepted_by_steps: float


class Reading(BaseModel):
    """The counts of one request, or of one stretch of time."""

    steps: float
    accepted: float
    drafted: float | None = None  # None where the engine gives only a rate
    rate: float | None = None
    survived: list[float] | None = None  # by slot, the steps that accepted its draft
    time: float | None = None  # in seconds, from any origin

    def sums(self) -> Sums:
        return Sums(
            readings=1,
            readings_with_slots=1 if self.survived else 0,
            steps_with_slots=self.steps if self.survived else 0,
            steps_with_rate=0 if self.rate is None else self.steps,
            rate_by_steps=(self.rate or 0) * self.steps,
            steps_squared=self.steps * self.steps,
            accepted_squared=self.accepted * self.accepted,
            accepted_by_steps=self.accepted * self.steps,
        )


class Pool(Reading):
    """Several readings in a row, added up. It has times only if all of them do, in order."""

    first_time: float | None  # `time` is that of the last
    pooled: Sums

    def sums(self) -> Sums:
        return self.pooled


class CounterFile(BaseModel):
    """All the readings in one file, and how to take them."""

    name: str = ""
    engine: str
    form: Literal["log", "metrics", "responses"]
    unit: Literal["request", "interval"]
    readings: Sequence[Pool | Reading]  # pools only if there were too many to keep
    counted: bool = True  # if not, steps are only weights for the engine's own ratios
    notes: list[str] = []  # on how the figures were got


class LineReader(Protocol):
    """Reads one kind of counters. What it holds must not grow with the number of lines."""

    def feed(self, line: str) -> None:
        """Take the file's next line, which may be of any kind."""

    def finish(self) -> CounterFile | None:
        """The counters in all the lines; None if they had none of this kind."""


def survivors(histogram: Sequence[int]) -> list[float]:
    """For each slot, the steps that accepted its draft.

    `histogram[n]` is the number of steps that accepted exactly n drafts.
    """
    from_last_slot = [float(count) for count in accumulate(reversed(histogram[1:]))]
    return from_last_slot[::-1]
