"""What the app knows of a person: their runs, their job and its results. Never where they are.

A *scope* names what a view is about: a run's id, or `ID:N` for its trace number N, from 1.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dflash2.errors import UserError
from tracing.analysis.doctor import Finding
from tracing.analysis.exact.tallies import Tallies
from tracing.figures.tour import Speeds
from tracing.format.trace import Run, Trace, content_hash, snapshot
from tracing.request.prompt_files import PromptFile
from tracing.store.library import SavedRun
from tracing.tables.paged_trace import PagedTrace
from tracing.tables.trace_set import TraceSet
from tracing.ui.jobs import Job, JobQueue
from tracing.ui.site import VISITOR_PATIENCE_SECONDS, Site
from tracing.ui.stores import LibraryStore, MemoryStore, Store

_OPEN_AT_ONCE, _MOST_VISITORS, _VISITOR_IDLE_SECONDS = 8, 300, 3600


@dataclass
class Experiments:
    """What jobs have found out about a scope. It lasts until the app ends."""

    probed: list[Finding] = field(default_factory=list)
    checked: list[Finding] = field(default_factory=list)
    verify_seconds: list[float] | None = None
    # For exact what-if: how each answer was drafted, with the options for that, and the result.
    drafting: tuple[list[Run], dict[str, Any]] | None = None
    tallies: Tallies | None = None


@dataclass
class Scope:
    run: SavedRun
    whole: TraceSet
    number: int | None  # None for all of a set

    @cached_property
    def traces(self) -> TraceSet:
        return self.whole if self.number is None else self.whole.only([self.number])

    @cached_property
    def trace(self) -> PagedTrace:
        """The one that it names, or a set's first."""
        return PagedTrace(self.traces.only([0]) if self.number is None else self.traces)

    @property
    def name(self) -> str:
        part = self.number is not None and len(self.whole) > 1
        return self.run.name + (f", trace {(self.number or 0) + 1}" if part else "")

    @cached_property
    def key(self) -> str:
        return content_hash(self.run.id, [header.fingerprint for header in self.traces.headers])


class Recent:
    """The last few values by key. Two threads that want one value make it once."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._cells: OrderedDict[Hashable, tuple[threading.Lock, list[Any]]] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], Any]) -> Any:
        with self._lock:
            lock, cell = self._cells.setdefault(key, (threading.Lock(), []))
            self._cells.move_to_end(key)
            if len(self._cells) > self._size:
                self._cells.popitem(last=False)
        with lock:
            cell[:] = cell or [make()]
            return cell[0]


class Workspace:
    def __init__(self, site: Site, queue: JobQueue, recent: Recent) -> None:
        self.site, self.queue, self._recent = site, queue, recent
        self.store: Store = MemoryStore(site) if site.shared else LibraryStore(site)
        self.job: Job | None = None
        self._stopping: Job | None = None  # the one before, which may not have saved its run yet
        self.prompt_file: PromptFile | None = None  # read, and waiting to be run
        self.last_view = Recent(1)  # of an answer under a policy
        self.speeds: Speeds | None = None
        self.seen = time.monotonic()
        self._experiments: dict[str, Experiments] = {}
        self._starting = threading.Lock()

    def scope(self, name: str) -> Scope:
        run_id, _, number = name.partition(":")
        if self.growing(name):
            raise UserError("That answer is still being written. Wait for its end, or stop it.")
        run = self.store.find(run_id)
        key = (run.id, self.store.version(run))
        whole: TraceSet = self._recent.get(key, lambda: self.store.open(run))
        if number and not (number.isdecimal() and 1 <= int(number[:9]) <= len(whole)):
            raise UserError(f"{run.name} has no trace {number[:9]}. It has {len(whole)}.")
        index = int(number) - 1 if number else None if len(whole) + len(whole.skipped) > 1 else 0
        return self._recent.get((*key, index), lambda: Scope(run, whole, index))

    def growing(self, name: str) -> Trace | None:
        """The steps so far, if this scope is an answer that is being written."""
        jobs = (job for job in (self.job, self._stopping) if job)
        trace = next((job.trace for job in jobs if job.run_id == name.partition(":")[0]), None)
        return trace and snapshot(trace)

    def experiments(self, scope: Scope) -> Experiments:
        return self._experiments.setdefault(scope.key, Experiments())

    def start(self, work: Callable[[Job], str], request: Hashable) -> Job:
        """A person has one job at a time. The same `request` again, as by a double click, is it."""
        with self._starting:
            if (job := self.job) and not job.done and not job.stopped:
                if job.request == request:
                    return job
                raise UserError("Something is running already. Wait for it, or press Stop.")
            job = Job(work, VISITOR_PATIENCE_SECONDS if self.site.shared else None, request)
            self.queue.submit(job)
            if self.job and self.job.trace:
                self._stopping = self.job
            self.job = job
            return job


class People:
    """Without a password there is one person, the owner, in however many tabs."""

    def __init__(self, site: Site) -> None:
        self._site, self._queue, self._recent = site, JobQueue(), Recent(2 * _OPEN_AT_ONCE)
        self._workspaces: OrderedDict[str, Workspace] = OrderedDict()

    def workspace(self, login: str) -> Workspace:
        key, now = login if self._site.shared else "", time.monotonic()
        own = self._workspaces.pop(key, None) or Workspace(self._site, self._queue, self._recent)
        own.seen = now
        for other, oldest in list(self._workspaces.items()):
            if len(self._workspaces) < _MOST_VISITORS and now - oldest.seen < _VISITOR_IDLE_SECONDS:
                break
            del self._workspaces[other]
        self._workspaces[key] = own
        return own
