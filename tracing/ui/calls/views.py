"""The calls that only read. Each is a function of the ids in the page's address."""

from pydantic import NonNegativeInt

import tracing.runs.trace_names
from dflash2.english import counted
from dflash2.errors import UserError
from tracing.bundled.gallery import EXAMPLES, example
from tracing.bundled.workload import ABOUT, WORKLOAD
from tracing.engines.fetching import is_fetched
from tracing.features.bench.bench_report import bench_report
from tracing.features.bench.saved_benchmarks import saved_benchmarks
from tracing.features.compare.charts import lengths_chart
from tracing.features.compare.comparison_report import comparison_report
from tracing.features.compare.scoreboard_report import costly_text
from tracing.features.lesson import lesson_view
from tracing.features.servers.saved_counters import SCOPE_PREFIX, saved_counters
from tracing.features.viewer import set_reports, trace_reports
from tracing.features.viewer.details import set_table
from tracing.features.whatif import quick_whatif
from tracing.format.results import load_results
from tracing.report import view
from tracing.report.blocks import Block, cautions
from tracing.report.estimates_report import whatif_report
from tracing.report.telling import telling_step
from tracing.report.view import ViewModel
from tracing.runs import library
from tracing.runs.tables.pages import PAGE_STEPS
from tracing.stats.pooling import skipped_notes
from tracing.ui import form, kept_files
from tracing.ui.calls.servers import compare_counters
from tracing.ui.history import entries
from tracing.ui.workspace import Scope, Workspace

_EXAMPLES = {f"example-{bundled.name}": bundled for bundled in EXAMPLES}  # by run id
_WORKLOAD = {bundled.id: bundled for bundled in WORKLOAD}  # by run id
_MOST_SKIPPED_NOTES = 2
_NOT_WHOLE = {  # by a run's status
    "cancelled": "This set was stopped early",
    "failed": "This set ended in an error",
    "unfinished": "This set is still running, or its job was killed",
}


def site(workspace: Workspace) -> ViewModel:
    """What this person may do here, and where a page with no address starts."""
    given = workspace.store.given()
    return {
        "start": given[0].id if given else next(iter(_EXAMPLES)),
        "workload": list(_WORKLOAD),
        "aboutWorkload": ABOUT,
        "startCounters": workspace.site.counters,
        "form": None if workspace.site.view_only else form.form(workspace.site),
        "owner": workspace.site.owner_runs,
        "shared": workspace.site.shared,
        "startsOnExample": not given,
        "startId": workspace.site.start_id,
        "canDelete": not workspace.site.view_only,
        "library": None if workspace.site.shared else str(library.runs_folder()),
    }


def runs(workspace: Workspace) -> ViewModel:
    """All that the person can open, and whether the app's models are downloaded."""
    store = workspace.store
    saved = store.saved()
    benchmarks = {} if workspace.site.shared else saved_benchmarks()
    counters = {} if workspace.site.shared else saved_counters()
    saved_ids = {run.id for run in saved}
    given = [run for run in store.given() if run.id not in saved_ids]
    examples = entries(library.examples())
    workload = entries(library.workload())
    return {
        "saved": entries(store.with_results(saved)),
        "given": entries(store.with_results(given)),
        "examples": [entry | {"notice": _EXAMPLES[entry["id"]].notice} for entry in examples],
        "workload": [entry | {"notice": _WORKLOAD[entry["id"]].notice} for entry in workload],
        "workloadChart": lengths_chart([(entry["name"], entry["length"]) for entry in workload]),
        "benchmarks": list(benchmarks),
        "counters": list(counters),
        "files": kept_files.entries(counters, benchmarks),
        "fetched": workspace.site.view_only or is_fetched(workspace.site.options.models),
    }


def trace(workspace: Workspace, scope: str, step: NonNegativeInt | None = None) -> ViewModel:
    """A trace's head, and the page that holds a step.

    By default that is the first step, or in an example one that is worth showing.
    """
    remark = None
    if growing := workspace.growing(scope):
        name = "The answer so far"
        count = 1
        head = view.growing(growing, len(growing.steps))["head"]
    else:
        opened = workspace.scope(scope)
        name = opened.run.name
        count = len(opened.whole)
        head = view.head(opened.trace)
        head["notices"] = skipped_notes(opened.whole)[:_MOST_SKIPPED_NOTES] + head["notices"]
        if bundled := _EXAMPLES.get(opened.run.id):
            remark = f"Recorded example. {bundled.notice}"
            if step is None:
                step = telling_step(example(bundled.name))
        elif opened.run.id in _WORKLOAD:
            remark = ABOUT
    shown = max(0, min(step or 0, head["steps"] - 1))
    return {
        "name": name,
        "traces": count,
        "remark": remark,
        "head": head,
        "at": shown,
        "page": page(workspace, scope, shown // PAGE_STEPS) if head["steps"] else None,
    }


def outline(workspace: Workspace, scope: str, known: NonNegativeInt = 0) -> ViewModel:
    """A trace's head and outline. While the answer is being written, only from step `known` on."""
    if growing := workspace.growing(scope):
        return view.growing(growing, min(known, len(growing.steps)))
    paged = workspace.scope(scope).trace
    return {"head": view.head(paged), "outline": view.outline(paged)}


def page(workspace: Workspace, scope: str, number: NonNegativeInt) -> ViewModel:
    """A page of a trace's steps."""
    if growing := workspace.growing(scope):
        return view.growing_page(growing, number)
    paged = workspace.scope(scope).trace
    if number * PAGE_STEPS >= paged.header.steps:
        raise UserError("The trace has no such step. Reload the page.")
    return view.page(paged, number)


def reports(workspace: Workspace, scope: str) -> ViewModel:
    """The reports that stand beside one trace."""
    opened = workspace.scope(scope)
    return workspace.worded(trace_reports(opened.trace, workspace.experiments(opened).findings))


def whole_set(workspace: Workspace, scope: str) -> ViewModel:
    """The reports of a set, with a table of its traces and where it is weak."""
    opened = workspace.scope(scope)
    experiments = workspace.experiments(opened)
    traces = opened.traces
    spots = []
    if any(header.steps for header in traces.headers):
        spots = costly_text(workspace.scoreboard([scope]))
    shown = set_reports(traces, [set_table(traces), *spots], experiments.findings)
    shown["verdicts"] = cautions(_why_not_whole(workspace, opened)) + shown["verdicts"]
    about = {"name": opened.name, "traces": len(traces), "redacted": traces.has_redacted()}
    return about | workspace.worded(shown)


def _why_not_whole(workspace: Workspace, opened: Scope) -> list[str]:
    """A sentence on why a set lacks some of its prompts, if it does."""
    # The scope may be older than the header, which a job writes last.
    (run,) = workspace.store.with_results([workspace.store.find_afresh(opened.run.id)])
    if run.status not in _NOT_WHOLE:
        return []
    answers = counted(len(opened.whole), "answer")
    return [f"{_NOT_WHOLE[run.status]}, so the figures cover only the {answers} that it saved."]


def whatif(workspace: Workspace, scope: str) -> ViewModel:
    """The quick estimates, with speeds if the scope has been calibrated."""
    opened = workspace.scope(scope)
    seconds = workspace.experiments(opened).verify_seconds
    traces = opened.traces.calibrated(seconds) if seconds else opened.traces
    blocks = whatif_report(quick_whatif(traces, False, {}))
    return {
        "name": opened.name,
        "traces": len(opened.whole),
        "redacted": traces.has_redacted(),
        "blocks": workspace.worded(blocks),
    }


def trace_names(workspace: Workspace, scope: str) -> list[str]:
    """What each trace of the scope's whole run is called."""
    return tracing.runs.trace_names.trace_names(workspace.scope(scope).whole)


def redacted_scopes(workspace: Workspace, scopes: list[str]) -> list[str]:
    """The scopes that hold a redacted trace."""
    return [scope for scope in scopes if workspace.scope(scope).traces.has_redacted()]


def compare(workspace: Workspace, scopes: list[str]) -> list[Block]:
    """The scoreboard of some scopes, against the first."""
    if any(scope.startswith(SCOPE_PREFIX) for scope in scopes):
        return compare_counters(workspace, scopes)
    return workspace.worded(comparison_report(workspace.scoreboard(scopes)))


def benchmark(workspace: Workspace, name: str) -> list[Block]:
    """The report of a saved benchmark."""
    if workspace.site.shared or name not in saved_benchmarks():
        raise UserError("That benchmark is not here. Choose another in Runs.")
    return bench_report(load_results(saved_benchmarks()[name]))


def lesson(workspace: Workspace) -> ViewModel:
    return lesson_view()


def request(workspace: Workspace, scope: str) -> ViewModel:
    """What was asked and answered, and the settings that would ask it again."""
    opened = workspace.scope(scope)
    text = opened.trace.text
    settings = form.of_trace(workspace.site, text)
    saved_form = opened.run.settings.get("form")
    if isinstance(saved_form, dict):  # as it was typed; an earlier release's lacks later fields
        settings |= saved_form
    return {
        "prompt": text.prompt.text,
        "messages": text.prompt.messages,
        "tools": text.prompt.tools,
        "answer": text.output.text,
        "settings": settings,
    }


CALLS = (
    site,
    runs,
    trace,
    outline,
    page,
    reports,
    whole_set,
    whatif,
    trace_names,
    redacted_scopes,
    compare,
    benchmark,
    lesson,
    request,
)
