"""Telling a file of counters from a trace, and reading it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from dflash2.advice import Advice
from dflash2.errors import UserError
from tracing.counters import logs
from tracing.counters.metrics import from_metrics
from tracing.counters.readings import CounterFile
from tracing.counters.responses import from_responses
from tracing.format import disk
from tracing.format.files import load, traces_in
from tracing.format.trace import FORMAT
from tracing.mentions import REPLAY_LOG

MAX_BYTES = 1 << 30
COLLECTED = "log.jsonl"  # the requests and responses that were collected from a server
_MOST_LINE_LENGTH = 4000  # the rest of a longer line is not searched
_COLOUR = re.compile(r"(?:\x1b|\\u001b|#033)\[[\d;]*m")
_WORTH_READING = re.compile(r"SpecDecoding|accept|spec_|eval time|task \d")
_NO_COUNTERS = Advice(
    " Nor does it hold an engine's speculative-decoding counters. "
    "For a log of requests and answers, use ",
    REPLAY_LOG,
    ".",
)


def read_counters(path: str | Path) -> CounterFile:
    """The counters in an engine's log, in a dump of its `/metrics`, or in its responses."""
    counter_file = counters_in(Path(path))
    if counter_file is None:
        raise UserError(f"{path} holds traces, not an engine's counters.")
    return counter_file


def split_sources(paths: Sequence[Any]) -> tuple[list[CounterFile], list[Any]]:
    """The files of counters among some sources, and the other sources."""
    counter_files = []
    other_sources = []
    for source in paths:
        counter_file = counters_in(source) if isinstance(source, Path) else None
        if counter_file:
            counter_files.append(counter_file)
        else:
            other_sources.append(source)
    return counter_files, other_sources


def counters_in(path: Path) -> CounterFile | None:
    """The counters in a file or a collected folder; None if it should be opened as traces.

    A file that holds neither counters nor a trace is refused.
    """
    if path.is_dir() and (path / COLLECTED).is_file() and not traces_in(path):
        path = path / COLLECTED
    if not path.is_file() or FORMAT.encode() in disk.first_bytes(path):
        return None
    if counter_file := _parsed(path):
        if not counter_file.readings:
            raise UserError(
                f"{path.name} has {counter_file.engine}'s counters, but they count no drafts yet. "
                "Send the server some requests, and save them again."
            )
        return counter_file.model_copy(update={"name": path.name})
    try:
        load(path)
    except UserError as error:
        raise UserError(error.message + _NO_COUNTERS) from None
    return None


def _parsed(path: Path) -> CounterFile | None:
    """The first kind of counters that a file holds, with a note for each other kind in it."""
    text, _ = disk.decode(disk.read_limited(path, MAX_BYTES), path.name, errors="replace")
    if responses := from_responses(_json_rows(text)):
        return responses
    lines = [
        _COLOUR.sub("", line[:_MOST_LINE_LENGTH])
        for line in text.splitlines()
        if _WORTH_READING.search(line)
    ]
    kinds = []
    for read in (logs.from_vllm, logs.from_sglang, logs.from_llama_cpp, from_metrics):
        if counter_file := read(lines):
            kinds.append(counter_file)
    if not kinds:
        return None
    first, *unread = kinds
    for kind in unread:
        first.notes.append(f"The file also holds {kind.engine}'s {kind.form}, which is not read.")
    return first


def _json_rows(text: str) -> Iterator[Any]:
    """The entries of a JSON document, or else the object on each line, after any prefix."""
    try:
        whole = from_json(text)
    except ValueError:
        for line in filter(str.strip, text.split("\n")):
            try:
                yield from_json(line[line.index("{") :])
            except ValueError:
                yield {}  # it counts as an entry with no counters
    else:
        if isinstance(whole, list):
            yield from whole
        else:
            yield whole
