"""The lines that each engine logs. They are searched for, so any prefix may stand before them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime

from tracing.counters.readings import LLAMA_CPP, SGLANG, VLLM, CounterFile, Reading, survivors

_N, _X = r"(\d{1,15})", r"(\d{1,6}\.\d+)"
_VLLM = re.compile(
    rf"SpecDecoding metrics:.*?Mean acceptance length: {_X},.*?Accepted: {_N} tokens, "
    rf"Drafted: {_N} tokens,.*?Per-position acceptance rate: ((?:\d\.\d+(?:, )?)+)"
)
_SGLANG = re.compile(rf"Decode batch.*?#running-req: {_N}.*?accept len: {_X}, accept rate: {_X}")
_TASK = re.compile(r"task (\d+) \|")
_LLAMA_STEP = re.compile(r"accepted +(\d{1,3})/ *(\d{1,3}) draft tokens(?!,)")  # not the debug copy
_LLAMA_TOKENS = re.compile(rf"(?<!prompt) eval time =.*?/ *{_N} tokens")
_LLAMA_REQUEST = re.compile(
    rf"draft acceptance(?: rate)? = .*?\( *{_N} accepted / *{_N} generated\)(?:, mean len = *{_X})?"
)
_CLOCK = re.compile(r"(?:(\d{4})-)?(\d\d-\d\d)[T ](\d\d:\d\d:\d\d)")
_SINCE_START = re.compile(r"(?<![\d.])(\d{1,9})\.(\d\d\.\d{3})\.\d{3} ")  # llama.cpp's


def from_vllm(lines: Iterable[str]) -> CounterFile | None:
    readings, estimated = [], 0
    for found in filter(None, map(_VLLM.search, lines)):
        length, accepted, drafted = float(found[1]), int(found[2]), int(found[3])
        rates = [float(rate) for rate in found[4].rstrip(", ").split(", ")]
        steps = drafted / len(rates)  # if every step drafted a whole block
        if not steps:
            continue
        if steps % 1 or abs(1 + accepted / steps - length) > 0.00501:
            estimated += 1
            steps = max(1, round(accepted / sum(rates) if any(rates) else steps))
        survived = [rate * steps for rate in rates]
        counts = {"steps": steps, "accepted": accepted, "drafted": drafted}
        readings.append(Reading(**counts, survived=survived, time=_time(found.string)))
    note = (
        f"vLLM logs no count of steps. In {estimated:,} lines it is estimated from rounded rates."
    )
    return _file(VLLM, "interval", readings, [note] * bool(estimated))


def from_sglang(lines: Iterable[str]) -> CounterFile | None:
    readings = []
    for found in filter(None, map(_SGLANG.search, lines)):
        weight, length, rate = max(1, int(found[1])), float(found[2]), float(found[3])
        accepted = (length - 1) * weight
        readings.append(
            Reading(steps=weight, accepted=accepted, rate=rate, time=_time(found.string))
        )
    note = (
        "SGLang logs rounded ratios, and no counts. These are their means, with each line weighted "
        "by its running requests."
    )
    return _file(SGLANG, "interval", readings, [note], counted=False)


def from_llama_cpp(lines: Iterable[str]) -> CounterFile | None:
    """With LLAMA_TRACE=1 it logs each step too. After "restore checkpoint" it verifies the accepted
    drafts once more, and logs that as a step."""
    steps: dict[str, list[tuple[int, int]]] = defaultdict(list)
    readings, tokens, again, task, time = [], dict[str, int](), set[str](), "", None
    for line in lines:
        task = named[1] if (named := _TASK.search(line)) else task
        if found := _LLAMA_STEP.search(line):
            if task not in again:
                steps[task].append((int(found[1]), int(found[2])))
            (again.add if "restore checkpoint" in line else again.discard)(task)
            time = _time(line)
        elif found := _LLAMA_TOKENS.search(line):
            tokens[task] = int(found[1])
        elif found := _LLAMA_REQUEST.search(line):
            readings.append(_llama_request(found, steps.pop(task, []), tokens.pop(task, 0)))
    readings += [_of_steps(unfinished, time) for unfinished in steps.values()]
    readings = [reading for reading in readings if reading.drafted]
    stepwise = any(reading.survived for reading in readings)
    note = "For acceptance by slot, start the server with LLAMA_TRACE=1, or open its /metrics."
    return _file(LLAMA_CPP, "request", readings, [note] * (not stepwise))


def _llama_request(found: re.Match[str], steps: list[tuple[int, int]], tokens: int) -> Reading:
    accepted, drafted, time = int(found[1]), int(found[2]), _time(found.string)
    if steps and sum(own for own, _ in steps) == accepted:
        return _of_steps(steps, time).model_copy(update={"drafted": drafted})
    gain = float(found[3] or 1) - 1
    count = round(accepted / gain) if gain > 0 else tokens - 1 - accepted
    return Reading(steps=max(1, count), accepted=accepted, drafted=drafted, time=time)


def _of_steps(steps: list[tuple[int, int]], time: float | None) -> Reading:
    accepted, drafted = zip(*steps, strict=True)
    counts = Counter(accepted)
    survived = survivors([counts[n] for n in range(max(drafted) + 1)])
    totals = {"accepted": sum(accepted), "drafted": sum(drafted)}
    return Reading(steps=len(steps), **totals, survived=survived, time=time)


def _time(line: str) -> float | None:
    if found := _CLOCK.search(line):
        try:  # vLLM leaves out the year, so take one that has every day
            when = datetime.fromisoformat(f"{found[1] or 2000}-{found[2]}T{found[3]}")
        except ValueError:
            return None
        return when.replace(tzinfo=UTC).timestamp()
    found = _SINCE_START.search(line)
    return found and 60 * int(found[1]) + float(found[2])


def _file(
    engine: str, unit: str, readings: list[Reading], notes: list[str], counted: bool = True
) -> CounterFile | None:
    own = {"engine": engine, "unit": unit, "readings": readings, "notes": notes, "counted": counted}
    return CounterFile.model_validate(own | {"form": "log"}) if readings else None
