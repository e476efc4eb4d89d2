"""What the jobs that fill a folder with traces share: where they write, and how they end."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from dflash2.errors import UserError
from tracing.engines.listener import Listener
from tracing.engines.preflight import refuse_if_any
from tracing.format.failure import RunFailed
from tracing.format.files import load
from tracing.format.trace import Status, Trace
from tracing.request.request import Request
from tracing.runs.folder import (
    UNFINISHED,
    OtherSettings,
    add_to_header,
    claim,
    locked,
    result_entry,
)
from tracing.runs.tables.trace_set import TraceSet, open_set
from tracing.stats.summary import Summary, summarize

SavedTraces = Generator[tuple[Path, Trace], None, None]


@dataclass(frozen=True)
class Destination:
    """The folder that a job fills, and how its run is to be listed."""

    folder: Path
    name: str | None = None  # of a new run; by default, the folder's
    noted: dict[str, Any] = field(default_factory=dict)  # joins the run's header
    may_retag: bool = True  # if not, a trace with other tags makes it another job's folder


@dataclass
class SavedSet:
    """What a job left in its folder. All of `paths` are on disk, whatever the status."""

    folder: Path
    status: Status = "complete"
    paths: list[Path] = field(default_factory=list)
    traces: TraceSet | None = None  # None if there are no paths
    left_out: list[str] = field(default_factory=list)  # sentences on prompts that could not run
    error: UserError | RunFailed | None = None  # why it failed

    @property
    def summary(self) -> Summary | None:
        return None if self.traces is None else summarize(self.traces)

    def raise_unless_whole(self, skip_long: bool) -> None:
        """Raise if the set is incomplete, so that a caller cannot take part of it for all of it."""
        if self.status == "cancelled":
            raise KeyboardInterrupt
        if self.error is not None:
            raise self.error
        refuse_if_any(self.left_out, skip_long)


def fill_folder(
    destination: Destination,
    listener: Listener,
    save_traces: Callable[[Listener], SavedTraces],
) -> SavedSet:
    """Run `save_traces` under the folder's lock. It yields each trace once that is on disk.

    An error before the first trace is raised. A later one is part of the result.
    """
    saved = SavedSet(destination.folder)

    def leave_out(message: str) -> None:
        saved.left_out.append(message)
        listener.warn(message)

    tell_once = cache(listener.tell)
    listener_within = replace(listener, warn=leave_out, tell=tell_once)
    with locked(destination.folder):
        try:
            _collect(saved, save_traces(listener_within))
        except KeyboardInterrupt:
            saved.status = "cancelled"
        except UserError as error:
            if not saved.paths or isinstance(error, OtherSettings):
                raise
            saved.status = "failed"
            saved.error = error
        if saved.paths:
            saved.traces = open_set(saved.paths)
            ending = {"status": saved.status} | result_entry(saved.traces)
            add_to_header(destination.folder, destination.noted | ending)
    return saved


def _collect(saved: SavedSet, traces: SavedTraces) -> None:
    """Add each trace to `saved`, and stop after the first that was cut short."""
    with closing(traces):
        for path, trace in traces:
            saved.paths.append(path)
            saved.status = trace.status
            if trace.status == "failed":
                saved.error = RunFailed(trace)
            if trace.status != "complete":
                return


def trace_names(requests: Sequence[Request]) -> list[list[str]]:
    """For each request, a file name for each of its turns."""
    digits = max(4, len(str(len(requests))))
    names = []
    for index, request in enumerate(requests):
        stem = f"{index:0{digits}}"
        later_turns = range(2, len(request.follow_ups) + 2)
        names.append([f"{stem}.json", *(f"{stem}_{turn:02}.json" for turn in later_turns)])
    return names


def claim_destination(
    destination: Destination,
    settings: dict[str, Any],
    names: Iterable[list[str]],
    listener: Listener,
) -> None:
    """Mark the folder as this job's. It is refused if it has other settings, or other traces.

    `names` are the files that the job will write, request by request.
    """
    folder = destination.folder
    claim(folder, settings, listener.tell, destination.name)
    held = {path.name for path in folder.glob("*.json")}
    if held.difference(*names):
        raise OtherSettings(f"{folder} holds traces of other prompts. Choose a new folder.")
    if not held:
        add_to_header(folder, UNFINISHED)


def keep_tags_current(
    trace: Trace, path: Path, request: Request, destination: Destination, listener: Listener
) -> None:
    """Give a finished trace the tags that its request has now. They do not change its answer."""
    if trace.prompt.tags == request.tags:
        return
    # A trace with no tags loses nothing, and may be from before tags were kept.
    if trace.prompt.tags and not destination.may_retag:
        raise OtherSettings(f"{path} has other tags.")
    trace.prompt.tags = request.tags
    trace.save(path)
    listener.tell(f"The finished traces in {destination.folder} were given the file's new tags.")


def finished_trace(path: Path) -> Trace | None:
    """The complete trace in this file, or None if it has yet to be made."""
    try:
        trace = load(path)
    except UserError:
        return None
    return trace if trace.status == "complete" else None
