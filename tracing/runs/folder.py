"""A folder that a job writes into: one writer at a time, and one set of settings for good."""

import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dflash2 import atomic
from dflash2.advice import Advice, Use, join_advice
from dflash2.errors import UserError
from tracing.format import disk
from tracing.format.files import traces_in
from tracing.format.trace import Trace, content_hash
from tracing.request.options import OPTIONS
from tracing.runs.sameness import (
    changed_settings,
    method_is_unchecked,
    run_settings,
    target_is_unchecked,
)
from tracing.runs.tables.trace_set import TraceSet

HEADER = ".settings"  # not *.json: a run's *.json files are all traces
UNFINISHED = {"status": "unfinished"}  # in a header until its job ends, so a killed one shows
_LOCK = ".lock"


class OtherSettings(UserError):
    """The folder holds the results of another job."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder for one writer, and refuse a second.

    The system frees the lock of a process that is killed.
    """
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give a folder.")
    disk.check_writable(folder / _LOCK)
    is_new = not folder.exists()
    lock = FileLock(folder / _LOCK, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(
            f"Another job is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    except OSError as error:
        raise UserError(f"{folder} cannot be written: {error.strerror}.") from None
    try:
        for leftover in folder.glob(atomic.LEFTOVERS):
            leftover.unlink(missing_ok=True)
        yield
    finally:
        with suppress(OSError):  # before the release, so that no one locks a file that then goes
            (folder / _LOCK).unlink()
            if is_new:
                folder.rmdir()  # only if nothing was written
        lock.release()


def trace_settings(trace: Trace) -> dict[str, Any]:
    """The settings that decide a trace, with how its prompt was asked."""
    messages = trace.prompt.messages
    systems = [message.content for message in messages if message.role == "system"]
    return run_settings(trace.run) | {
        "kind": trace.kind,
        "system": systems[0] if systems else None,
        "template_args": trace.prompt.template_args,
        "turn": max(1, sum(message.role == "user" for message in messages)),
        "raw": not messages,
    }


def read_header(folder: Path) -> dict[str, Any] | None:
    """A folder's header; None if it has none that can be read.

    It has the settings by name, and under `run` the id, the name and the time.
    """
    try:
        return dict(json.loads((folder / HEADER).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def write_header(
    folder: Path, settings: dict[str, Any], name: str | None = None, run_id: str | None = None
) -> None:
    """Write a folder's header with these settings. A folder that is a run already keeps its id."""
    identity = (read_header(folder) or {}).get("run")
    if not identity:
        if traces_in(folder):
            run_id = id_by_name(folder)
        identity = {
            "id": run_id or new_id(),
            "name": name or folder.resolve().name,
            "created": datetime.now().astimezone().isoformat(timespec="milliseconds"),
        }
    atomic.write(folder / HEADER, json.dumps({"run": identity} | settings, indent=1).encode())


def add_to_header(folder: Path, values: dict[str, Any]) -> None:
    """Set some values in a folder's header, and keep its others."""
    write_header(folder, (read_header(folder) or {}) | values)


def result_entry(traces: TraceSet) -> dict[str, Any]:
    """The header's entry with a run's tokens a step, so that a list of runs opens no trace.

    The figure is `summarize`'s pooled acceptance length, which this layer cannot import.
    """
    tallies = [header.tally for header in traces.headers]
    steps = sum(tally.steps for tally in tallies)
    pooled = sum(tally.tokens for tally in tallies) / steps if steps else None
    if all(header.excerpt and not header.excerpt.whole for header in traces.headers):
        pooled = None  # a few chosen steps say nothing of a run
    result = {
        "traces": len(traces) + len(traces.skipped),
        "acceptance_length": pooled,
        "estimate": any(tally.estimate for tally in tallies),
    }
    return {"result": result}


def new_id() -> str:
    return secrets.token_hex(4)


def id_by_name(folder: Path) -> str:
    """The id of a run whose header gives none, made from its folder's name."""
    return content_hash(folder.resolve().name)[:8]


def claim(
    folder: Path, settings: dict[str, Any], tell: Callable[[str], object], name: str | None = None
) -> None:
    """Mark a locked folder as this job's, or refuse it if it holds another's results."""
    if not traces_in(folder):
        write_header(folder, settings, name)
        return
    held = read_header(folder)
    if held is None:
        raise OtherSettings(f"{folder} already holds other *.json files. Choose a new folder.")
    if changed := changed_settings(held, settings):
        raise OtherSettings(
            f"{folder} was started with other settings ("
            + _named(changed)
            + "). Repeat those to resume it, or choose a new folder."
        )
    if target_is_unchecked(held, settings):
        tell(unchecked_target_notice(folder))
    if method_is_unchecked(settings):
        raise OtherSettings(
            f"{folder} cannot be resumed, since Python kept no source of the method, and so it may "
            "have changed. Put the method in a file, or choose a new folder."
        )
    write_header(folder, held | settings)  # so that what it did not record is checked next time


def _named(settings: list[str]) -> Advice:
    """Some settings, each once and with commas between. An option among them is a mention."""
    names = dict.fromkeys(settings)
    return join_advice(", ", (Use(name) if name in OPTIONS else name for name in names))


def unchecked_target_notice(folder: Path) -> str:
    """The notice that a job resumes without knowing whether its target was replaced."""
    return (
        f"{folder} does not record the target's weights, so the job goes on without checking "
        "that they are the same."
    )
