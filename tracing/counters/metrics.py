"""A dump of `/metrics`, or several in a row."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from dflash2.errors import listed
from tracing.counters.readings import LLAMA_CPP, SGLANG, VLLM, CounterFile, Reading

_SAMPLE = re.compile(
    r"(vllm|llamacpp|sglang)[:_](\w+)(\{.*\})?[ \t]+(\d+\.?\d*(?:[eE][+-]?\d+)?)\b"
)
_ENGINES = {"vllm": VLLM, "llamacpp": LLAMA_CPP, "sglang": SGLANG}
_COUNTS = {
    "spec_decode_num_drafts_total": "steps",
    "spec_decode_num_draft_tokens_total": "drafted",
    "spec_decode_num_accepted_tokens_total": "accepted",
    "spec_decode_num_accepted_tokens_per_pos_total": "slot",
    "generation_tokens_total": "generated",
    "tokens_predicted_total": "generated",
}
_LENGTH_GAUGE = "spec_accept_length"
_RATE_GAUGE = "spec_accept_rate"
_NAMES_READ = {*_COUNTS, _LENGTH_GAUGE, _RATE_GAUGE}
Dump = dict[tuple[str, str, str], float]  # by engine, name and labels


def dumps_in(lines: Iterable[str]) -> list[Dump]:
    """The dumps in some lines. A sample that comes a second time begins the next dump."""
    dumps: list[Dump] = [{}]
    for line in lines:
        match = _SAMPLE.search(line)
        if not match:
            continue
        prefix, name, labels, number = match.groups(default="")
        value = float(number)
        if name not in _NAMES_READ or not math.isfinite(value):
            continue
        key = (_ENGINES[prefix], name, labels)
        if key in dumps[-1]:
            dumps.append({})
        dumps[-1][key] = value
    return dumps


def totals(dump: Dump) -> Counter[str]:
    """A dump's counts, summed over all labels.

    The keys are steps, drafted, accepted, generated, and each slot's number.
    """
    counts: Counter[str] = Counter()
    for (_, name, labels), value in dump.items():
        slot = re.search(r'position="(\d{1,3})"', labels)
        if name in _COUNTS:
            counts[slot[1] if slot else _COUNTS[name]] += round(value)
    return counts


def reading_of(counts: Counter[str]) -> Reading:
    """The reading for what `totals` gives, or for the difference of two such."""
    slots = 1 + max((int(key) for key in counts if key.isdecimal()), default=-1)
    survived = [float(counts[str(slot)]) for slot in range(slots)]
    return Reading(
        steps=counts["steps"],
        accepted=counts["accepted"],
        drafted=counts["drafted"],
        survived=survived or None,
    )


def from_metrics(lines: Iterable[str]) -> CounterFile | None:
    """The readings in dumps of `/metrics`; None if they say nothing of speculative decoding."""
    dumps = dumps_in(lines)
    engines = set()
    models = set()
    for dump in dumps:
        for engine, name, labels in dump:
            if name.startswith("spec_"):
                engines.add(engine)
                models.update(re.findall(r'model_name="([^"]*)"', labels))
    if not engines:
        return None
    engine = " and ".join(sorted(engines))
    notes = []
    if len(models) > 1:
        notes.append(f"These figures pool several models: {listed(models)}.")
    if engine == SGLANG:
        readings = [reading for dump in dumps for reading in _gauges(dump)]
        notes.append("SGLang's gauges hold only the last stretch before each dump, and no counts.")
    else:
        readings = _changes(dumps)
        notes.append("The counts run from the server's start.")
    return CounterFile(
        engine=engine,
        form="metrics",
        unit="interval",
        readings=readings,
        counted=engine != SGLANG,
        notes=notes,
    )


def _changes(dumps: list[Dump]) -> list[Reading]:
    """A reading for what each dump has counted since the one before it.

    Counts only rise, so a fall is a restart. A dump that was cut short, as the last may be, is
    left out.
    """
    readings = []
    before: Counter[str] = Counter()
    for now in map(totals, dumps):
        if not {"steps", "drafted", "accepted"} <= now.keys():
            continue
        change = now.copy()
        if now["steps"] >= before["steps"]:
            change.subtract(before)
        readings.append(reading_of(change))
        before = now
    return [reading for reading in readings if reading.steps > 0]


def _gauges(dump: Dump) -> list[Reading]:
    """A reading for each of SGLang's gauges of the acceptance length, all with one weight."""
    readings = []
    for (engine, name, labels), value in dump.items():
        if name == _LENGTH_GAUGE and value >= 1:
            rate = dump.get((engine, _RATE_GAUGE, labels))
            readings.append(Reading(steps=1, accepted=value - 1, rate=rate))
    return readings
