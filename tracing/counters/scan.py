"""One pass over a file, which feeds its lines to a reader for each kind of counters."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dflash2.errors import UserError
from tracing.counters import (
    benchmarks,
    json_document,
    llama_log,
    metrics,
    pasted_timings,
    sglang_log,
    vllm_log,
)
from tracing.counters.ledger import LEFT_OUT
from tracing.counters.readings import CounterFile, LineReader
from tracing.counters.responses import COUNTER_KEYS, Responses
from tracing.counters.speed_readers.all_readers import SPEED_KEYS, SpeedReaders
from tracing.counters.speeds import Speeds
from tracing.format import disk

LONGEST_ENTRY = 16_000_000  # characters in a line, or in an entry of a JSON list
_LONGEST_LOG_LINE = 4000  # the rest of a longer line is not searched
_MOST_WITHOUT_COUNTERS = 500_000  # entries of a JSON list, each of which has to be parsed
_COLOUR = re.compile(r"(?:\x1b|\\u001b|#033)\[[\d;]*m")
_LOG_WORDS = (  # one is in each useful line
    *vllm_log.WORDS,
    *sglang_log.WORDS,
    *llama_log.WORDS,
    *metrics.WORDS,
    *benchmarks.WORDS,
    *pasted_timings.WORDS,
)
_SURELY_COUNTERS = re.compile("SpecDecoding metrics:|accept len: |draft acceptance|spec_decode_num")


class Scan(NamedTuple):
    counters: CounterFile | None
    skipped_lines: int  # those longer than `LONGEST_ENTRY`


# By its path and stamp. Wording such a file's refusal would otherwise search all of it again.
_LAST_WITHOUT_COUNTERS: dict[tuple[Path, str | None], Scan] = {}


def scan(path: Path) -> Scan:
    """Read the counters in a file of any size, if it has any."""
    key = (path.resolve(), disk.stamp_of([path]))
    if known := _LAST_WITHOUT_COUNTERS.get(key):
        return known
    changed_at = path.stat().st_ctime_ns
    result = _scan(path)
    counters = result.counters
    stamp = disk.stamp_of([path])
    if counters is None and stamp is not None and path.stat().st_ctime_ns == changed_at:
        _LAST_WITHOUT_COUNTERS.clear()
        _LAST_WITHOUT_COUNTERS[path.resolve(), stamp] = result
    if counters and counters.left_out and not counters.readings:
        reasons = " ".join(note for note in counters.notes if note.startswith(LEFT_OUT))
        raise UserError(f"{path.name} has counters, but none that give a figure. {reasons}")
    return result


def _scan(path: Path) -> Scan:
    disk.check_expansion(path)
    speeds = SpeedReaders()
    document = _responses_in_document(path, speeds)
    if document and document.count:
        return Scan(_with_speeds(document.finish(), speeds.finish()), skipped_lines=0)
    if document is None:
        speeds = SpeedReaders()  # the lines give again whatever entries were read
    responses = Responses()
    logs = _Logs(path.name)
    blocks = _Blocks(disk.text_pieces(path))
    for block in blocks:
        if document is None:
            _feed_responses(responses, block)
            for line in _lines_with(SPEED_KEYS, block):
                speeds.feed_json(line)
        _feed_speeds(speeds, block)
        for line in _lines_with(_LOG_WORDS, block):
            logs.feed(line)
        logs.vllm.count_answers(block)
    counters = responses.finish() or logs.finish(blocks.unended_line)
    counters = _with_speeds(counters, speeds.finish())
    if counters and blocks.skipped_lines:
        counters.notes.append(
            f"Lines of over {LONGEST_ENTRY:,} characters are left out, with any counters in them. "
            f"The file has {blocks.skipped_lines:,}."
        )
    return Scan(counters, blocks.skipped_lines)


def _with_speeds(counters: CounterFile | None, speeds: Speeds | None) -> CounterFile | None:
    """The counters with a file's speeds. A file that has only speeds gets no readings."""
    if speeds is None:
        return counters
    if counters is None:
        return CounterFile(
            engine=speeds.engine, form=speeds.form, unit="interval", readings=[], speeds=speeds
        )
    if counters.readings or speeds.by_load:
        counters.speeds = speeds
    return counters


def _feed_speeds(speeds: SpeedReaders, block: str) -> None:
    for reader in speeds.of_lines:
        for line in _lines_with(reader.words, block):
            reader.feed(_COLOUR.sub("", line[:_LONGEST_LOG_LINE]))


def _responses_in_document(path: Path, speeds: SpeedReaders) -> Responses | None:
    """The responses in a file that is one JSON document; None if it should be read by lines.

    A log shows within its first line or two that it is no such document.
    """
    responses = Responses()
    entries = json_document.entries(disk.text_pieces(path), LONGEST_ENTRY)
    try:
        for count, entry in enumerate(entries, 1):
            responses.add(entry)
            speeds.add(entry)
            if count - responses.count > _MOST_WITHOUT_COUNTERS:
                fault = f"has over {_MOST_WITHOUT_COUNTERS:,} entries without counters"
                break
        else:
            return responses
    except json_document.BrokenList:
        fault = "is cut off or damaged"
    except json_document.NotADocument:
        return None
    except json_document.EntryTooLong:
        fault = f"has an entry of over {LONGEST_ENTRY:,} characters"
    if responses.count:
        raise UserError(
            f"{path.name} is a JSON list of responses that {fault}. Saved with one response a "
            "line, those that can be read are counted."
        )
    return None


def _feed_responses(responses: Responses, block: str) -> None:
    """Feed the lines of a block that may be responses with counters, and count the others."""
    lines = _lines_with(COUNTER_KEYS, block)
    for line in lines:
        responses.feed(line)
    entries = list(filter(str.strip, block.split("\n")))
    responses.left_out += len(entries) - len(lines)


def _lines_with(words: Sequence[str], block: str) -> list[str]:
    """The lines of a block that hold any of some words."""
    present = [word for word in words if word in block]
    if not present:
        return []
    pattern = re.compile("|".join(map(re.escape, present)))
    return list(filter(pattern.search, block.split("\n")))


class _Logs:
    """The readers of the engines' logs and metrics, fed together."""

    def __init__(self, file_name: str) -> None:
        self.vllm = vllm_log.VllmLog()
        self._metrics = metrics.MetricsDumps(file_name)
        self._readers: list[LineReader] = [
            self.vllm,
            sglang_log.SglangLog(),
            llama_log.LlamaCppLog(),
            self._metrics,
            benchmarks.BenchmarkOutput(),
            pasted_timings.PastedTimings(),
        ]
        self._lines_read_in_part = 0

    def feed(self, line: str) -> None:
        if _SURELY_COUNTERS.search(line, _LONGEST_LOG_LINE):
            self._lines_read_in_part += 1
        plain = _COLOUR.sub("", line[:_LONGEST_LOG_LINE])
        for reader in self._readers:
            reader.feed(plain)

    def finish(self, unended_line: str) -> CounterFile | None:
        """The first kind of counters that was found, with a note on what was not read."""
        self._metrics.doubt(unended_line)
        kinds = [kind for reader in self._readers if (kind := reader.finish())]
        if not kinds:
            return None
        first, *unread = sorted(kinds, key=lambda kind: not kind.readings)
        for kind in unread:
            first.notes.append(
                f"The file also holds {kind.engine}'s {kind.form}, which is not read."
            )
        if self._lines_read_in_part:
            first.notes.append(
                f"Counters after a line's first {_LONGEST_LOG_LINE:,} characters are left out. "
                f"Lines that have such counters: {self._lines_read_in_part:,}."
            )
        return first


class _Blocks:
    """A text in blocks of whole lines, without the lines that are too long to hold."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self.skipped_lines = 0
        self.unended_line = ""  # what follows the last line break, once all is read
        self._pieces = pieces
        self._parts: list[str] = []  # of the line that has not ended yet
        self._length = 0

    def __iter__(self) -> Iterator[str]:
        for piece in self._pieces:
            # Progress bars end their lines with a lone return. The blank lines are ignored.
            line_end, newline, rest = piece.replace("\r", "\n").partition("\n")
            self._extend_line(line_end)
            if newline:
                yield self._end_line()
                whole_lines, _, line_start = rest.rpartition("\n")
                yield whole_lines
                self._extend_line(line_start)
        self.unended_line = self._end_line()
        yield self.unended_line

    def _extend_line(self, part: str) -> None:
        self._length += len(part)
        if self._length <= LONGEST_ENTRY:
            self._parts.append(part)

    def _end_line(self) -> str:
        if self._length > LONGEST_ENTRY:
            self.skipped_lines += 1
            self._parts = []
        line = "".join(self._parts)
        self._parts = []
        self._length = 0
        return line
