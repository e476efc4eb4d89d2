"""The lines that each engine logs. They are searched for, so any prefix may stand before them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from tracing.counters.readings import LLAMA_CPP, SGLANG, VLLM, CounterFile, Reading, survivors

_COUNT = r"(\d{1,15})"
_DECIMAL = r"(\d{1,6}\.\d+)"
_VLLM = re.compile(
    rf"SpecDecoding metrics:.*?Mean acceptance length: {_DECIMAL},.*?Accepted: {_COUNT} tokens, "
    rf"Drafted: {_COUNT} tokens,.*?Per-position acceptance rate: ((?:\d\.\d+(?:, )?)+)"
)
_SGLANG = re.compile(
    rf"Decode batch.*?#running-req: {_COUNT}.*?accept len: {_DECIMAL}, accept rate: {_DECIMAL}"
)
_TASK = re.compile(r"task (\d+) \|")
_LLAMA_STEP = re.compile(r"accepted +(\d{1,3})/ *(\d{1,3}) draft tokens(?!,)")  # not the debug copy
_LLAMA_TOKENS = re.compile(rf"(?<!prompt) eval time =.*?/ *{_COUNT} tokens")
_LLAMA_REQUEST = re.compile(
    rf"draft acceptance(?: rate)? = .*?\( *{_COUNT} accepted / *{_COUNT} generated\)"
    rf"(?:, mean len = *{_DECIMAL})?"
)
_CLOCK = re.compile(r"(?:(\d{4})-)?(\d\d-\d\d)[T ](\d\d:\d\d:\d\d)")
_SINCE_START = re.compile(r"(?<![\d.])(\d{1,9})\.(\d\d\.\d{3})\.\d{3} ")  # llama.cpp's
_LENGTH_ROUNDING = 0.00501  # vLLM logs the acceptance length to two decimals
_LEAP_YEAR = 2000  # vLLM leaves out the year, so take one that has every day


class _LoggedStep(NamedTuple):
    accepted: int
    drafted: int


def from_vllm(lines: Iterable[str]) -> CounterFile | None:
    """A reading for each of vLLM's lines of metrics; None if there are none."""
    readings = []
    estimated = 0
    for line in lines:
        match = _VLLM.search(line)
        if not match:
            continue
        length = float(match[1])
        accepted = int(match[2])
        drafted = int(match[3])
        rates = [float(rate) for rate in match[4].rstrip(", ").split(", ")]
        steps = drafted / len(rates)  # if every step drafted a whole block
        if not steps:
            continue
        if not steps.is_integer() or abs(1 + accepted / steps - length) > _LENGTH_ROUNDING:
            estimated += 1
            if any(rates):
                steps = accepted / sum(rates)
            steps = max(1, round(steps))
        survived = [rate * steps for rate in rates]
        readings.append(
            Reading(
                steps=steps, accepted=accepted, drafted=drafted, survived=survived, time=_time(line)
            )
        )
    notes = []
    if estimated:
        notes.append(
            f"vLLM logs no count of steps. In {estimated:,} lines it is estimated from rounded "
            "rates."
        )
    return _counter_file(VLLM, "interval", readings, notes)


def from_sglang(lines: Iterable[str]) -> CounterFile | None:
    """A reading for each of SGLang's lines on a decoded batch; None if there are none."""
    readings = []
    for line in lines:
        match = _SGLANG.search(line)
        if not match:
            continue
        weight = max(1, int(match[1]))  # the running requests
        length = float(match[2])
        rate = float(match[3])
        accepted = (length - 1) * weight
        readings.append(Reading(steps=weight, accepted=accepted, rate=rate, time=_time(line)))
    note = (
        "SGLang logs rounded ratios, and no counts. These are their means, with each line weighted "
        "by its running requests."
    )
    return _counter_file(SGLANG, "interval", readings, [note], counted=False)


def from_llama_cpp(lines: Iterable[str]) -> CounterFile | None:
    """A reading for each request in llama.cpp's log that drafted; None if there are none."""
    readings = [reading for reading in _llama_readings(lines) if reading.drafted]
    notes = []
    if not any(reading.survived for reading in readings):
        notes.append(
            "For acceptance by slot, start the server with LLAMA_TRACE=1, or open its /metrics."
        )
    return _counter_file(LLAMA_CPP, "request", readings, notes)


def _llama_readings(lines: Iterable[str]) -> list[Reading]:
    """A reading for each finished request, and then for each unfinished one that has steps.

    Steps are logged only with LLAMA_TRACE=1. After "restore checkpoint", llama.cpp verifies the
    accepted drafts once more and logs that as a step, which is not counted here.
    """
    readings = []
    steps_by_task: dict[str, list[_LoggedStep]] = defaultdict(list)
    tokens_by_task: dict[str, int] = {}
    tasks_verifying_again: set[str] = set()
    task = ""  # a line that names no task belongs to the last one named
    last_step_time = None
    for line in lines:
        if match := _TASK.search(line):
            task = match[1]
        if match := _LLAMA_STEP.search(line):
            if task not in tasks_verifying_again:
                steps_by_task[task].append(_LoggedStep(int(match[1]), int(match[2])))
            if "restore checkpoint" in line:
                tasks_verifying_again.add(task)
            else:
                tasks_verifying_again.discard(task)
            last_step_time = _time(line)
        elif match := _LLAMA_TOKENS.search(line):
            tokens_by_task[task] = int(match[1])
        elif match := _LLAMA_REQUEST.search(line):
            steps = steps_by_task.pop(task, [])
            tokens = tokens_by_task.pop(task, 0)
            readings.append(_reading_of_request(match, steps, tokens))
    for steps in steps_by_task.values():
        readings.append(_reading_of_steps(steps, last_step_time))
    return readings


def _reading_of_request(summary: re.Match[str], steps: list[_LoggedStep], tokens: int) -> Reading:
    """A request's reading: from its logged steps if they add up to its summary, else estimated."""
    accepted = int(summary[1])
    drafted = int(summary[2])
    time = _time(summary.string)
    if steps and sum(step.accepted for step in steps) == accepted:
        return _reading_of_steps(steps, time).model_copy(update={"drafted": drafted})
    mean_length = float(summary[3] or 1)  # not every summary has it
    step_count = round(accepted / (mean_length - 1)) if mean_length > 1 else tokens - 1 - accepted
    return Reading(steps=max(1, step_count), accepted=accepted, drafted=drafted, time=time)


def _reading_of_steps(steps: list[_LoggedStep], time: float | None) -> Reading:
    slots = max(step.drafted for step in steps)
    steps_by_accepted = Counter(step.accepted for step in steps)
    return Reading(
        steps=len(steps),
        accepted=sum(step.accepted for step in steps),
        drafted=sum(step.drafted for step in steps),
        survived=survivors([steps_by_accepted[accepted] for accepted in range(slots + 1)]),
        time=time,
    )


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
    readings: list[Reading],
    notes: list[str],
    counted: bool = True,
) -> CounterFile | None:
    if not readings:
        return None
    return CounterFile(
        engine=engine, form="log", unit=unit, readings=readings, counted=counted, notes=notes
    )
