"""The lines that each engine logs. They are searched for, so any prefix may stand before them."""

import re
from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from tracing.counters.pooling import Tally
from tracing.counters.readings import LLAMA_CPP, SGLANG, VLLM, CounterFile, Reading, survivors

_COUNT = r"(\d{1,15})"
_DECIMAL = r"(\d{1,6}\.\d+)"
# `(?>...)` never goes back on a match, so a line that repeats these words is searched quickly.
_VLLM = re.compile(
    rf"(?>.*?Mean acceptance length: {_DECIMAL},)"
    rf"(?>.*?Accepted: {_COUNT} tokens, Drafted: {_COUNT} tokens,)"
    r".*?Per-position acceptance rate: ((?:\d\.\d+(?:, )?)+)"
)
_SGLANG = re.compile(
    rf"(?>.*?#running-req: {_COUNT}).*?accept len: {_DECIMAL}, accept rate: {_DECIMAL}"
)
_TASK = re.compile(r"task (\d+) \|")
_LLAMA_STEP = re.compile(r"accepted +(\d{1,3})/ *(\d{1,3}) draft tokens(?!,)")  # not the debug copy
_LLAMA_TOKENS = re.compile(rf" eval time =(?<!prompt eval time =).*?/ *{_COUNT} tokens")
_LLAMA_REQUEST = re.compile(
    rf"draft acceptance(?: rate)? = .*?\( *{_COUNT} accepted / *{_COUNT} generated\)"
    rf"(?:, mean len = *{_DECIMAL})?"
)
_CLOCK = re.compile(r"(?:(\d{4})-)?(\d\d-\d\d)[T ](\d\d:\d\d:\d\d)")
_SINCE_START = re.compile(r"(?<![\d.])(\d{1,9})\.(\d\d\.\d{3})\.\d{3} ")  # llama.cpp's
_LENGTH_ROUNDING = 0.00501  # vLLM logs the acceptance length to two decimals
_LEAP_YEAR = 2000  # vLLM leaves out the year, so take one that has every day
_MOST_OPEN_TASKS = 4096  # far more than a server runs at once


class VllmLog:
    """Makes a reading of each of vLLM's lines of metrics."""

    def __init__(self) -> None:
        self._tally = Tally()
        self._estimated = 0

    def feed(self, line: str) -> None:
        match = _VLLM.match(line.partition("SpecDecoding metrics:")[2])
        if not match:
            return
        length = float(match[1])
        accepted = int(match[2])
        drafted = int(match[3])
        rates = [float(rate) for rate in re.findall(r"\d\.\d+", match[4])]
        steps = drafted / len(rates)  # if every step drafted a whole block
        if not steps:
            return
        if not steps.is_integer() or abs(1 + accepted / steps - length) > _LENGTH_ROUNDING:
            self._estimated += 1
            if any(rates):
                steps = accepted / sum(rates)
            steps = max(1, round(steps))
        survived = [rate * steps for rate in rates]
        self._tally.add(
            Reading(
                steps=steps, accepted=accepted, drafted=drafted, survived=survived, time=_time(line)
            )
        )

    def finish(self) -> CounterFile | None:
        notes = []
        if self._estimated:
            notes.append(
                f"vLLM logs no count of steps. In {self._estimated:,} lines it is estimated from "
                "rounded rates."
            )
        return _counter_file(VLLM, "interval", self._tally, notes)


class SglangLog:
    """Makes a reading of each of SGLang's lines on a decoded batch."""

    def __init__(self) -> None:
        self._tally = Tally()

    def feed(self, line: str) -> None:
        match = _SGLANG.match(line.partition("Decode batch")[2])
        if not match:
            return
        weight = max(1, int(match[1]))  # the running requests
        length = float(match[2])
        rate = float(match[3])
        accepted = (length - 1) * weight
        self._tally.add(Reading(steps=weight, accepted=accepted, rate=rate, time=_time(line)))

    def finish(self) -> CounterFile | None:
        note = (
            "SGLang logs rounded ratios, and no counts. These are their means, with each line "
            "weighted by its running requests."
        )
        return _counter_file(SGLANG, "interval", self._tally, [note], counted=False)


@dataclass
class _LoggedSteps:
    """The steps of one of llama.cpp's requests so far. They are logged only with LLAMA_TRACE=1."""

    order: int  # among the requests, by their first step
    by_accepted: Counter[int] = field(default_factory=Counter)
    accepted: int = 0
    drafted: int = 0
    slots: int = 0
    verifying_again: bool = False

    def add(self, accepted: int, drafted: int, restores: bool) -> None:
        """Count a step.

        After "restore checkpoint", llama.cpp verifies the accepted drafts once more and logs that
        as a step, which is not counted here.
        """
        if not self.verifying_again:
            self.by_accepted[accepted] += 1
            self.accepted += accepted
            self.drafted += drafted
            self.slots = max(self.slots, drafted)
        self.verifying_again = restores

    def reading(self, time: float | None) -> Reading:
        histogram = [self.by_accepted.get(accepted, 0) for accepted in range(self.slots + 1)]
        return Reading(
            steps=self.by_accepted.total(),
            accepted=self.accepted,
            drafted=self.drafted,
            survived=survivors(histogram),
            time=time,
        )


class LlamaCppLog:
    """Makes a reading of each request that drafted: the finished ones, and then the unfinished."""

    def __init__(self) -> None:
        self._tally = Tally()
        self._task = ""  # a line that names no task belongs to the last one named
        self._steps_by_task: OrderedDict[str, _LoggedSteps] = OrderedDict()  # longest silent first
        self._tokens_by_task: OrderedDict[str, int] = OrderedDict()
        self._tasks_begun = 0
        self._last_step_line = ""
        self._has_slots = False

    def feed(self, line: str) -> None:
        if match := _TASK.search(line):
            self._task = match[1]
        if match := _LLAMA_STEP.search(line):
            self._last_step_line = line
            self._open_steps().add(int(match[1]), int(match[2]), "restore checkpoint" in line)
        elif match := _LLAMA_TOKENS.search(line):
            self._tokens_by_task[self._task] = int(match[1])
            if len(self._tokens_by_task) > _MOST_OPEN_TASKS:
                self._tokens_by_task.popitem(last=False)
        elif match := _LLAMA_REQUEST.search(line):
            steps = self._steps_by_task.pop(self._task, None)
            tokens = self._tokens_by_task.pop(self._task, 0)
            self._add(_reading_of_request(match, steps, tokens))

    def finish(self) -> CounterFile | None:
        for steps in sorted(self._steps_by_task.values(), key=lambda steps: steps.order):
            self._add_unfinished(steps)
        notes = []
        if not self._has_slots:
            notes.append(
                "For acceptance by slot, start the server with LLAMA_TRACE=1, or open its /metrics."
            )
        return _counter_file(LLAMA_CPP, "request", self._tally, notes)

    def _open_steps(self) -> _LoggedSteps:
        """The current task's steps. With too many tasks open, the longest silent one is ended."""
        if self._task not in self._steps_by_task:
            self._steps_by_task[self._task] = _LoggedSteps(order=self._tasks_begun)
            self._tasks_begun += 1
        self._steps_by_task.move_to_end(self._task)
        if len(self._steps_by_task) > _MOST_OPEN_TASKS:
            _, abandoned = self._steps_by_task.popitem(last=False)
            self._add_unfinished(abandoned)
        return self._steps_by_task[self._task]

    def _add_unfinished(self, steps: _LoggedSteps) -> None:
        self._add(steps.reading(_time(self._last_step_line)))

    def _add(self, reading: Reading) -> None:
        if reading.drafted:
            self._tally.add(reading)
            self._has_slots |= bool(reading.survived)


def _reading_of_request(summary: re.Match[str], steps: _LoggedSteps | None, tokens: int) -> Reading:
    """A request's reading: from its logged steps if they add up to its summary, else estimated."""
    accepted = int(summary[1])
    drafted = int(summary[2])
    time = _time(summary.string)
    if steps and steps.accepted == accepted:
        return steps.reading(time).model_copy(update={"drafted": drafted})
    mean_length = float(summary[3] or 1)  # not every summary has it
    step_count = round(accepted / (mean_length - 1)) if mean_length > 1 else tokens - 1 - accepted
    return Reading(steps=max(1, step_count), accepted=accepted, drafted=drafted, time=time)


def _time(line: str) -> float | None:
    """A line's time in seconds, by the clock or since the server's start; None if it has none."""
    if match := _CLOCK.search(line):
        year, day, time_of_day = match.groups()
        try:
            when = datetime.fromisoformat(f"{year or _LEAP_YEAR}-{day}T{time_of_day}")
        except ValueError:
            return None
        return when.replace(tzinfo=UTC).timestamp()
    if match := _SINCE_START.search(line):
        minutes, seconds = match.groups()
        return 60 * int(minutes) + float(seconds)
    return None


def _counter_file(
    engine: str,
    unit: Literal["request", "interval"],
    tally: Tally,
    notes: list[str],
    counted: bool = True,
) -> CounterFile | None:
    readings = tally.readings()
    if not readings:
        return None
    return CounterFile(
        engine=engine, form="log", unit=unit, readings=readings, counted=counted, notes=notes
    )
