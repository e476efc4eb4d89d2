"""What a file or a folder holds, as the readers of each kind find it."""

import json
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from enum import Flag, auto
from pathlib import Path

from dflash2.errors import UserError
from tracing.counters import json_document
from tracing.counters.files import COLLECTED, counters_in
from tracing.counters.readings import CounterFile
from tracing.format import disk, results, trace
from tracing.format.files import declared_format, trace_files
from tracing.kinds.server_output import is_mostly_log
from tracing.request.prompt_files import PromptFile, open_prompts, parse_prompts

_START_CHARACTERS = 200_000  # of a large file, these show its kind
_GLANCE_BYTES = 64 << 10


class Kind(Flag):
    """The things that a file can hold. It may hold several, or none that is known."""

    UNKNOWN = 0
    TRACES = auto()
    BENCHMARK = auto()
    MODEL = auto()
    SERVER_OUTPUT = auto()  # a log, metrics or a load test's table, with or without counters
    COUNTERS = auto()
    SPEEDS = auto()  # and no count of drafts
    PROMPTS = auto()
    ANSWERS = auto()  # logged with the prompts; reference answers do not count


_DECLARED = {trace.FORMAT: Kind.TRACES, results.FORMAT: Kind.BENCHMARK}


@dataclass(frozen=True)
class Contents:
    """What was found in a file. A trace or a benchmark is known by its mark, and may be damaged."""

    path: Path  # for a folder of a benchmark or of a collected log, the file in it
    kinds: Kind
    counters: CounterFile | None = None
    prompts: PromptFile | None = None  # of a large file only the first, unless it was read whole
    is_plain_text: bool = False  # which reads as one prompt a line, whatever it is about
    # Why a reader gave up. With no counters and no such problem, the file surely has none.
    counters_problem: str = ""
    prompts_problem: str = ""


def contents_of(path: Path, all_prompts: bool = False) -> Contents:
    """Ask each reader what a file or a folder holds. Each keeps to its own limits.

    All of a file is searched for counters. A large one's prompts are sought only at its start,
    unless `all_prompts` are wanted.
    """
    if path.is_dir():
        return _contents_of_folder(path)
    try:
        if declared := _DECLARED.get(declared_format(path) or ""):
            return Contents(path, declared)
    except UserError as error:
        return Contents(path, Kind.UNKNOWN, counters_problem=error.message)
    contents = _with_counters(Contents(path, Kind.UNKNOWN))
    if _is_server_output(path, has_counters=contents.counters is not None):
        return replace(contents, kinds=contents.kinds | Kind.SERVER_OUTPUT)
    return _with_prompts(contents, all_prompts)


def kinds_at_a_glance(path: Path) -> Kind:
    """What the first lines of a text file hold. It costs little, whoever made the file."""
    start = disk.first_bytes(path, _GLANCE_BYTES)
    if b"\0" in start:
        return Kind.UNKNOWN
    text = start.decode(errors="replace")
    if len(start) == _GLANCE_BYTES:
        text = text.rpartition("\n")[0] or text
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        copy.write_text(text, encoding="utf-8")
        return contents_of(copy).kinds


def may_be_server_output(path: Path) -> bool:
    """Whether `contents_of` could find a server's output in a file. Only its start is read."""
    return _is_server_output(path, has_counters=True)


def _contents_of_folder(folder: Path) -> Contents:
    file_by_format: dict[str | None, Path] = {}
    with suppress(UserError):
        for file in trace_files([folder]):
            file_by_format[declared_format(file)] = file
            if trace.FORMAT in file_by_format:
                return Contents(folder, Kind.TRACES)
    if results.FORMAT in file_by_format:
        return Contents(file_by_format[results.FORMAT], Kind.BENCHMARK)
    if (folder / COLLECTED).is_file():
        return contents_of(folder / COLLECTED)
    if (folder / "config.json").is_file():
        return Contents(folder, Kind.MODEL)
    return Contents(folder, Kind.UNKNOWN)


def _with_counters(contents: Contents) -> Contents:
    try:
        counters = counters_in(contents.path)
    except UserError as error:
        return replace(contents, counters_problem=error.message)
    if counters is None:
        return contents
    kind = Kind.COUNTERS if counters.readings else Kind.SPEEDS
    return replace(contents, kinds=contents.kinds | kind, counters=counters)


def _with_prompts(contents: Contents, all_prompts: bool) -> Contents:
    path = contents.path
    try:
        prompts = open_prompts(path) if all_prompts else _first_prompts(path)
    except UserError as error:
        if all_prompts and disk.is_large(path):  # its start may still show what it is
            contents = _with_prompts(contents, all_prompts=False)
        return replace(contents, prompts=None, prompts_problem=error.message)
    kinds = contents.kinds | Kind.PROMPTS
    if any(request.answer_places() for request in prompts.requests) and prompts.count_answers():
        kinds |= Kind.ANSWERS
    try:
        is_plain_text = _is_read_by_line(_start_of(path), prompts)
    except disk.NotText:
        is_plain_text = False
    return replace(contents, kinds=kinds, prompts=prompts, is_plain_text=is_plain_text)


def _is_server_output(path: Path, has_counters: bool) -> bool:
    """Whether a file starts as a log, and is not a table or JSON whose prompts are such lines."""
    try:
        start = _start_of(path)
    except UserError:
        return False
    if not is_mostly_log(start, has_counters):
        return False
    try:
        return _is_read_by_line(start, _prompts_in(start, path.name))
    except UserError:
        return True


def _is_read_by_line(start: str, prompts: PromptFile) -> bool:
    """Whether a text's first line became its first prompt, as a header or JSON never does."""
    first_prompt = prompts.requests[0].text
    return bool(first_prompt) and start.lstrip().startswith(first_prompt)


def _first_prompts(path: Path) -> PromptFile:
    """The prompts of a small file or a binary table, and otherwise those at the file's start."""
    if not disk.is_large(path):
        return open_prompts(path)
    try:
        start = _start_of(path)
    except disk.NotText:
        return open_prompts(path)
    return _prompts_in(start, path.name)


def _start_of(path: Path) -> str:
    """The start of a file's text."""
    start = ""
    with closing(disk.text_pieces(path)) as pieces:
        for piece in pieces:
            start += piece
            if len(start) >= _START_CHARACTERS:
                break
    return start[:_START_CHARACTERS]


def _prompts_in(start: str, name: str) -> PromptFile:
    """The prompts in the start of a file, without the entry or the line in which that ends."""
    if len(start) < _START_CHARACTERS:
        return parse_prompts(start.encode(), name)
    entries = []
    with suppress(json_document.NotADocument):
        for entry in json_document.entries(iter([start]), len(start)):
            entries.append(entry)
    if entries and isinstance(entries[0], dict | list | str) and start.lstrip().startswith("["):
        return parse_prompts(json.dumps(entries).encode(), name)
    return parse_prompts(start.rpartition("\n")[0].encode(), name)
