"""What one browser tab has open."""

import itertools
from typing import Any

from dflash2.errors import UserError
from tracing.analysis.doctor import Finding, diagnose, ranked
from tracing.figures.tour import Speeds
from tracing.figures.view import method_name
from tracing.format.results import Results
from tracing.format.trace import Trace
from tracing.tables.trace_set import TraceSet
from tracing.ui.jobs import Job


class Opened:
    """A set, with the one trace of it that is on screen. Only that trace is in memory."""

    def __init__(self, traces: TraceSet, index: int = 0) -> None:
        self.traces, self.index = traces, index
        self.trace, self.one = traces.load(index), traces.only([index])


class PageSession:
    """Each change names the topics it touched in `stale`; the page then redraws those."""

    def __init__(self, shelf_size: int) -> None:
        self.whole_set = False
        self.shelf: dict[str, TraceSet] = {}  # lately open, to compare
        self.compared: tuple[TraceSet, TraceSet] | None = None
        self.probed: list[Finding] = []
        self.speeds: Speeds | None = None
        self.bench: Results | None = None
        self.job: Job | None = None
        self.landing: dict[str, Any] = {}  # where the viewer should open
        self.stale: set[str] = set()
        self._opened: Opened | None = None
        self._shelf_size, self._numbers = shelf_size, itertools.count(1)

    @property
    def opened(self) -> Opened:
        if self._opened is None:
            raise UserError("No trace is open. If the connection was lost, reload the page.")
        return self._opened

    @property
    def scope(self) -> TraceSet:
        """The traces that the analyses cover."""
        return self.opened.traces if self.whole_set else self.opened.one

    def showing(self, trace: Trace) -> bool:
        return self._opened is not None and self._opened.trace is trace

    def findings(self, traces: TraceSet) -> list[Finding]:
        return ranked([*diagnose(traces), *self.probed])

    def open(self, traces: TraceSet, streamed: bool = False) -> None:
        """`streamed`: the viewer has this trace already."""
        self._opened, self.landing = Opened(traces), {}
        self.set_scope(True)
        self.shelve(traces)
        self.stale |= {"set", "trace"} if streamed else {"set", "trace", "viewer"}

    def select(self, index: int) -> None:
        self._opened = Opened(self.opened.traces, index)
        self.stale |= {"viewer", "trace"}
        if not self.whole_set:
            self.set_scope(False)

    def set_scope(self, whole_set: bool) -> None:
        """A set with damaged files is still a set when only one trace is left of it."""
        traces = self.opened.traces
        self.whole_set, self.probed = whole_set and len(traces) + len(traces.skipped) > 1, []
        self.stale.add("scope")

    def calibrate(self, seconds: list[float]) -> None:
        """Give the traces in scope these `run.verify_seconds`."""
        index = self.opened.index
        timed = self.opened.traces.calibrated(seconds, None if self.whole_set else index)
        self._opened = Opened(timed, index)
        self.stale |= {"scope", "trace"}

    def shelve(self, traces: TraceSet) -> None:
        first = traces.headers[0]
        start = " ".join(first.prompt_start[:48].split())
        what = f"{len(traces)} traces" if len(traces) > 1 else start
        kind = method_name(first.run.method) + " replay" * (first.kind == "replay")
        self.shelf[f"{next(self._numbers)}. {kind}: {what}"] = traces
        self.shelf = dict(list(self.shelf.items())[-self._shelf_size :])
        self.stale.add("shelf")
