"""Reading the counters in a file, if it has any."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dflash2.advice import Advice
from dflash2.errors import UserError
from tracing.counters.readings import CounterFile
from tracing.counters.scan import LONGEST_ENTRY, scan
from tracing.counters.speeds import Speeds
from tracing.format import disk
from tracing.format.files import declared_at_start, declared_format, traces_in
from tracing.mentions import COMPARE

COLLECTED = "log.jsonl"  # the requests and responses that were collected from a server


def read_counters(path: str | Path) -> CounterFile:
    """The counters in an engine's log, in a dump of its `/metrics`, or in its responses."""
    counter_file = counters_in(Path(path))
    if counter_file is None and not Path(path).exists():
        raise UserError(f"There is no file {path}.")
    if counter_file is None:
        raise UserError(f"{path} holds no engine's counters of speculative decoding.")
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
    """The counters in a file or a collected folder; None if it has none."""
    if path.is_dir() and (path / COLLECTED).is_file() and not traces_in(path):
        path = path / COLLECTED
    if not path.is_file() or declared_at_start(path):
        return None
    try:
        counters, skipped_lines = scan(path)
    except disk.NotText:
        return None
    if counters is None and skipped_lines and not declared_format(path):
        raise UserError(
            f"{path.name} is not a trace, and has a line of over {LONGEST_ENTRY:,} characters, "
            "which is too long to search for an engine's counters. Its other lines, if any, have "
            "none."
        )
    if counters is None:
        return None
    if not counters.readings and not counters.speeds:
        raise UserError(
            f"{path.name} has {counters.engine}'s counters, but they count no drafts yet. "
            "Send the server some requests, and save them again."
        )
    return counters.model_copy(update={"name": path.name})
