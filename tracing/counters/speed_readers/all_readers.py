"""The readers of speeds, fed together in the pass that reads the counters."""

from typing import Any

from pydantic_core import from_json

from tracing.counters.speed_readers.bench_speeds import BenchSpeeds
from tracing.counters.speed_readers.dump_speeds import DumpSpeeds
from tracing.counters.speed_readers.interval_logs import SglangSpeeds, VllmSpeeds
from tracing.counters.speed_readers.request_log import LlamaCppSpeeds
from tracing.counters.speed_readers.response_speeds import ResponseSpeeds
from tracing.counters.speeds import Speeds

SPEED_KEYS = (*BenchSpeeds.keys, *ResponseSpeeds.keys)  # one is in each JSON line with a speed


class SpeedReaders:
    def __init__(self) -> None:
        self._bench = BenchSpeeds()
        self._responses = ResponseSpeeds()
        # Each has `words`, one of which is in every line that it needs.
        self.of_lines = (self._bench, VllmSpeeds(), SglangSpeeds(), LlamaCppSpeeds(), DumpSpeeds())

    def feed_json(self, line: str) -> None:
        """Take the object on a line, after any prefix."""
        try:
            entry = from_json(line[line.index("{") :])
        except ValueError:
            return
        self.add(entry)

    def add(self, entry: Any) -> None:
        """Take a JSON value, which may be a response or a benchmark's result."""
        if isinstance(entry, dict):
            self._bench.add(entry)
            self._responses.add(entry)

    def finish(self) -> Speeds | None:
        """The first kind of speeds that was found, with a note on any other."""
        kinds = [kind for reader in (self._responses, *self.of_lines) if (kind := reader.finish())]
        if not kinds:
            return None
        first, *unread = sorted(kinds, key=lambda kind: not kind.by_load)
        for kind in unread:
            if kind.by_load:
                first.notes.append(f"The speeds in {kind.engine}'s {kind.form} are not read.")
        return first
