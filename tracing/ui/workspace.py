"""What the app knows of a person: their runs, their job and its results. Never where they are.

A *scope* names what a view is about: a run's id, or `ID:N` for its trace number N, from 1.
"""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from dflash2.errors import UserError
from tracing.features.compare import Scoreboard
from tracing.features.compare.scoreboard import MOST_RUNS
from tracing.features.doctor import Finding
from tracing.features.inside import Ablation
from tracing.features.whatif import Drafting
from tracing.features.whatif.tallies import Tallies
from tracing.format.trace import Trace, content_hash, snapshot
from tracing.request.prompt_files import PromptFile
from tracing.runs.library import SavedRun
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.tables.trace_set import TraceSet
from tracing.runs.trace_names import trace_name
from tracing.ui.jobs import Job, JobQueue
from tracing.ui.recent import Recent
from tracing.ui.site import MOST_VISITORS, VISITOR_PATIENCE_SECONDS, Site
from tracing.ui.stores import LibraryStore, Store
from tracing.ui.visitor_store import VisitorStore
from tracing.ui.wording import for_the_page

# How much the caches hold.
_OPEN_AT_ONCE = 8  # runs, for the owner
_OPEN_FOR_VISITORS = 40  # runs, for all visitors together
_OPEN_BYTES = 320 << 20  # of memory, for all visitors' open runs together
_SCOPES_A_RUN = 4
_POLICY_VIEWS = 4
_VISITOR_EXPERIMENTS = 4
_OWNER_EXPERIMENTS = 10_000

_VISITOR_IDLE_SECONDS = 3600
_MOST_DIGITS = 9  # that are read of a trace's number

_Worded = TypeVar("_Worded")


@dataclass
class Experiments:
    """What jobs have found out about a scope. It lasts until the app ends."""

    probed: list[Finding] = field(default_factory=list)
    checked: list[Finding] = field(default_factory=list)
    verify_seconds: list[float] | None = None
    drafting: Drafting | None = None  # for exact what-if
    tallies: Tallies | None = None  # of the policies that were last shown
    with_insides: Trace | None = None  # the trace, with the insides worked out so far
    ablation: Ablation | None = None  # the last that was tried

    @property
    def findings(self) -> list[Finding]:
        return [*self.probed, *self.checked]


@dataclass
class Scope:
    """What a view is about: an opened run, or one of its traces."""

    run: SavedRun
    whole: TraceSet
    number: int | None  # the trace's, from 0; None for all of a set

    @cached_property
    def traces(self) -> TraceSet:
        """The traces that the scope covers."""
        return self.whole if self.number is None else self.whole.only([self.number])

    @cached_property
    def trace(self) -> PagedTrace:
        """The trace that the scope names, or a set's first."""
        return PagedTrace(self.traces.only([0]) if self.number is None else self.traces)

    @property
    def name(self) -> str:
        if self.number is not None and len(self.whole) > 1:
            return f"{self.run.name}, {trace_name(self.whole, self.number)}"
        return self.run.name

    @cached_property
    def key(self) -> str:
        """A hash of the scope's run and of what its traces hold."""
        return content_hash(self.run.id, [header.fingerprint for header in self.traces.headers])


def _trace_index(run: SavedRun, whole: TraceSet, number: str) -> int | None:
    """The index of the trace that a scope's number names, or None if the scope is a whole set."""
    if not number:
        is_set = len(whole) + len(whole.skipped) > 1
        return None if is_set else 0
    digits = number[:_MOST_DIGITS]
    if not (number.isdecimal() and 1 <= int(digits) <= len(whole)):
        raise UserError(f"{run.name} has no trace {digits}. It has {len(whole)}.")
    return int(number) - 1


def _run_id_of(scope_name: str) -> str:
    return scope_name.partition(":")[0]


@dataclass(frozen=True)
class WaitingFile:
    """Requests that were opened, and wait to be run or replayed. A reload finds them."""

    prompts: PromptFile
    counters: str | None = None  # the saved name of the same file's counters


class Workspace:
    """One person's runs, job and results. The queue and the two caches are everyone's."""

    def __init__(
        self, site: Site, queue: JobQueue, open_runs: Recent, policy_views: Recent
    ) -> None:
        self.site = site
        self.queue = queue
        self._open_runs = open_runs
        self.policy_views = policy_views
        self.turn = asyncio.Lock()  # held while one of a visitor's calls is answered
        self.store: Store = VisitorStore(site) if site.shared else LibraryStore(site)
        self.job: Job | None = None
        self._stopping: Job | None = None  # the one before, which may not have saved its run yet
        self.waiting_file: WaitingFile | None = None
        self.last_call = time.monotonic()
        self._experiments = Recent(_VISITOR_EXPERIMENTS if site.shared else _OWNER_EXPERIMENTS)
        self._starting = threading.Lock()

    def worded(self, value: _Worded) -> _Worded:
        """A copy of a text or a report whose advice names only controls that this page has."""
        copy: _Worded = for_the_page(value, self.site)
        return copy

    def scope(self, name: str) -> Scope:
        """Open the scope with this name."""
        run_id, _, number = name.partition(":")
        if self.growing(name):
            raise UserError("That answer is still being written. Wait for its end, or stop it.")
        run = self.store.find(run_id)
        key = (run.id, self.store.version(run))
        whole, scopes = self._open_runs.get(
            key, lambda: (self.store.open(run), Recent(_SCOPES_A_RUN)), self.store.weight(run)
        )
        index = _trace_index(run, whole, number)
        return scopes.get(index, lambda: Scope(run, whole, index))

    def scoreboard(self, names: Sequence[str]) -> Scoreboard:
        """A scoreboard of some scopes, with the first as its baseline."""
        if self.site.shared:
            runs = map(self.store.find, set(map(_run_id_of, names)))
            if sum(map(self.store.weight, runs)) > _OPEN_BYTES:
                raise UserError("Those runs are too large to compare here. Choose fewer.")
        # One more than it takes is enough for the scoreboard to refuse.
        scopes = [self.scope(name) for name in names[: MOST_RUNS + 1]]
        uses = Counter(scope.name for scope in scopes)
        labels = [
            scope.name if uses[scope.name] == 1 else f"{scope.name} ({scope.run.id})"
            for scope in scopes
        ]
        return Scoreboard([scope.traces for scope in scopes], labels)

    def job_making(self, run_id: str) -> Job | None:
        """The job that is to save this run, unless it has ended."""
        for job in (self.job, self._stopping):
            if job and job.run_id == run_id and not job.done:
                return job
        return None

    def growing(self, name: str) -> Trace | None:
        """The steps so far, if this scope is an answer that is being written."""
        job = self.job_making(_run_id_of(name))
        trace = job.trace if job else None  # read once, since the worker may clear it
        if trace is None:
            return None
        trace = snapshot(trace)
        return self.site.private_names.in_trace(trace) if self.site.shared else trace

    def experiments(self, scope: Scope) -> Experiments:
        """What jobs have found out about a scope so far."""
        return self._experiments.get(scope.key, Experiments)

    def start(self, work: Callable[[Job], str], request: Hashable) -> Job:
        """Queue some work as the person's one job.

        The same `request` again, as from a double click, gives the job that is already there.
        """
        with self._starting:
            last = self.job
            if last and not last.done and not last.stopped:
                if last.request == request:
                    return last
                raise UserError("Something is running already. Wait for it, or press Stop.")
            if last:
                self.queue.cancel(last)  # one that was left may still be waiting
            patience = VISITOR_PATIENCE_SECONDS if self.site.shared else None
            job = Job(work, patience, request)
            self.queue.submit(job)
            if self.job and self.job.trace:
                self._stopping = self.job
            self.job = job
            return job

    @property
    def holds_something(self) -> bool:
        """Whether the person has a run, or a job that has not ended."""
        return bool(self.store.saved() or (self.job and not self.job.done))


class People:
    """The workspaces of all who use the app.

    Without a password there is one person, the owner, in however many tabs.
    """

    def __init__(self, site: Site) -> None:
        self._site = site
        self.queue = JobQueue()
        self._open_runs = Recent(_OPEN_FOR_VISITORS if site.shared else _OPEN_AT_ONCE, _OPEN_BYTES)
        self._policy_views = Recent(_POLICY_VIEWS)
        self._workspaces: dict[str, Workspace] = {}

    def workspace(self, login: str) -> Workspace:
        """The workspace of a sign-in. A newcomer gets a new one, if there is room."""
        if self._site.shared and not login:
            raise UserError(
                "The app cannot tell your sign-in from other visitors', so it cannot let you in. "
                "Its owner needs to install a version of Gradio that DFlash2 Lens supports."
            )
        key = login if self._site.shared else ""
        if key in self._workspaces:
            self._workspaces[key].last_call = time.monotonic()
        self._forget(full=key not in self._workspaces and len(self._workspaces) >= MOST_VISITORS)
        if key not in self._workspaces:
            if len(self._workspaces) >= MOST_VISITORS:
                raise UserError(f"The app is full, with {MOST_VISITORS} visitors. Try again later.")
            self._workspaces[key] = Workspace(
                self._site, self.queue, self._open_runs, self._policy_views
            )
        return self._workspaces[key]

    def sign_out(self, login: str) -> None:
        """Stop a visitor's job, and forget their runs."""
        if not self._site.shared:
            return
        workspace = self._workspaces.pop(login, None)
        if workspace and workspace.job:
            self.queue.cancel(workspace.job)

    def _forget(self, full: bool) -> None:
        """Drop the workspaces that have long been idle, and if the app is `full`, the empty ones.

        So a newcomer never pushes out someone who has a run or a job.
        """
        idle_before = time.monotonic() - _VISITOR_IDLE_SECONDS
        self._workspaces = {
            key: workspace
            for key, workspace in self._workspaces.items()
            if workspace.last_call > idle_before and (not full or workspace.holds_something)
        }
