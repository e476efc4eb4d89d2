"""An engine's counters, in one form for every engine and file."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal, NamedTuple, Protocol, Self

from pydantic import BaseModel, model_validator

from dflash2.english import counted
from tracing.counters.speeds import Speeds
from tracing.format.trace import MAX_SLOTS

VLLM = "vLLM"
SGLANG = "SGLang"
LLAMA_CPP = "llama.cpp"
MLX_VLM = "mlx-vlm"
ENGINE_OF_PREFIX = {"vllm": VLLM, "llamacpp": LLAMA_CPP, "sglang": SGLANG}  # of a metric's name
Form = Literal["log", "metrics", "responses", "benchmark"]
Unit = Literal["request", "interval", "run"]
Basis = Literal["all steps", "drafting steps", "no steps"]  # what the readings' `steps` count


class Sums(NamedTuple):
    """What the statistics need of some readings, beside their counts. Each field adds up."""

    readings: int
    readings_with_slots: int
    steps_with_slots: float
    steps_with_rate: float
    rate_by_steps: float
    # These three give the spread between the readings. They take the drafts that were emitted.
    steps_squared: float
    accepted_squared: float
    accepted_by_steps: float


class Reading(BaseModel):
    """The counts of one request, or of one stretch of time."""

    steps: float  # 0 if the file does not tell them
    accepted: float
    drafted: float | None = None  # None where the engine gives only a rate
    rate: float | None = None
    survived: list[float] | None = None  # by slot, the steps that accepted its draft
    time: float | None = None  # in seconds, from any origin
    surplus: float = 0  # accepted drafts that lie past the end of their answer

    @property
    def gained(self) -> float:
        """The accepted drafts that were emitted."""
        return self.accepted - self.surplus

    @property
    def length(self) -> float | None:
        """Tokens a step; None if that depends on steps that are not known."""
        if self.steps:
            return 1 + self.gained / self.steps
        return 1.0 if self.drafted and not self.accepted else None

    def impossibility(self) -> str | None:
        """Why no engine can have counted this; None if one can."""
        drafted = self.accepted if self.drafted is None else self.drafted
        if min(self.steps, self.accepted, drafted, self.gained) < 0:
            return "a count is negative, or a step gives less than one token"
        if self.accepted > drafted or not 0 <= (self.rate or 0) <= 1:
            return "more drafts are accepted than were drafted"
        if self.steps and drafted > self.steps * MAX_SLOTS:
            return f"a step has over {MAX_SLOTS} drafts"
        return None

    def sums(self) -> Sums:
        has_slots = self.survived is not None  # the list is empty if no step drafted
        return Sums(
            readings=1,
            readings_with_slots=1 if has_slots else 0,
            steps_with_slots=self.steps if has_slots else 0,
            steps_with_rate=0 if self.rate is None else self.steps,
            rate_by_steps=(self.rate or 0) * self.steps,
            steps_squared=self.steps * self.steps,
            accepted_squared=self.gained * self.gained,
            accepted_by_steps=self.gained * self.steps,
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
    form: Form
    unit: Unit
    readings: Sequence[Pool | Reading]  # pools only if there were too many to keep
    counted: bool = True  # if not, steps are only weights for the engine's own ratios
    notes: list[str] = []  # on how the figures were got
    basis: Basis | None = None  # None only while counters that were saved without one are loaded
    drafting_steps: float | None = None  # these two are needed only beside "all steps"
    engine_length: float | None = None
    verified: float | None = None
    # Whether the readings' `rate` counts only drafts. If it counts the bonus token too, a step
    # has `slots` drafts.
    rate_counts: Literal["drafts", "bonus too", "unknown"] = "drafts"
    slots: int | None = None
    groups: dict[str, Pool] = {}  # by rank, model or server, if there are several
    left_out: int = 0  # readings that are in no figure
    speeds: Speeds | None = None  # a file from a server with no drafter has these and no readings

    def rate_of(self, reading: Reading) -> float | None:
        """Accepted over drafted in some of the readings. With no such counts, the engine's rate."""
        if reading.drafted:
            return reading.accepted / reading.drafted
        if self.slots and reading.rate is not None:
            return min(1, reading.accepted / reading.steps / self.slots)
        return reading.rate

    @model_validator(mode="after")
    def _complete_older_save(self) -> Self:
        """Give counters that were saved without a basis their own, and check their readings."""
        if self.basis is not None:
            return self
        steps_from_tokens = (self.engine, self.form) == (LLAMA_CPP, "responses")
        self.basis = "all steps" if self.engine == SGLANG or steps_from_tokens else "drafting steps"
        possible = [reading for reading in self.readings if not reading.impossibility()]
        impossible_count = len(self.readings) - len(possible)
        if not impossible_count:
            return self
        self.notes.append(
            f"These counters were saved with impossible figures in {impossible_count:,} of "
            f"{counted(len(self.readings), 'reading')}, which are not shown. Open the engine's "
            "file again."
        )
        self.left_out = impossible_count
        self.readings = possible
        if not possible:
            self.basis = "no steps"
            self.counted = False
            self.readings = [Reading(steps=0, accepted=0)]
        return self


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
