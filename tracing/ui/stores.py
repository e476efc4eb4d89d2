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
from tracing.runs.folder import new_id, result_of, trace_settings
from tracing.runs.library import SavedRun
from tracing.runs.tables.trace_set import SkippedFile, TraceSet, open_set
from tracing.ui.site import VISITOR_RUN_BYTES, VISITOR_RUNS, VISITOR_UPLOAD_BYTES, Site


class Store(ABC):
    """The runs that everyone has: the examples, and those named on the command line."""

    def __init__(self, site: Site) -> None:
        self._given, self._found = site.given, dict[str, SavedRun]()
        self._results: dict[str, dict[str, Any]] = {}  # of the runs that were opened, by id

    @abstractmethod
    def own(self) -> list[SavedRun]:
        """Newest first."""

    @abstractmethod
    def save(self, trace: Trace, name: str, run_id: str, **noted: Any) -> None:
        """As a run of its own. `noted` joins its settings."""

    @abstractmethod
    def add_files(self, paths: Sequence[Path]) -> str:
        """Gives the id of the run that they make."""

    @abstractmethod
    def delete(self, run: SavedRun) -> None:
        """One of its own."""

    def given(self) -> list[SavedRun]:
        """The first is the one to open: all that were named, as one set, or the newest run."""
        runs = library.runs_in(*filter(Path.is_dir, self._given))
        if not self._given or (len(self._given) == 1 and runs):
            return runs
        first, *others = (path.resolve() for path in self._given)
        name = first.name + f" and {len(others)} more" * bool(others)
        count = len(files.trace_files(self._given))
        return [SavedRun(self._pool_id, name, first, count), *runs]

    def first_sources(self) -> Sequence[Path]:
        return next((self._sources(run) for run in self.given()), self._given)

    @property
    def _pool_id(self) -> str:
        return content_hash([str(path.resolve()) for path in self._given])[:8]

    def find(self, run_id: str) -> SavedRun:
        """Listing is slow beside a change of step, so a run is looked for only once."""
        if run_id not in self._found or not self._found[run_id].path.exists():
            self._found = {run.id: run for run in (*library.examples(), *self.given(), *self.own())}
        if run_id not in self._found:
            raise UserError(
                "That run is not here. It was deleted, or the app stopped before it was saved, or "
                "the link is from another computer."
            )
        return self._found[run_id]

    def version(self, run: SavedRun) -> Hashable:
        """It changes when the run's traces do."""
        try:
            stats = [(path, path.stat()) for path in self._files(run)]
        except OSError as error:
            raise UserError(f"{error.filename} cannot be read: {error.strerror}.") from None
        return tuple((path, stat.st_size, stat.st_ctime_ns) for path, stat in stats)

    def weight(self, run: SavedRun) -> int:
        """The bytes of JSON that stay in memory while it is open."""
        return 0

    def open(self, run: SavedRun) -> TraceSet:
        traces = open_set(self._sources(run))
        self._results[run.id] = result_of(traces)
        return traces

    def with_results(self, runs: Sequence[SavedRun]) -> list[SavedRun]:
        """The runs, where one whose header has no tokens a step gets them once it was opened."""
        return [
            replace(run, settings=run.settings | self._results[run.id])
            if run.acceptance_length is None and run.id in self._results
            else run
            for run in runs
        ]

    def _sources(self, run: SavedRun) -> Sequence[Path]:
        return self._given if run.id == self._pool_id else [run.path]

    def _files(self, run: SavedRun) -> list[Path]:
        return files.trace_files(self._sources(run))


class LibraryStore(Store):
    def own(self) -> list[SavedRun]:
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
    """It holds only the newest runs."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._held: dict[str, _Held] = {}  # newest first; replaced, never changed

    def own(self) -> list[SavedRun]:
        return [held.run for held in self._held.values()]

    def find(self, run_id: str) -> SavedRun:
        self._found.pop(run_id, None)
        return super().find(run_id)

    def save(self, trace: Trace, name: str, run_id: str, **noted: Any) -> None:
        settings = trace_settings(trace) | result_of(open_set(trace)) | noted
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
        name = paths[0].name + f" and {len(paths) - 1} more" * (len(paths) > 1)
        settings = trace_settings(traces[0]) | result_of(open_set(traces))
        run = SavedRun(new_id(), name, Path(), len(traces), settings=settings)
        self._hold(run, list(map(_zipped, traces)), skipped)
        return run.id

    def delete(self, run: SavedRun) -> None:
        self._held = {key: held for key, held in self._held.items() if key != run.id}

    def version(self, run: SavedRun) -> Hashable:
        return run.created if run.id in self._held else super().version(run)

    def weight(self, run: SavedRun) -> int:
        held = self._held.get(run.id)  # gzip ends in the length of what it holds
        return sum(int.from_bytes(data[-4:], "little") for data in held.zipped) if held else 0

    def open(self, run: SavedRun) -> TraceSet:
        if (held := self._held.get(run.id)) is None:
            return super().open(run if run.path != Path() else self.find(run.id))
        traces = [files.parse(gzip.decompress(data)) for data in held.zipped]
        return open_set(traces) + TraceSet([], held.skipped)

    def _hold(
        self, run: SavedRun, zipped: list[bytes], skipped: Sequence[SkippedFile] = ()
    ) -> None:
        newest = _Held(replace(run, created=datetime.now().astimezone()), zipped, skipped)
        kept, size = {run.id: newest}, sum(map(len, zipped))
        for key, held in list(self._held.items())[: VISITOR_RUNS - 1]:
            if (size := size + sum(map(len, held.zipped))) <= VISITOR_RUN_BYTES:
                kept[key] = held
        self._held = kept


def _zipped(trace: Trace) -> bytes:
    return gzip.compress(dumps(trace), 1)
