"""The calls that take in files of any kind, and say where the page goes next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dflash2.advice import join_advice
from dflash2.errors import UserError, listed
from tracing.features.bench.saved_benchmarks import add_benchmark
from tracing.features.servers import server_files
from tracing.features.servers.saved_counters import add_counters, scopes_to_compare
from tracing.kinds.contents import Contents, Kind, contents_of, kinds_at_a_glance
from tracing.kinds.refusals import what_it_is, why_nothing_opens
from tracing.request.joining import check_together, joined
from tracing.ui.calls.files import uploaded
from tracing.ui.workspace import WaitingFile, Workspace

Address = dict[str, str]


def open_files(workspace: Workspace, paths: list[str]) -> Address:
    """Open some uploads, each as what it is, and give the page's new address.

    Beside it, `note` tells what that view does not show, and `waiting` names requests that wait.
    """
    with uploaded(workspace, paths) as copies:
        copies.sort(key=lambda path: path.name)
        if workspace.site.shared:
            return _address_of_run(_add_run(workspace, copies), len(copies))
        opening = _Opening(workspace)
        for copy in copies:
            opening.take(contents_of(copy, all_prompts=workspace.site.owner_runs))
        return opening.finish()


def open_traces(workspace: Workspace, paths: list[str], apart: bool = False) -> list[str]:
    """Make one run of some uploaded traces, or if `apart` a run of each, and give the ids."""
    with uploaded(workspace, paths) as copies:
        copies.sort(key=lambda path: path.name)
        if not apart:
            return [_add_run(workspace, copies)]
        if len(copies) > 2:
            raise UserError("Choose two files, for A and B, or one for B.")
        counters = [] if workspace.site.shared else server_files(copies)
        if counters:
            return scopes_to_compare(list(map(add_counters, counters)))
        return [_add_run(workspace, [copy]) for copy in copies]


def _add_run(workspace: Workspace, files: Sequence[Path]) -> str:
    """Make a run of some traces, and give its id. Of a visitor's other files little is read."""
    try:
        return workspace.store.add_files(files)
    except UserError:
        if not workspace.site.shared:
            raise
        kinds = kinds_at_a_glance(files[0])
        if not kinds or Kind.TRACES in kinds:
            raise
        raise UserError(
            f"{files[0].name} {what_it_is(kinds)}. In a shared app, only traces can be opened."
        ) from None


def _address_of_run(run_id: str, file_count: int) -> Address:
    return {"view": "set" if file_count > 1 else "inspect", "run": run_id}


@dataclass
class _Opening:
    """The owner's files of one Open, sorted by what they hold."""

    workspace: Workspace
    traces: list[Path] = field(default_factory=list)
    benchmarks: list[str] = field(default_factory=list)  # by the names of their saved copies
    counters: list[str] = field(default_factory=list)
    requests: list[WaitingFile] = field(default_factory=list)
    # Files with both answers and counters are never joined: each server has its own verdict.
    served_names: list[str] = field(default_factory=list)
    last_served: WaitingFile | None = None
    unusable: list[Contents] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def take(self, contents: Contents) -> None:
        """Keep what one file holds, or note why it cannot be used."""
        if not contents.kinds or contents.kinds == Kind.SERVER_OUTPUT:
            self.unusable.append(contents)
        if Kind.TRACES in contents.kinds:
            self.traces.append(contents.path)
        try:
            if Kind.BENCHMARK in contents.kinds:
                self.benchmarks.append(add_benchmark(contents.path))
            if contents.counters:
                self.counters.append(add_counters(contents.counters))
            if Kind.PROMPTS in contents.kinds:
                self._take_requests(contents)
        except UserError as error:
            self.notes.append(error.message)

    def _take_requests(self, contents: Contents) -> None:
        holds = f"{contents.path.name} {what_it_is(contents.kinds)}."
        if self.workspace.site.view_only:
            raise UserError(f"{holds} This app only views, so it cannot run or replay them.")
        if contents.prompts is None:
            raise UserError(f"{holds} The requests cannot be read: " + contents.prompts_problem)
        file = WaitingFile(contents.prompts, self.counters[-1] if contents.counters else None)
        if Kind.ANSWERS in contents.kinds and contents.counters:
            self.served_names.append(contents.path.name)
            self.last_served = file
        else:
            check_together([earlier.prompts for earlier in self.requests] + [file.prompts])
            self.requests.append(file)

    def finish(self) -> Address:
        """The address of what was opened, with a note on the rest. With nothing, it is refused."""
        run = self._run_of_traces()
        waiting = self._waiting_file()
        places = [run] if run else []
        places += [{"view": "bench", "bench": name} for name in self.benchmarks]
        places += [{"view": "counters", "log": name} for name in self.counters]
        if not places and not waiting:
            raise UserError(join_advice(" ", self.notes))
        address = {"view": "runs"}
        if waiting:
            self.workspace.waiting_file = waiting
            address["waiting"] = waiting.prompts.name
            places = [place for place in places if place.get("log", "") != waiting.counters]
        if len(places) == 1 and not waiting:
            address = places[0]
        elif len(places) == len(self.counters) and not waiting:
            first, *others = scopes_to_compare(self.counters)
            address = {"view": "compare", "a": first, "b": ",".join(others)}
        elif places:
            self.notes.insert(0, self._where_they_are(has_run=bool(run)))
        if self.notes:
            address["note"] = self.workspace.worded(join_advice(" ", self.notes))
        return address

    def _run_of_traces(self) -> Address | None:
        """Make a run of the traces. Files of no known kind go in as damaged ones, and are named."""
        files = list(self.traces)
        for contents in self.unusable:
            if self.traces and not contents.kinds:
                files.append(contents.path)
            else:
                self.notes.append(why_nothing_opens(contents))
        if not files:
            return None
        files.sort(key=lambda path: path.name)
        try:
            return _address_of_run(self.workspace.store.add_files(files), len(files))
        except UserError as error:
            self.notes.append(error.message)
            return None

    def _waiting_file(self) -> WaitingFile | None:
        """The requests to show before they are run or replayed, if there are any."""
        if len(self.served_names) == 1 and not self.requests:
            return self.last_served
        if self.served_names:
            names = listed(self.served_names)
            self.notes.append(f"To replay the answers in {names}, open one file at a time.")
        if len(self.requests) > 1:
            return WaitingFile(joined([file.prompts for file in self.requests]))
        return self.requests[0] if self.requests else None

    def _where_they_are(self, has_run: bool) -> str:
        places = []
        if has_run:
            places.append("The traces are under “Your runs”.")
        if self.counters:
            places.append("The counters are under “Servers' counters”.")
        if self.benchmarks:
            places.append("The benchmark's results are under “Benchmarks”.")
        return " ".join(places)


CALLS = (open_files, open_traces)
