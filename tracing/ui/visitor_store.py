"""A visitor's runs, in which the owner's models have their stand-in names."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tracing.format.trace import Trace
from tracing.runs.library import SavedRun
from tracing.runs.tables.trace_set import SkippedFile, TraceSet
from tracing.ui.site import Site
from tracing.ui.stores import MemoryStore


class VisitorStore(MemoryStore):
    """Hides the paths in what the app records, and in the runs that the owner named at the start.

    A visitor's uploads stay as they came.
    """

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._names = site.private_names

    def save(self, trace: Trace, name: str, run_id: str, **noted: Any) -> None:
        super().save(self._names.in_trace(trace), name, run_id, **noted)

    def given(self) -> list[SavedRun]:
        runs = super().given()
        return [replace(run, settings=self._names.in_header(run.settings)) for run in runs]

    def open(self, run: SavedRun) -> TraceSet:
        traces = super().open(run)
        if run.id not in (given.id for given in self.given()):
            return traces
        shown = traces.with_runs(self._names.in_run)
        shown.skipped = [
            SkippedFile(Path(skipped.file).name, self._names.in_text(skipped.problem))
            for skipped in traces.skipped
        ]
        return shown
