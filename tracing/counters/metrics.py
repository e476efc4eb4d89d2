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
_GAUGES = ("spec_accept_length", "spec_accept_rate")
Dump = dict[tuple[str, str, str], float]  # by engine, name and labels


def dumps_in(lines: Iterable[str]) -> list[Dump]:
    """A sample that comes again begins the next dump."""
    dumps: list[Dump] = [{}]
    for found in filter(None, map(_SAMPLE.search, lines)):
        if (found[2] in _COUNTS or found[2] in _GAUGES) and math.isfinite(value := float(found[4])):
            key = (_ENGINES[found[1]], found[2], found[3] or "")
            dumps += [{}] * (key in dumps[-1])
            dumps[-1][key] = value
    return dumps


def totals(dump: Dump) -> Counter[str]:
    """Over all labels: steps, drafted, accepted, generated, and each slot under its number."""
    found: Counter[str] = Counter()
    for (_, name, labels), value in dump.items():
        slot = re.search(r'position="(\d{1,3})"', labels)
        if name in _COUNTS:
            found[slot[1] if slot else _COUNTS[name]] += round(value)
    return found


def reading_of(counts: Counter[str]) -> Reading:
    slots = 1 + max((int(key) for key in counts if key.isdecimal()), default=-1)
    survived = [float(counts[str(slot)]) for slot in range(slots)]
    own = {key: counts[key] for key in ("steps", "accepted", "drafted")}
    return Reading(**own, survived=survived or None)


def from_metrics(lines: Iterable[str]) -> CounterFile | None:
    dumps = dumps_in(lines)
    keys = [key for dump in dumps for key in dump if key[1].startswith("spec_")]
    if not keys:
        return None
    engine, notes = " and ".join(sorted({key[0] for key in keys})), []
    models = {name for key in keys for name in re.findall(r'model_name="([^"]*)"', key[2])}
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
    """Counts only rise, so a fall is a restart. The last dump may be cut short."""
    readings, before = [], Counter[str]()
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
    return [
        Reading(steps=1, accepted=length - 1, rate=dump.get((engine, _GAUGES[1], labels)))
        for (engine, name, labels), length in dump.items()
        if name == _GAUGES[0] and length >= 1
    ]
