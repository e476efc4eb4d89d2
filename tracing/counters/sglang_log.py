"""SGLang's log, whose lines on a decoded batch hold two rounded ratios and no counts."""

import math
import re

from dflash2.english import counted
from tracing.counters.ledger import Ledger
from tracing.counters.logs import COUNT, DECIMAL, count_in, ratio_in, source_of, time_of
from tracing.counters.readings import SGLANG, CounterFile
from tracing.counters.stated import Rounded, Stated
from tracing.format.trace import MAX_SLOTS

WORDS = ("accept len",)
_LINE = re.compile(r"Decode batch|#running-req|accept len: [\d.]+, (?:accept rate|cuda|gen)")
_LENGTH = re.compile(rf"(?<!block )accept len: {DECIMAL}")
_RATE = re.compile(r"accept rate: (\d\.\d\d+)")
_RUNNING = re.compile(rf"#running-req: {COUNT}")
_RANK = re.compile(r"\bDP(\d{1,4})\b")
_NO_COUNTS = (
    "SGLang logs rounded ratios, and no counts. These are their means, with each line weighted by "
    "its running requests."
)
_NO_WEIGHT = "In {readings}, the running requests are not given, and count as one."


class RateMeaning:
    """Tells whether SGLang's accept rate counts the bonus token, which older versions do.

    With k drafts a step the rate is (length - 1) / k, or in those versions length / (k + 1). A
    meaning stays possible while some whole k fits every pair of figures.
    """

    def __init__(self) -> None:
        self._has_rates = False
        self._slots_if_drafts = range(1, MAX_SLOTS + 1)
        self._slots_if_bonus = range(1, MAX_SLOTS + 1)

    def add(self, length: Rounded | None, rate: Rounded | None) -> None:
        if length is None or rate is None or length.value < 1 or rate.value > 1:
            return
        self._has_rates = True
        accepted = Rounded(length.value - 1, length.error)
        self._slots_if_drafts = _fitting(self._slots_if_drafts, accepted, rate, beside=0)
        self._slots_if_bonus = _fitting(self._slots_if_bonus, length, rate, beside=1)

    def mark(self, file: CounterFile) -> None:
        """Say in some counters what their rates count."""
        if not self._has_rates or (self._slots_if_drafts and not self._slots_if_bonus):
            return
        if len(self._slots_if_bonus) == 1 and not self._slots_if_drafts:
            file.rate_counts = "bonus too"
            file.slots = self._slots_if_bonus[0]
            file.notes.append(
                "This SGLang counts the bonus token in its own accept rate. The acceptance rate "
                f"is worked out without it, for {counted(file.slots, 'draft')} a step, which fits "
                "the file."
            )
        else:
            file.rate_counts = "unknown"
            file.notes.append(
                "The rate is SGLang's own. Older versions count the bonus token in it, and the "
                "file does not settle whether this one does."
            )


def _fitting(slots: range, tokens: Rounded, rate: Rounded, beside: int) -> range:
    """The numbers of slots for which `rate` can be `tokens / (slots + beside)`."""
    fewest = math.ceil((tokens.value - tokens.error) / (rate.value + rate.error)) - beside
    most = MAX_SLOTS
    if rate.value > rate.error:
        most = math.floor((tokens.value + tokens.error) / (rate.value - rate.error)) - beside
    return range(max(slots.start, fewest), min(slots.stop, most + 1))


class SglangLog:
    """Makes a reading of each of SGLang's lines on a decoded batch."""

    def __init__(self) -> None:
        self._ledger = Ledger("log", "interval")
        self._rate_meaning = RateMeaning()

    def feed(self, line: str) -> None:
        if "accept len: " not in line or not _LINE.search(line):
            return
        stated = Stated(
            SGLANG,
            source_of(line),
            time_of(line),
            length=ratio_in(_LENGTH, line),
            rate=ratio_in(_RATE, line),
            every_step_drafts=True,
        )
        rank = count_in(_RANK, line)
        if rank is not None:
            stated.group += (f"rank {rank}",)
        running = count_in(_RUNNING, line)
        if running is None:
            stated.remarks.append(_NO_WEIGHT)
        elif running:  # a line may come just after the last request has ended
            stated.weight = running
        self._rate_meaning.add(stated.length, stated.rate)
        self._ledger.add(stated)

    def finish(self) -> CounterFile | None:
        file = self._ledger.finish([_NO_COUNTS])
        if file:
            self._rate_meaning.mark(file)
        return file
