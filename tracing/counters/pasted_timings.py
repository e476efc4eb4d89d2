"""Responses' `timings` that are no whole JSON: pieces of a response, or several from `jq`."""

import re

from tracing.counters.readings import CounterFile
from tracing.counters.responses import Responses

WORDS = ("predicted_n", "draft_n", "draft_rounds")
_KEY = r"""["'](predicted_n|draft_rounds|draft_n|draft_n_accepted)["']: ?(\d{1,9})"""
_FIELD = re.compile(rf"{_KEY}\s*[,}}]")
_LAST_FIELD = re.compile(rf"^\s*{_KEY}\s*$")  # of an indented object; elsewhere it may be cut
_NOTE = "The file is not valid JSON, so each set of timings in it is taken as one request."


class PastedTimings:
    """Makes a reading of each set of timings. A key that comes again begins the next."""

    def __init__(self) -> None:
        self._responses = Responses()
        self._timings: dict[str, int] = {}

    def feed(self, line: str) -> None:
        for key, count in _FIELD.findall(line) or _LAST_FIELD.findall(line):
            if key in self._timings:
                self._end_request()
            self._timings[key] = int(count)
        if "}" in line:
            self._end_request()

    def finish(self) -> CounterFile | None:
        self._end_request()
        file = self._responses.finish()
        if file:
            file.notes.append(_NOTE)
        return file

    def _end_request(self) -> None:
        if self._timings:
            self._responses.add(self._timings)
        self._timings = {}
