"""What one browser tab has open."""

import itertools
from collections.abc import Sequence
from typing import Any

from tracing.analysis.doctor import Finding, diagnose, ranked
from tracing.figures.tour import Speeds
from tracing.figures.view import method_name
from tracing.format.results import Results
from tracing.format.trace import Trace
from tracing.ui.jobs import Job


class PageSession:
    """Each change names the topics it touched in `stale`; the page then redraws those."""

    def __init__(self, shelf_size: int) -> None:
        self.traces: list[Trace] = []  # one trace, or a set
        self.index = 0
        self.whole_set = False
        self.shelf: dict[str, list[Trace]] = {}  # lately open, to compare
        self.compared: tuple[list[Trace], list[Trace]] | None = None
        self.probed: list[Finding] = []
        self.speeds: Speeds | None = None
        self.bench: Results | None = None
        self.job: Job | None = None
        self.landing: dict[str, Any] = {}  # where the viewer should open
        self.stale: set[str] = set()
        self._findings: dict[tuple[int, ...], list[Finding]] = {}
        self._shelf_size, self._numbers = shelf_size, itertools.count(1)

    @property
    def trace(self) -> Trace | None:
        return self.traces[self.index] if self.traces else None

    @property
    def scope(self) -> list[Trace]:
        """The traces that the analyses cover."""
        return self.traces if self.whole_set else self.traces[self.index : self.index + 1]

    def findings(self, traces: Sequence[Trace]) -> list[Finding]:
        key = tuple(map(id, traces))
        if key not in self._findings:
            self._findings[key] = diagnose(traces)
        return ranked([*self._findings[key], *self.probed])

    def open(self, traces: list[Trace], streamed: bool = False) -> None:
        """`streamed`: the viewer has this trace already."""
        self.traces, self.index, self.whole_set = traces, 0, len(traces) > 1
        self.probed, self._findings, self.landing = [], {}, {}
        self.shelve(traces)
        self.stale |= {"scope", "set", "trace"} if streamed else {"scope", "set", "trace", "viewer"}

    def select(self, index: int) -> None:
        self.index = index
        self.stale |= {"viewer", "trace"}
        if not self.whole_set:
            self.set_scope(False)

    def set_scope(self, whole_set: bool) -> None:
        self.whole_set, self.probed = whole_set and len(self.traces) > 1, []
        self.stale.add("scope")

    def replace_scope(self, traces: list[Trace]) -> None:
        if self.whole_set:
            self.traces = traces
        else:
            self.traces = [*self.traces[: self.index], *traces, *self.traces[self.index + 1 :]]
        self._findings = {}
        self.stale |= {"scope", "trace"}

    def shelve(self, traces: list[Trace]) -> None:
        first = traces[0]
        what = (
            f"{len(traces)} traces" if len(traces) > 1 else " ".join(first.prompt.text[:48].split())
        )
        kind = method_name(first.run.method) + " replay" * (first.kind == "replay")
        self.shelf[f"{next(self._numbers)}. {kind}: {what}"] = traces
        self.shelf = dict(list(self.shelf.items())[-self._shelf_size :])
        self.stale.add("shelf")
