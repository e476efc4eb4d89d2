"""Where a person's runs are: the owner's in the library, a visitor's only in memory."""

import gzip
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from dflash2.errors import UserError
from tracing.format import disk, files, memory
from tracing.format.trace import Trace, content_hash, dumps
from tracing.kinds.contents import Kind
from tracing.kinds.refusals import wanting
from tracing.runs import library
from tracing.runs.folder import new_id, result_entry, trace_settings
from tracing.runs.library import SavedRun
from tracing.runs.tables.trace_set import SkippedFile, TraceSet, open_set
from tracing.ui.site import (
    VISITOR_RUN_BYTES,
    VISITOR_RUNS,
    VISITOR_UPLOAD_BYTES,
    VISITOR_UPLOAD_FILES,
    VISITOR_UPLOAD_MEMORY,
    Site,
)


class Store(ABC):
    """A person's own runs, and those that everyone has: the examples and the command line's."""

    def __init__(self, site: Site) -> None:
        self._given = site.given
        self._listed: dict[str, SavedRun] = {}  # by id, as of the last listing
        self._results: dict[str, dict[str, Any]] = {}  # of the runs that were opened, by id
        self._statuses: dict[str, str] = {}  # of those among them whose last trace was cut short

    @abstractmethod
    def saved(self) -> list[SavedRun]:
        """The person's own runs, newest first."""

    @abstractmethod
    def save(self, trace: Trace, name: str, run_id: str, **noted: Any) -> None:
        """Save a trace as a run of its own. `noted` joins its settings."""

    @abstractmethod
    def add_files(self, paths: Sequence[Path]) -> str:
        """Make one run of some trace files, and give its id."""

    @abstractmethod
    def delete(self, run: SavedRun) -> None:
        """Delete one of the person's own runs."""

    def given(self) -> list[SavedRun]:
        """The runs that were named on the command line.

        The first is the one to open: all that were named, as one set, or the newest run.
        """
        runs = library.runs_in(*filter(Path.is_dir, self._given))
        if not self._given or (len(self._given) == 1 and runs):
            return runs
        paths = [path.resolve() for path in self._given]
        with wanting(Kind.TRACES, self._given):
            count = len(files.trace_files(self._given))
        return [SavedRun(self._pool_id, _name_of_files(paths), paths[0], count), *runs]

    def first_sources(self) -> Sequence[Path]:
        """The files or folders of the run that the page opens first."""
        runs = self.given()
        return self._sources(runs[0]) if runs else self._given

    @property
    def _pool_id(self) -> str:
        """The id of the set of all that was named on the command line."""
        return content_hash([str(path.resolve()) for path in self._given])[:8]

    def find(self, run_id: str) -> SavedRun:
        """The run with an id. Listing is slow beside a change of step, so it is done only once."""
        if run_id not in self._listed or not self._listed[run_id].path.exists():
            runs = (*library.examples(), *library.workload(), *self.given(), *self.saved())
            self._listed = {run.id: run for run in runs}
        if run_id not in self._listed:
            raise UserError(
                "That run is not here. It was deleted, or the app stopped before it was saved, or "
                "the link is from another computer."
            )
        return self._listed[run_id]

    def find_afresh(self, run_id: str) -> SavedRun:
        """The run with an id, with its header as it is now."""
        self._listed.pop(run_id, None)
        return self.find(run_id)

    def version(self, run: SavedRun) -> Hashable:
        """A value that changes when the run's traces do."""
        try:
            stats = [(path, path.stat()) for path in self._files(run)]
        except OSError as error:
            raise UserError(f"{error.filename} cannot be read: {error.strerror}.") from None
        return tuple((path, stat.st_size, stat.st_ctime_ns) for path, stat in stats)

    def weight(self, run: SavedRun) -> int:
        """The bytes of memory that a visitor's run takes while it is open; 0 for other runs."""
        return 0

    def open(self, run: SavedRun) -> TraceSet:
        traces = open_set(self._sources(run))
        self._results[run.id] = result_entry(traces)
        if traces.headers[-1].status != "complete":
            self._statuses[run.id] = traces.headers[-1].status
        return traces

    def with_results(self, runs: Sequence[SavedRun]) -> list[SavedRun]:
        """The runs, with what opening them has shown and their headers do not say for sure."""
        return [self._with_result(run) for run in runs]

    def _with_result(self, run: SavedRun) -> SavedRun:
        if not run.status and run.id in self._statuses:
            run = replace(run, settings=run.settings | {"status": self._statuses[run.id]})
        is_unsettled = run.acceptance_length is None or run.estimate
        if is_unsettled and run.id in self._results:
            return replace(run, settings=run.settings | self._results[run.id])
        return run

    def _sources(self, run: SavedRun) -> Sequence[Path]:
        return self._given if run.id == self._pool_id else [run.path]

    def _files(self, run: SavedRun) -> list[Path]:
        return files.trace_files(self._sources(run))


class LibraryStore(Store):
    """The owner's runs, which are folders in the library."""

    def saved(self) -> list[SavedRun]:
        return library.saved_runs()

    def save(self, trace: Trace, name: str, run_id: str, **noted: Any) -> None:
        library.save(trace, name, run_id, **noted)

    def add_files(self, paths: Sequence[Path]) -> str:
        return library.runs_in(library.add_files(paths))[0].id

    def delete(self, run: SavedRun) -> None:
        library.delete(run)


@dataclass(frozen=True)
class _Held:
    run: SavedRun
    zipped: list[bytes]  # a tenth of the memory of the traces themselves
    skipped: Sequence[SkippedFile]
    open_size: int  # the memory that it takes while it is open
    closed_size: int  # and while it is only held


class MemoryStore(Store):
    """A visitor's runs, of which only the newest are held, and only in memory."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._held: dict[str, _Held] = {}  # newest first; replaced, never changed

    def saved(self) -> list[SavedRun]:
        return [held.run for held in self._held.values()]

    def find(self, run_id: str) -> SavedRun:
        self._listed.pop(run_id, None)
        return super().find(run_id)

    def save(self, trace: Trace, name: str, run_id: str, **noted: Any) -> None:
        settings = trace_settings(trace) | result_entry(open_set(trace)) | noted
        run = SavedRun(run_id, library.short_name(name), Path(), 1, settings=settings)
        self._hold(run, [trace])

    def add_files(self, paths: Sequence[Path]) -> str:
        traces, skipped = _read_upload(paths)
        settings = trace_settings(traces[0]) | result_entry(open_set(traces))
        run = SavedRun(new_id(), _name_of_files(paths), Path(), len(traces), settings=settings)
        self._hold(run, traces, skipped)
        return run.id

    def delete(self, run: SavedRun) -> None:
        self._held = {key: held for key, held in self._held.items() if key != run.id}

    def version(self, run: SavedRun) -> Hashable:
        return run.created if run.id in self._held else super().version(run)

    def weight(self, run: SavedRun) -> int:
        held = self._held.get(run.id)
        return 0 if held is None else held.open_size

    def open(self, run: SavedRun) -> TraceSet:
        held = self._held.get(run.id)
        if held is None:
            if run.path == Path():  # it was held and has been dropped, as `find` will say
                run = self.find(run.id)
            return super().open(run)
        traces = [files.parse(gzip.decompress(data)) for data in held.zipped]
        return open_set(traces) + TraceSet([], held.skipped)

    def _hold(
        self, run: SavedRun, traces: Sequence[Trace], skipped: Sequence[SkippedFile] = ()
    ) -> None:
        """Add a run, and drop those that no longer fit in a visitor's share."""
        newest = _packed(replace(run, created=datetime.now().astimezone()), traces, skipped)
        kept = {run.id: newest}
        size = newest.closed_size
        for key, held in list(self._held.items())[: VISITOR_RUNS - 1]:
            size += held.closed_size
            if size <= VISITOR_RUN_BYTES:
                kept[key] = held
        self._held = kept


def _read_upload(paths: Sequence[Path]) -> tuple[list[Trace], list[SkippedFile]]:
    """The traces in a visitor's upload, and the files of it that do not open.

    The files share the limits of one upload. One that is too large alone is skipped.
    """
    if len(paths) > VISITOR_UPLOAD_FILES:
        raise UserError(
            f"Those are {len(paths):,} files, and a visitor may open {VISITOR_UPLOAD_FILES} at a "
            "time. Choose fewer."
        )
    traces = []
    skipped = []
    unzipped_size = 0
    open_size = 0
    for path in paths:
        try:
            data = disk.read_limited(path, VISITOR_UPLOAD_BYTES)
            unzipped_size += len(data)
            trace, size = files.parse_within(data, path.name, VISITOR_UPLOAD_MEMORY)
            open_size += size
            traces.append(trace)
        except UserError as error:
            skipped.append(SkippedFile(path.name, str(error)))
        _check_together(unzipped_size, VISITOR_UPLOAD_BYTES, ", unzipped")
        _check_together(open_size, VISITOR_UPLOAD_MEMORY, " of memory, once open")
    if not traces:
        raise UserError(skipped[0].problem)
    return traces, skipped


def _check_together(size: int, limit: int, measure: str) -> None:
    if size > limit:
        raise UserError(
            f"Together those files are over the limit of {limit >> 20} MiB{measure}. Choose fewer."
        )


def _packed(run: SavedRun, traces: Sequence[Trace], skipped: Sequence[SkippedFile]) -> _Held:
    """A run in the form in which it is held. It is refused if it is over a visitor's share."""
    zipped = []
    open_size = 0
    for trace in traces:
        text = dumps(trace)
        zipped.append(gzip.compress(text, compresslevel=1))
        open_size += sum((memory.json_sizes(text) | memory.table_sizes(trace)).values())
    # The settings stay unzipped, for the list of runs.
    settings_size = sum(memory.json_sizes(to_json(run.settings)).values())
    closed_size = settings_size + sum(map(len, zipped))
    if closed_size > VISITOR_RUN_BYTES:
        raise UserError(
            f"{run.name} is too large to keep here. With its settings and its system prompt it "
            f"takes {math.ceil(closed_size / 2**20)} MiB, and a visitor's runs may take "
            f"{VISITOR_RUN_BYTES >> 20} MiB."
        )
    return _Held(run, zipped, skipped, open_size, closed_size)


def _name_of_files(paths: Sequence[Path]) -> str:
    if len(paths) == 1:
        return paths[0].name
    return f"{paths[0].name} and {len(paths) - 1} more"
