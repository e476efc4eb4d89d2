"""An engine's counters, in one form for every engine and file."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

from pydantic import BaseModel

VLLM = "vLLM"
SGLANG = "SGLang"
LLAMA_CPP = "llama.cpp"


class Reading(BaseModel):
    """The counts of one request, or of one stretch of time."""

    steps: float
    accepted: float
    drafted: float | None = None  # None where the engine gives only a rate
    rate: float | None = None
    survived: list[float] | None = None  # by slot, the steps that accepted its draft
    time: float | None = None  # in seconds, from any origin


class CounterFile(BaseModel):
    """All the readings in one file, and how to take them."""

    name: str = ""
    engine: str
    form: Literal["log", "metrics", "responses"]
    unit: Literal["request", "interval"]
    readings: list[Reading]
    counted: bool = True  # if not, steps are only weights for the engine's own ratios
    notes: list[str] = []  # on how the figures were got


def survivors(histogram: Sequence[int]) -> list[float]:
    """For each slot, the steps that accepted its draft.

    `histogram[n]` is the number of steps that accepted exactly n drafts.
    """
    from_last_slot = [float(count) for count in accumulate(reversed(histogram[1:]))]
    return from_last_slot[::-1]
