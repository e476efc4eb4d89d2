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
from tracing.mentions import (
    REPLAY_LOG,
)

MAX_BYTES, COLLECTED = 1 << 30, "log.jsonl"
_COLOUR = re.compile(r"(?:\x1b|\\u001b|#033)\[[\d;]*m")
_WORTH_READING = re.compile(r"SpecDecoding|accept|spec_|eval time|task \d")
_NONE = Advice(
    " Nor does it hold an engine's speculative-decoding counters. "
    "For a log of requests and answers, use ",
    REPLAY_LOG,
    ".",
)


def read_counters(path: str | Path) -> CounterFile:
    if (found := counters_in(Path(path))) is None:
        raise UserError(f"{path} holds traces, not an engine's counters.")
    return found


def split_sources(paths: Sequence[Any]) -> tuple[list[CounterFile], list[Any]]:
    """The files of counters among some sources, and the others."""
    found = [counters_in(path) if isinstance(path, Path) else None for path in paths]
    return list(filter(None, found)), [x for x, own in zip(paths, found, strict=True) if not own]


def counters_in(path: Path) -> CounterFile | None:
    """None for what should be opened as traces."""
    if path.is_dir() and (path / COLLECTED).is_file() and not traces_in(path):
        path = path / COLLECTED
    if not path.is_file() or FORMAT.encode() in disk.first_bytes(path):
        return None
    if found := _parsed(path):
        if not found.readings:
            raise UserError(
                f"{path.name} has {found.engine}'s counters, but they count no drafts yet. "
                "Send the server some requests, and save them again."
            )
        return found.model_copy(update={"name": path.name})
    try:
        load(path)
    except UserError as error:
        raise UserError(error.message + _NONE) from None
    return None


def _parsed(path: Path) -> CounterFile | None:
    text, _ = disk.decode(disk.read_limited(path, MAX_BYTES), path.name, errors="replace")
    if responses := from_responses(_json_rows(text)):
        return responses
    lines = [_COLOUR.sub("", x[:4000]) for x in text.splitlines() if _WORTH_READING.search(x)]
    readers = (logs.from_vllm, logs.from_sglang, logs.from_llama_cpp)
    found = [one for read in readers if (one := read(lines))]
    found += filter(None, [from_metrics(lines)])
    for other in found[1:]:
        found[0].notes.append(
            f"The file also holds {other.engine}'s {other.form}, which is not read."
        )
    return next(iter(found), None)


def _json_rows(text: str) -> Iterator[Any]:
    try:
        whole = from_json(text)
    except ValueError:
        for line in filter(str.strip, text.split("\n")):
            try:
                yield from_json(line[line.index("{") :])
            except ValueError:
                yield {}  # it counts as an entry with no counters
    else:
        yield from whole if isinstance(whole, list) else [whole]
