"""Each request's speed in llama.cpp's log, with the number of requests that ran beside it."""

import re
from typing import NamedTuple

from tracing.counters.logs import source_of, time_of
from tracing.counters.readings import LLAMA_CPP
from tracing.counters.speed_readers.speed_tally import LIKE_LOAD, SpeedTally
from tracing.counters.speeds import Speed, Speeds

_SLOT = re.compile(r"\bid +(\d{1,4}) \| task (\d{1,12}) \|")
_TIMING = re.compile(
    r" eval time =(?<!prompt eval time =) *(\d{1,12}\.\d+) ms / *(\d{1,9}) tokens "
    r"\( *\d+\.\d+ ms per token, *(\d{1,9}\.\d+) tokens per second"
)
_SLOT_COUNT = re.compile(r"initializing(?: slots)?, n_slots = (\d{1,4})")
_MODEL = re.compile(r"load_model: loading model '([^']{1,200})'")
_TICK = (
    1e-4  # seconds that each line takes at least, so that lines with no time still have an order
)


class _LoadSoFar(NamedTuple):
    """The running requests summed over time. Two of these give the load between them."""

    seconds: float = 0
    running: float = 0
    running_squared: float = 0


class LlamaCppSpeeds:
    """Takes a speed from each request that ends, and a load if that was steady while it ran."""

    words = (
        " eval time =",
        "print_timing",
        "processing task",
        "stop processing",
        "n_slots =",
        "loading model '",
    )

    def __init__(self) -> None:
        self._tally = SpeedTally(LLAMA_CPP, "log")
        self._slot_count: int | None = None
        self._slot = ""  # of the last request that a line named
        self._task = ""
        self._in_timings = False  # some versions name the request only on a line before these
        self._time: float | None = None
        self._so_far = _LoadSoFar()
        self._start_by_slot: dict[str, _LoadSoFar] = {}  # of the requests that are running
        self._ended_by_slot: dict[str, tuple[str, float | None]] = {}  # the last task and its load

    def feed(self, line: str) -> None:
        if match := _SLOT.search(line):
            self._slot, self._task = match.groups()
            self._in_timings = "print_timing" in line
            self._tally.note_source(source_of(line))
            self._advance(line)
        if match := _TIMING.search(line):
            load = self._end_request() if self._in_timings or self._slot_count == 1 else None
            self._in_timings = False
            if int(match[2]) > 1:  # the first token comes from the prefill
                sample = Speed(measure="request", tokens_per_second=float(match[3]), running=load)
                self._tally.add(sample, weight=float(match[1]) / 1000)
        elif "| processing task" in line:
            self._start_by_slot[self._slot] = self._so_far
        elif "| stop processing" in line:
            self._end_request()
        elif match := _SLOT_COUNT.search(line):
            self._tally.note_start()
            self._slot_count = int(match[1])
            self._start_by_slot.clear()
            self._ended_by_slot.clear()
        elif match := _MODEL.search(line):
            self._tally.note_model(match[1])

    def finish(self) -> Speeds | None:
        if self._tally.joins_servers():  # their slots have the same numbers
            self._tally.forget_loads()
        return self._tally.speeds()

    def _advance(self, line: str) -> None:
        """Add the load of the time up to this line."""
        time = time_of(line)
        seconds = _TICK
        if time is not None:
            if self._time is not None:
                seconds = max(_TICK, time - self._time)
            self._time = time
        running = len(self._start_by_slot)
        self._so_far = _LoadSoFar(
            self._so_far.seconds + seconds,
            self._so_far.running + running * seconds,
            self._so_far.running_squared + running**2 * seconds,
        )

    def _end_request(self) -> float | None:
        """End the current request, and return its load if that is known.

        Its timing and its release both end it, in an order that depends on the version.
        """
        if self._slot_count == 1:
            return 1
        if self._slot in self._start_by_slot:
            load = _steady_load(self._start_by_slot.pop(self._slot), self._so_far)
            self._ended_by_slot[self._slot] = (self._task, load)
            return load
        task, load = self._ended_by_slot.get(self._slot, (None, None))
        if task == self._task:
            return load
        # It began before the file does, so it ran uncounted beside all the requests so far.
        self._tally.forget_loads()
        self._start_by_slot = dict.fromkeys(self._start_by_slot, _UNKNOWN_START)
        self._ended_by_slot[self._slot] = (self._task, None)
        return None


_UNKNOWN_START = _LoadSoFar(seconds=-1)


def _steady_load(start: _LoadSoFar, end: _LoadSoFar) -> float | None:
    """The mean of the running requests between two moments; None if they varied much."""
    seconds = end.seconds - start.seconds
    if start is _UNKNOWN_START or seconds <= 0:
        return None
    mean = (end.running - start.running) / seconds
    variance = (end.running_squared - start.running_squared) / seconds - mean**2
    return mean if variance <= (LIKE_LOAD * mean) ** 2 else None
