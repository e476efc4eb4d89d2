"""A dump of `/metrics`, or several in a row."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from dflash2.errors import UserError, listed
from tracing.counters.pooling import Tally
from tracing.counters.readings import LLAMA_CPP, SGLANG, VLLM, CounterFile, Reading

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
_NAMES_READ = "|".join([*_COUNTS, _LENGTH_GAUGE, _RATE_GAUGE])
_SAMPLE = re.compile(
    rf"(vllm|llamacpp|sglang)[:_]({_NAMES_READ})(\{{.*\}})?[ \t]+(\d+\.?\d*(?:[eE][+-]?\d+)?)\b"
)
_POSITION = re.compile(r'position="(\d{1,3})"')
_MODEL = re.compile(r'model_name="([^"]*)"')
MOST_SERIES = 50_000  # in one dump
_MOST_LABEL_CHARACTERS = 16_000_000  # of all the series in one dump
_MOST_MODELS_NAMED = 100
Series = tuple[str, str, str]  # engine, name and labels
Dump = dict[Series, float]


def first_dump(lines: Iterable[str]) -> Dump:
    """The first value of each series in some lines."""
    dump: Dump = {}
    for series, value in filter(None, map(_sample, lines)):
        dump.setdefault(series, value)
    return dump


def _sample(line: str) -> tuple[Series, float] | None:
    """A line's series and value; None unless it is a sample of a metric that is read."""
    match = _SAMPLE.search(line)
    if not match:
        return None
    prefix, name, labels, number = match.groups(default="")
    value = float(number)
    if not math.isfinite(value):
        return None
    return (_ENGINES[prefix], name, labels), value


def totals(dump: Dump) -> Counter[str]:
    """A dump's counts, summed over all labels.

    The keys are steps, drafted, accepted, generated, and each slot's number.
    """
    counts: Counter[str] = Counter()
    for (_, name, labels), value in dump.items():
        slot = _POSITION.search(labels)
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


class MetricsDumps:
    """Makes readings of dumps of `/metrics`. A series that comes again begins the next dump."""

    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._dump: Dump = {}
        self._label_characters = 0
        self._counts_before: Counter[str] = Counter()
        self._changes = Tally()
        self._gauges = Tally()
        self._engines: set[str] = set()
        self._models: set[str] = set()

    def feed(self, line: str) -> None:
        sample = _sample(line) if "spec_" in line else None
        if not sample:
            return
        series, value = sample
        if series in self._dump:
            self._end_dump()
        self._dump[series] = value
        engine, name, labels = series
        if name.startswith("spec_"):
            self._engines.add(engine)
            if len(self._models) <= _MOST_MODELS_NAMED:
                self._models.update(_MODEL.findall(labels))
        self._label_characters += len(labels)
        if len(self._dump) > MOST_SERIES or self._label_characters > _MOST_LABEL_CHARACTERS:
            raise UserError(
                f"{self._file_name} has a dump of metrics with over {MOST_SERIES:,} series, or "
                f"over {_MOST_LABEL_CHARACTERS:,} characters of labels. Keep one server's lines."
            )

    def finish(self) -> CounterFile | None:
        self._end_dump()
        if not self._engines:
            return None
        engine = " and ".join(sorted(self._engines))
        notes = []
        if len(self._models) > _MOST_MODELS_NAMED:
            notes.append(f"These figures pool over {_MOST_MODELS_NAMED} models.")
        elif len(self._models) > 1:
            notes.append(f"These figures pool several models: {listed(self._models)}.")
        if engine == SGLANG:
            tally = self._gauges
            notes.append(
                "SGLang's gauges hold only the last stretch before each dump, and no counts."
            )
        else:
            tally = self._changes
            notes.append("The counts run from the server's start.")
        return CounterFile(
            engine=engine,
            form="metrics",
            unit="interval",
            readings=tally.readings(),
            counted=engine != SGLANG,
            notes=notes,
        )

    def _end_dump(self) -> None:
        for reading in _gauges(self._dump):
            self._gauges.add(reading)
        self._add_change(totals(self._dump))
        self._dump = {}
        self._label_characters = 0

    def _add_change(self, counts: Counter[str]) -> None:
        """Add a reading for what a dump has counted since the one before it.

        Counts only rise, so a fall is a restart. A dump that was cut short, as the last may be, is
        left out.
        """
        if not {"steps", "drafted", "accepted"} <= counts.keys():
            return
        change = counts.copy()
        if counts["steps"] >= self._counts_before["steps"]:
            change.subtract(self._counts_before)
        if change["steps"] > 0:
            self._changes.add(reading_of(change))
        self._counts_before = counts


def _gauges(dump: Dump) -> list[Reading]:
    """A reading for each of SGLang's gauges of the acceptance length, all with one weight."""
    readings = []
    for (engine, name, labels), value in dump.items():
        if name == _LENGTH_GAUGE and value >= 1:
            rate = dump.get((engine, _RATE_GAUGE, labels))
            readings.append(Reading(steps=1, accepted=value - 1, rate=rate))
    return readings
