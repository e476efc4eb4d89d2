"""Opening and saving traces."""

import gc
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from dflash2.errors import UserError, explain, first_line
from tracing.format import disk, memory, results
from tracing.format.consistency import contradiction
from tracing.format.trace import FORMAT, MAX_TOKENS, VERSION, Step, Trace

MAX_BYTES = 1 << 30
MAX_SETTINGS_DEPTH = 16
_STEP_KEYS = (b'"position"', b'"timings"')  # a step begins and ends with these
_LONG_BYTES = 16 << 20  # the garbage collector is kept from scanning a trace that is longer
_MARK = re.compile(rf'"format"\s*:\s*"({FORMAT}|{results.FORMAT})"')
_MARK_LENGTH = 200  # at most, with the spaces in it
_BEFORE_JSON = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # spaces and byte-order marks, in any Unicode

Sources = Trace | str | Path | Sequence[Trace | str | Path]


def load(path: str | Path, max_bytes: int = MAX_BYTES) -> Trace:
    """Open a `.json` or `.json.gz` trace. Anything wrong with it is a one-line `UserError`."""
    path = Path(path)
    may_be_costly = max_bytes > disk.LARGE_BYTES and not declared_at_start(path)
    if may_be_costly and disk.is_large(path) and not declared_format(path):
        raise _lacks_mark(path.name)
    return parse(disk.read_limited(path, max_bytes), path.name)


def declared_format(path: Path) -> str | None:
    """The format that a file says it has, if it is a trace or a benchmark's results.

    The file is not held in memory, and may yet be damaged.
    """
    if declared := declared_at_start(path):
        return declared
    if disk.first_bytes(path).lstrip(_BEFORE_JSON)[:1] not in (b"{", b""):
        return None
    disk.check_expansion(path)
    text = ""
    with suppress(disk.NotText):
        for piece in disk.text_pieces(path):
            text = text[-_MARK_LENGTH:] + piece
            if mark := _MARK.search(text):
                return mark[1]
    return None


def declared_at_start(path: Path) -> str | None:
    """The format that a file names in its first bytes, as those do that this program saves."""
    start = disk.first_bytes(path).decode("latin-1")
    mark = _MARK.search(start)
    return mark[1] if mark and start.startswith("{") else None


def _lacks_mark(name: str) -> UserError:
    return UserError(f'{name} is not a trace: it lacks "format": "{FORMAT}".')


def parse(data: bytes, name: str = "The file") -> Trace:
    """The trace in a file's bytes, checked throughout. Errors call the file `name`."""
    trace, _ = parse_within(data, name)
    return trace


def parse_within(data: bytes, name: str, most_memory: int | None = None) -> tuple[Trace, int]:
    """The trace in a file's bytes, and the memory that it takes while it is open.

    It is refused if that is over `most_memory`, or by default over what a recording could take.
    """
    text = data if data.startswith(b'{"') else disk.decode(data, name)[0].encode()
    limit = memory.allowance(text, _STEP_KEYS) if most_memory is None else most_memory
    sizes = memory.json_sizes(text)
    memory.check(sizes, limit, name)
    trace = _checked_trace(text, name)
    if most_memory is None:
        limit += memory.text_allowance(trace)
    return trace, memory.check(sizes | memory.table_sizes(trace), limit, name)


def _checked_trace(text: bytes, name: str) -> Trace:
    """The trace that some JSON holds, if it is valid and does not contradict itself."""
    with _collector_paused(skip_young=len(text) > _LONG_BYTES):
        raw = _document(text, name)
        _check_version(raw, name)
        _convert_steps(raw.get("steps"))
        try:
            trace = Trace.model_validate(raw)
        except ValidationError as error:
            raise UserError(f"{name} is not a valid trace: {explain(error)}.") from None
    if max(depth(raw["run"]), depth(raw["prompt"].get("template_args"))) > MAX_SETTINGS_DEPTH:
        raise UserError(f"{name} has settings nested more than {MAX_SETTINGS_DEPTH} deep.")
    if problem := contradiction(trace):
        raise UserError(f"{name} contradicts itself: {problem}.")
    return trace


def trace_files(paths: Iterable[str | Path]) -> list[Path]:
    """The trace files that some paths stand for.

    A folder stands for its traces or, if it has none, for those of the folders in it.
    """
    files = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(path)
            continue
        traces = traces_in(path)
        if not traces:
            for folder in folders_in(path):
                traces += traces_in(folder)
        if not traces:
            raise UserError(f"The folder {path} holds no *.json or *.json.gz trace.")
        files += traces
    return files


def traces_in(folder: Path) -> list[Path]:
    """A folder's own `.json` and `.json.gz` files, in name order."""
    return [path for path in _entries(folder) if re.search(r"\.json(\.gz)?$", path.name, re.I)]


def folders_in(folder: Path) -> list[Path]:
    """The folders in a folder, in name order."""
    return [path for path in _entries(folder) if path.is_dir()]


def _entries(folder: Path) -> list[Path]:
    """What a folder holds, in name order, without the hidden files and folders."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise UserError(f"The folder {folder} cannot be read: {error.strerror}.") from None


def _document(text: bytes, name: str) -> Any:
    """A file's JSON. If there is none, the error says what the file is instead."""
    if not text or text.isspace():
        raise UserError(f"{name} is empty, so it is not a trace.")
    try:
        return from_json(text, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        reason = first_line(error)
    if not text.lstrip().startswith((b"{", b"[")):
        raise UserError(f"{name} is not JSON, so it is not a trace.")
    if "trailing characters" in reason and FORMAT.encode() not in text:
        raise _lacks_mark(name)
    if "EOF" in reason:
        raise UserError(f"{name} is cut off before its end. Copy or record it again.")
    if "recursion" in reason:
        raise UserError(f"{name} is nested more than 200 deep, so it is not a trace.")
    raise UserError(f"{name} is not strict JSON: {reason}.")


def _check_version(raw: Any, name: str) -> None:
    if not isinstance(raw, dict) or raw.get("format") != FORMAT:
        raise _lacks_mark(name)
    version = raw.get("version")
    if type(version) is not int or version < 1:
        raise UserError(f"{name} has no valid format version.")
    if version > VERSION:
        raise UserError(
            f"{name} has format version {str(version)[:12]}, newer than the {VERSION} that this "
            "release reads. Upgrade DFlash2 Lens."
        )


def _convert_steps(steps: Any) -> None:
    """Turn each step's JSON into a `Step` in place, so that memory never holds all steps twice.

    It stops at an invalid step. Validating the whole trace then names the fault and its place.
    """
    if isinstance(steps, list) and len(steps) <= MAX_TOKENS:
        with suppress(ValidationError):
            for index, step in enumerate(steps):
                steps[index] = Step.model_validate(step)


def depth(value: Any) -> int:
    """How deeply lists and dicts are nested in a value: 0 for a number or a text."""
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return 0
    return 1 + max(map(depth, value), default=0)


@contextmanager
def _collector_paused(skip_young: bool) -> Iterator[None]:
    """Pause the garbage collector while a trace is built.

    A trace is a great many small lists with no cycles, and scanning them is slow. With
    `skip_young`, the collector does not scan them as young objects afterwards either.
    """
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # Freezing and unfreezing moves them to the oldest generation unscanned. That is left out
        # if the program around us has frozen objects, since it would unfreeze those too.
        if skip_young and not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        if enabled:
            gc.enable()
