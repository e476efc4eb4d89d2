"""Where a person's runs are: the owner's in the library, a visitor's only in memory."""

import gzip
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from dflash2.errors import UserError
from tracing.format import files
from tracing.format.trace import Trace, content_hash, dumps
from tracing.runs import library
from tracing.runs.folder import new_id, result_entry, trace_settings
from tracing.runs.library import SavedRun
from tracing.runs.tables.trace_set import SkippedFile, TraceSet, open_set
from tracing.ui.site import VISITOR_RUN_BYTES, VISITOR_RUNS, VISITOR_UPLOAD_BYTES, Site


class Store(ABC):
    """A person's own runs, and those that everyone has: the examples and the command line's."""

    def __init__(self, site: Site) -> None:
        self._given = site.given
        self._listed: dict[str, SavedRun] = {}  # by id, as of the last listing
        self._results: dict[str, dict[str, Any]] = {}  # of the runs that were opened, by id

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
            self._listed = {
                run.id: run for run in (*library.examples(), *self.given(), *self.saved())
            }
        if run_id not in self._listed:
            raise UserError(
                "That run is not here. It was deleted, or the app stopped before it was saved, or "
                "the link is from another computer."
            )
        return self._listed[run_id]

    def version(self, run: SavedRun) -> Hashable:
        """A value that changes when the run's traces do."""
        try:
            stats = [(path, path.stat()) for path in self._files(run)]
        except OSError as error:
            raise UserError(f"{error.filename} cannot be read: {error.strerror}.") from None
        return tuple((path, stat.st_size, stat.st_ctime_ns) for path, stat in stats)

    def weight(self, run: SavedRun) -> int:
        """The bytes of JSON that stay in memory while a run is open."""
        return 0

    def open(self, run: SavedRun) -> TraceSet:
        traces = open_set(self._sources(run))
        self._results[run.id] = result_entry(traces)
        return traces

    def with_results(self, runs: Sequence[SavedRun]) -> list[SavedRun]:
        """The runs, with tokens a step added to any whose header lacks them and that was opened."""
        return [self._with_result(run) for run in runs]

    def _with_result(self, run: SavedRun) -> SavedRun:
        if run.acceptance_length is None and run.id in self._results:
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
    skipped: Sequence[SkippedFile] = ()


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
        self._hold(run, [_zipped(trace)])

    def add_files(self, paths: Sequence[Path]) -> str:
        traces = []
        skipped = []
        for path in paths:
            try:
                traces.append(files.load(path, VISITOR_UPLOAD_BYTES // len(paths)))
            except UserError as error:
                skipped.append(SkippedFile(path.name, str(error)))
        if not traces:
            raise UserError(skipped[0].problem)
        settings = trace_settings(traces[0]) | result_entry(open_set(traces))
        run = SavedRun(new_id(), _name_of_files(paths), Path(), len(traces), settings=settings)
        self._hold(run, list(map(_zipped, traces)), skipped)
        return run.id

    def delete(self, run: SavedRun) -> None:
        self._held = {key: held for key, held in self._held.items() if key != run.id}

    def version(self, run: SavedRun) -> Hashable:
        return run.created if run.id in self._held else super().version(run)

    def weight(self, run: SavedRun) -> int:
        held = self._held.get(run.id)
        return 0 if held is None else sum(map(_unzipped_size, held.zipped))

    def open(self, run: SavedRun) -> TraceSet:
        held = self._held.get(run.id)
        if held is None:
            if run.path == Path():  # it was held and has been dropped, as `find` will say
                run = self.find(run.id)
            return super().open(run)
        traces = [files.parse(gzip.decompress(data)) for data in held.zipped]
        return open_set(traces) + TraceSet([], held.skipped)

    def _hold(
        self, run: SavedRun, zipped: list[bytes], skipped: Sequence[SkippedFile] = ()
    ) -> None:
        """Add a run, and drop those that no longer fit in a visitor's share."""
        newest = _Held(replace(run, created=datetime.now().astimezone()), zipped, skipped)
        kept = {run.id: newest}
        size = sum(map(len, zipped))
        for key, held in list(self._held.items())[: VISITOR_RUNS - 1]:
            size += sum(map(len, held.zipped))
            if size <= VISITOR_RUN_BYTES:
                kept[key] = held
        self._held = kept


def _zipped(trace: Trace) -> bytes:
    return gzip.compress(dumps(trace), compresslevel=1)


def _unzipped_size(zipped: bytes) -> int:
    return int.from_bytes(zipped[-4:], "little")  # gzip ends in the length of what it holds


def _name_of_files(paths: Sequence[Path]) -> str:
    if len(paths) == 1:
        return paths[0].name
    return f"{paths[0].name} and {len(paths) - 1} more"
