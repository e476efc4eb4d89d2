"""A dump of `/metrics`, or several in a row."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise

from dflash2.errors import UserError
from tracing.counters.ledger import Ledger
from tracing.counters.readings import (
    ENGINE_OF_PREFIX,
    LLAMA_CPP,
    SGLANG,
    VLLM,
    CounterFile,
    Reading,
)
from tracing.counters.running_totals import STARTED, RunningTotals
from tracing.counters.sglang_log import RateMeaning
from tracing.counters.stated import Group, Rounded, Stated

WORDS = ("spec_", "generation_tokens", "tokens_predicted", "request_success", "token_seconds_count")
_COUNTS = {
    "spec_decode_num_drafts_total": "steps",
    "spec_decode_num_draft_tokens_total": "drafted",
    "spec_decode_num_accepted_tokens_total": "accepted",
    "spec_decode_num_verified_tokens_total": "verified",
    "spec_decode_num_accepted_tokens_per_pos_total": "slot",
    "generation_tokens_total": "generated",
    "tokens_predicted_total": "generated",
    "request_success_total": "requests",  # that have ended
    "time_to_first_token_seconds_count": "first tokens",
}
_STARTED = "spec_decode_num_drafts_created"
# The order in which each engine lists its counts on drafts.
_ORDERS = {
    VLLM: ("steps", "drafted", "accepted", "verified", "slot"),
    LLAMA_CPP: ("drafted", "accepted", "steps", "slot"),
}
_LENGTH_GAUGE = "spec_accept_length"
_RATE_GAUGE = "spec_accept_rate"
_NAMES_READ = "|".join([*_COUNTS, _STARTED, _LENGTH_GAUGE, _RATE_GAUGE])
_SAMPLE = re.compile(
    rf"(vllm|llamacpp|sglang)[:_]({_NAMES_READ})(\{{.*\}})?[ \t|]+(\d+\.?\d*(?:[eE][+-]?\d+)?)\b"
)
_POSITION = re.compile(r'position="(\d{1,3})"')
_LABEL = re.compile(r'\b(\w{1,100})="([^"]*)"')
_WITHIN_A_GROUP = ("position", "finished_reason")  # labels
_LABEL_NAMES = {"model_name": "model", "engine": "rank", "dp_rank": "rank"}
_LONGEST_LABEL = 200
MOST_SERIES = 50_000  # in one dump
_MOST_LABEL_CHARACTERS = 16_000_000  # of all the series in one dump
_GAUGES_NOTE = "SGLang's gauges hold only the last stretch before each dump, and no counts."
_GAUGE_ERROR = 1e-4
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
    return (ENGINE_OF_PREFIX[prefix], name, labels), value


def totals(dump: Dump) -> Counter[str]:
    """A dump's counts, summed over all labels.

    The keys are the values of `_COUNTS`, with each slot's number in place of "slot".
    """
    counts: Counter[str] = Counter()
    for (_, name, labels), value in dump.items():
        slot = _POSITION.search(labels)
        if name in _COUNTS:
            counts[slot[1] if slot else _COUNTS[name]] += round(value)
    return counts


def reading_of(counts: Counter[str]) -> Reading:
    """The reading for what `totals` gives, or for the difference of two such."""
    return Reading(
        steps=counts["steps"],
        accepted=counts["accepted"],
        drafted=counts["drafted"],
        survived=_survived(counts),
    )


def _survived(counts: Mapping[str, float]) -> list[float] | None:
    slots = 1 + max((int(key) for key in counts if key.isdecimal()), default=-1)
    return [float(counts.get(str(slot), 0)) for slot in range(slots)] or None


class MetricsDumps:
    """Makes readings of dumps of `/metrics`. A series that comes again begins the next dump."""

    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._dump: Dump = {}
        self._is_first_dump = True
        self._label_characters = 0
        self._last_line = ""  # that had a sample
        self._counts_have_a_point = False  # as in "60.0"
        self._ledger = Ledger("metrics", "interval")
        self._totals = RunningTotals()
        self._rate_meaning = RateMeaning()
        self._engines: set[str] = set()
        self._notes: dict[str, None] = {}  # in order, and each once

    def feed(self, line: str) -> None:
        sample = _sample(line)
        if not sample:
            return
        series, value = sample
        if series in self._dump:
            self._begin_next_dump(series)
        self._dump[series] = value
        self._counts_have_a_point = "." in self._last_line.rpartition(" ")[2]
        self._last_line = line
        engine, name, labels = series
        if name.startswith("spec_"):
            self._engines.add(engine)
        self._label_characters += len(labels)
        if len(self._dump) > MOST_SERIES or self._label_characters > _MOST_LABEL_CHARACTERS:
            raise UserError(
                f"{self._file_name} has a dump of metrics with over {MOST_SERIES:,} series, or "
                f"over {_MOST_LABEL_CHARACTERS:,} characters of labels. Keep one server's lines."
            )

    def doubt(self, unended_line: str) -> None:
        """Take back the last sample if the file ends within its number."""
        if not unended_line or unended_line != self._last_line:
            return
        series, value = next(reversed(self._dump.items()))
        number = unended_line.rpartition(" ")[2]
        if series[1] not in _COUNTS or re.fullmatch(r"\d+\.\d+e[+-]?\d\d", number):
            return
        lost_its_end = self._counts_have_a_point and not number.endswith(".0")
        key = (series[0], _group(series[2]))
        counts = totals({series: value})
        fell = any(count < self._totals.last(key).get(name, 0) for name, count in counts.items())
        if lost_its_end or (fell and not self._others_fell(key, but=series)):
            del self._dump[series]
            self._notes["The file ends within a number, which is not used."] = None
        elif not number.endswith(".0"):
            self._notes["The file has no final line break, so its last number may be cut."] = None

    def finish(self) -> CounterFile | None:
        if not self._engines:
            return None
        if not any(name.startswith("spec_") for _, name, _ in self._dump):
            self._ledger.distrust_tokens()  # they came before the drafts of their dump, or after
        self._end_dump()
        notes = [_GAUGES_NOTE] if self._engines == {SGLANG} else self._totals.notes()
        file = self._ledger.finish([*notes, *self._notes])
        if file is None:
            engine = " and ".join(sorted(self._engines))
            return CounterFile(engine=engine, form="metrics", unit="interval", readings=[])
        file.engine = file.engine or " and ".join(sorted(self._engines))
        self._rate_meaning.mark(file)
        return file

    def _others_fell(self, key: tuple[str, Group], but: Series) -> bool:
        """Whether other counts of a group have fallen too, as they do in a restart."""
        others = _by_group(self._dump)[key]
        del others[but]
        before = self._totals.last(key)
        return any(count < before.get(name, 0) for name, count in totals(others).items())

    def _begin_next_dump(self, repeated: Series) -> None:
        if self._is_first_dump and (second_dump := _after_headless_dump(self._dump)):
            self._dump = second_dump
            self._notes["The first dump lacks its start, and is not used."] = None
        self._is_first_dump = False
        if repeated in self._dump:
            self._end_dump()

    def _end_dump(self) -> None:
        parts = []
        for (engine, group), samples in _by_group(self._dump).items():
            if engine == SGLANG:
                part = self._gauges(group, samples)
            else:
                part = self._rise(engine, group, samples)
            if part:
                parts.append(part)
        self._ledger.add_together(parts)
        self._dump = {}
        self._label_characters = 0

    def _rise(self, engine: str, group: Group, samples: Dump) -> Stated | None:
        """What a group has counted since the dump before; None if that is not known."""
        counts: dict[str, float] = dict(totals(samples))
        needed = {"steps", "drafted", "accepted"}
        had = needed & self._totals.last((engine, group)).keys()
        if not (had or needed & counts.keys()):
            return None
        if not had | {"drafted", "accepted"} <= counts.keys():
            self._ledger.leave_out("its dump is cut short")
            return None
        for (_, name, _), value in samples.items():
            if name == _STARTED:
                counts[STARTED] = value
        rise = self._totals.rise((engine, group), counts)
        tokens = None
        if "generated" in rise:
            tokens = max(0, rise["generated"] - _first_tokens(rise))
        return Stated(
            engine,
            group,
            steps=rise.get("steps"),
            drafted=rise["drafted"],
            verified=rise.get("verified"),
            accepted=rise["accepted"],
            tokens=tokens,
            tokens_are_exact=_accounts_for_first_tokens(rise),
            survived=_survived(rise),
        )

    def _gauges(self, group: Group, samples: Dump) -> Stated | None:
        """SGLang's ratios for a group; None if it has decoded nothing yet."""
        gauges = {name: Rounded(value, _GAUGE_ERROR) for (_, name, _), value in samples.items()}
        length = gauges.get(_LENGTH_GAUGE)
        if length is None or not length.value:
            return None
        rate = gauges.get(_RATE_GAUGE)
        self._rate_meaning.add(length, rate)
        return Stated(SGLANG, group, length=length, rate=rate, every_step_drafts=True)


def _first_tokens(rise: Mapping[str, float]) -> float:
    """The generated tokens that are known to come from a prefill."""
    return rise.get("first tokens", rise.get("requests", 0))


def _accounts_for_first_tokens(rise: Mapping[str, float]) -> bool:
    """Whether some counts tell the tokens that steps emitted.

    That needs the requests, and no request can end with more than a block of drafts to spare.
    """
    if "steps" not in rise or "generated" not in rise:
        return False
    if "first tokens" not in rise and not rise.get("requests"):
        return False
    surplus = rise["steps"] + rise["accepted"] + _first_tokens(rise) - rise["generated"]
    block = math.ceil(rise["drafted"] / rise["steps"]) if rise["steps"] else 0
    return surplus <= min(rise["accepted"], rise.get("requests", 0) * block)


def _group(labels: str) -> Group:
    return tuple(
        f"{_LABEL_NAMES.get(name, name)} {value[:_LONGEST_LABEL]}"
        for name, value in sorted(_LABEL.findall(labels))
        if name not in _WITHIN_A_GROUP
    )


def _by_group(dump: Dump) -> dict[tuple[str, Group], Dump]:
    """A dump's samples by their engine, and their server, model and rank."""
    groups: dict[tuple[str, Group], Dump] = defaultdict(dict)
    for series, value in dump.items():
        engine, _, labels = series
        groups[engine, _group(labels)][series] = value
    return groups


def _after_headless_dump(samples: Dump) -> Dump | None:
    """The second dump's part of some samples that begin within the first; None if they do not.

    Such samples are in the engine's order, but for one place where that order begins again.
    """
    places = [
        (index, _ORDERS[engine].index(_COUNTS[name]))
        for index, (engine, name, _) in enumerate(samples)
        if _COUNTS.get(name) in _ORDERS.get(engine, ())
    ]
    falls = [index for (_, before), (index, place) in pairwise(places) if place < before]
    if len(falls) != 1 or places[-1][1] > places[0][1]:
        return None
    return dict(list(samples.items())[falls[0] :])
