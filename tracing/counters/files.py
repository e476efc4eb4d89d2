"""Telling a file of counters from a trace, and reading it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dflash2.advice import Advice
from dflash2.errors import UserError
from tracing.counters.readings import CounterFile
from tracing.counters.scan import LONGEST_ENTRY, scan
from tracing.counters.speeds import Speeds
from tracing.format import disk
from tracing.format.files import load, traces_in
from tracing.format.trace import FORMAT
from tracing.mentions import COMPARE, REPLAY_LOG

COLLECTED = "log.jsonl"  # the requests and responses that were collected from a server
_TRACE_MARK = re.compile(rf'"format"\s*:\s*"{FORMAT}"')
_MARK_LENGTH = 200  # at most, with the spaces in it
_SMALL_BYTES = 1 << 20  # a file of this size is cheap to load, which says best why it is no trace
_OFFER_REPLAY = Advice(" For a log of requests and answers, use ", REPLAY_LOG, ".")
_NO_COUNTERS = " Nor does it hold an engine's speculative-decoding counters." + _OFFER_REPLAY


def read_counters(path: str | Path) -> CounterFile:
    """The counters in an engine's log, in a dump of its `/metrics`, or in its responses."""
    counter_file = counters_in(Path(path))
    if counter_file is None:
        raise UserError(f"{path} holds traces, not an engine's counters.")
    if not counter_file.readings:
        raise UserError(no_drafts_in(counter_file))
    return counter_file


def read_speeds(path: str | Path) -> Speeds:
    """The speeds in an engine's log, its `/metrics`, its responses or its benchmark."""
    counter_file = counters_in(Path(path))
    if counter_file is None or counter_file.speeds is None:
        raise UserError(f"{path} holds no speeds of a server.")
    return counter_file.speeds


def no_drafts_in(file: CounterFile) -> Advice:
    """What to say of a file that has only speeds."""
    if file.speeds and file.speeds.shows_drafter:
        server = "although its server has a drafter"
        other = "none"
    else:
        server = "as from a server with no drafter"
        other = "one"
    return Advice(
        f"{file.name} holds {file.engine}'s speeds and counts no drafts, {server}. "
        "To see whether drafting pays, give it to ",
        COMPARE,
        f" with a file of the same kind from a server that has {other}.",
    )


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
    if not path.is_file() or _TRACE_MARK.search(disk.first_bytes(path).decode("latin-1")):
        return None
    counters, skipped_lines = scan(path)
    if counters is None:
        _refuse_unless_trace(path, skipped_lines)
        return None
    if not counters.readings and not counters.speeds:
        raise UserError(
            f"{path.name} has {counters.engine}'s counters, but they count no drafts yet. "
            "Send the server some requests, and save them again."
        )
    return counters.model_copy(update={"name": path.name})


def _refuse_unless_trace(path: Path, skipped_lines: int) -> None:
    """Refuse a file in which no counters were found, unless it loads as a trace."""
    small = len(disk.first_bytes(path, _SMALL_BYTES)) < _SMALL_BYTES
    if small or _may_be_trace(path):
        try:
            load(path)
        except UserError as error:
            raise UserError(error.message + _NO_COUNTERS) from None
    elif skipped_lines:
        raise UserError(
            f"{path.name} is not a trace, and has a line of over {LONGEST_ENTRY:,} characters, "
            "which is too long to search for an engine's counters. Its other lines, if any, have "
            "none." + _OFFER_REPLAY
        )
    else:
        raise UserError(f"{path.name} is not a trace." + _NO_COUNTERS)


def _may_be_trace(path: Path) -> bool:
    """Whether a file begins as a JSON object, and has a trace's mark anywhere."""
    text = ""
    for piece in disk.text_pieces(path):
        if not text:
            piece = piece.lstrip()
            if piece and not piece.startswith("{"):
                return False
        text = text[-_MARK_LENGTH:] + piece
        if _TRACE_MARK.search(text):
            return True
    return False
