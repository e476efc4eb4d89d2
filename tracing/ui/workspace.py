"""What the app knows of a person: their runs, their job and its results. Never where they are.

A *scope* names what a view is about: a run's id, or `ID:N` for its trace number N, from 1.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dflash2.errors import UserError
from tracing.features.compare import Scoreboard
from tracing.features.compare.scoreboard import MOST_RUNS
from tracing.features.doctor.examination import Finding
from tracing.features.inside import Ablation
from tracing.features.whatif import Drafting
from tracing.features.whatif.tallies import Tallies
from tracing.format.trace import Trace, content_hash, snapshot
from tracing.request.prompt_files import PromptFile
from tracing.runs.library import SavedRun
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.tables.trace_set import TraceSet
from tracing.ui.jobs import Job, JobQueue
from tracing.ui.recent import Recent
from tracing.ui.site import MOST_VISITORS, VISITOR_PATIENCE_SECONDS, Site
from tracing.ui.stores import LibraryStore, MemoryStore, Store

_OPEN_AT_ONCE, _OPEN_FOR_VISITORS, _SCOPES_A_RUN, _POLICY_VIEWS = 8, 40, 4, 4
_OPEN_BYTES = 24 << 20  # of all visitors' JSON together. Parsed, it takes about ten times that.
_VISITOR_EXPERIMENTS, _OWNER_EXPERIMENTS, _VISITOR_IDLE_SECONDS = 4, 10_000, 3600


@dataclass
class Experiments:
    """What jobs have found out about a scope. It lasts until the app ends."""

    probed: list[Finding] = field(default_factory=list)
    checked: list[Finding] = field(default_factory=list)
    verify_seconds: list[float] | None = None
    drafting: Drafting | None = None  # for exact what-if
    tallies: Tallies | None = None  # of the policies that were last shown
    seen: Trace | None = None  # with the insides that have been worked out
    ablation: Ablation | None = None  # the last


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


class Workspace:
    def __init__(self, site: Site, queue: JobQueue, recent: Recent, policy_views: Recent) -> None:
        self.site, self.queue, self._recent, self.policy_views = site, queue, recent, policy_views
        self.turn = asyncio.Lock()
        self.store: Store = MemoryStore(site) if site.shared else LibraryStore(site)
        self.job: Job | None = None
        self._stopping: Job | None = None  # the one before, which may not have saved its run yet
        self.prompt_file: PromptFile | None = None  # read, and waiting to be run
        self.seen = time.monotonic()
        self._experiments = Recent(_VISITOR_EXPERIMENTS if site.shared else _OWNER_EXPERIMENTS)
        self._starting = threading.Lock()

    def scope(self, name: str) -> Scope:
        run_id, _, number = name.partition(":")
        if self.growing(name):
            raise UserError("That answer is still being written. Wait for its end, or stop it.")
        run = self.store.find(run_id)
        key = (run.id, self.store.version(run))
        whole, scopes = self._recent.get(
            key, lambda: (self.store.open(run), Recent(_SCOPES_A_RUN)), self.store.weight(run)
        )
        if number and not (number.isdecimal() and 1 <= int(number[:9]) <= len(whole)):
            raise UserError(f"{run.name} has no trace {number[:9]}. It has {len(whole)}.")
        index = int(number) - 1 if number else None if len(whole) + len(whole.skipped) > 1 else 0
        return scopes.get(index, lambda: Scope(run, whole, index))

    def scoreboard(self, names: Sequence[str]) -> Scoreboard:
        runs = {name.partition(":")[0] for name in names}
        if (
            self.site.shared
            and sum(self.store.weight(self.store.find(x)) for x in runs) > _OPEN_BYTES
        ):
            raise UserError("Those runs are too large to compare here. Choose fewer.")
        scopes = list(map(self.scope, names[: MOST_RUNS + 1]))
        return Scoreboard([x.traces for x in scopes], [f"{x.name} ({x.run.id})" for x in scopes])

    def growing(self, name: str) -> Trace | None:
        """The steps so far, if this scope is an answer that is being written."""
        jobs = (job for job in (self.job, self._stopping) if job)
        trace = next((job.trace for job in jobs if job.run_id == name.partition(":")[0]), None)
        return trace and snapshot(trace)

    def experiments(self, scope: Scope) -> Experiments:
        return self._experiments.get(scope.key, Experiments)

    def start(self, work: Callable[[Job], str], request: Hashable) -> Job:
        """A person has one job at a time. The same `request` again, as by a double click, is it."""
        with self._starting:
            if (job := self.job) and not job.done and not job.stopped:
                if job.request == request:
                    return job
                raise UserError("Something is running already. Wait for it, or press Stop.")
            if job:
                self.queue.cancel(job)  # one that was left may still be waiting
            job = Job(work, VISITOR_PATIENCE_SECONDS if self.site.shared else None, request)
            self.queue.submit(job)
            if self.job and self.job.trace:
                self._stopping = self.job
            self.job = job
            return job

    @property
    def holds_something(self) -> bool:
        return bool(self.store.own() or (self.job and not self.job.done))

    def clear(self) -> None:
        if self.job:
            self.queue.cancel(self.job)
        self.store, self.job = MemoryStore(self.site), None


class People:
    """Without a password there is one person, the owner, in however many tabs."""

    def __init__(self, site: Site) -> None:
        recent = Recent(_OPEN_FOR_VISITORS if site.shared else _OPEN_AT_ONCE, _OPEN_BYTES)
        self._site, self._in_common = site, (JobQueue(), recent, Recent(_POLICY_VIEWS))
        self._workspaces: dict[str, Workspace] = {}

    def workspace(self, login: str) -> Workspace:
        key = login if self._site.shared else ""
        if key in self._workspaces:
            self._workspaces[key].seen = time.monotonic()
        self._forget(full=key not in self._workspaces and len(self._workspaces) >= MOST_VISITORS)
        if key not in self._workspaces:
            if len(self._workspaces) >= MOST_VISITORS:
                raise UserError(f"The app is full, with {MOST_VISITORS} visitors. Try again later.")
            self._workspaces[key] = Workspace(self._site, *self._in_common)
        return self._workspaces[key]

    def _forget(self, full: bool) -> None:
        """A newcomer never pushes out someone who has a run or a job."""
        gone = time.monotonic() - _VISITOR_IDLE_SECONDS
        self._workspaces = {
            key: own
            for key, own in self._workspaces.items()
            if own.seen > gone and (not full or own.holds_something)
        }
