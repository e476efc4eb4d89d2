"""The calls that only read. Each is a function of the ids in the page's address."""

from pydantic import NonNegativeInt

from dflash2.errors import UserError
from tracing.bundled.gallery import EXAMPLES, example
from tracing.engines.fetching import is_fetched
from tracing.features.bench.bench_report import bench_report
from tracing.features.bench.saved_benchmarks import saved_benchmarks
from tracing.features.compare.comparison_report import comparison_report
from tracing.features.compare.scoreboard_report import weak_spots
from tracing.features.doctor import doctor_report, examine
from tracing.features.lesson import lesson_view
from tracing.features.servers import counters_report, summarize_counters
from tracing.features.servers.saved_counters import load_counters, saved_counters
from tracing.features.viewer import set_reports, trace_reports
from tracing.features.viewer.details import set_table
from tracing.features.whatif import quick_whatif
from tracing.format.results import load_results
from tracing.report import view
from tracing.report.blocks import Block
from tracing.report.estimates_report import whatif_report
from tracing.report.telling import telling_step
from tracing.report.view import ViewModel
from tracing.runs import library
from tracing.runs.tables.pages import PAGE_STEPS
from tracing.stats.pooling import skipped_notes
from tracing.ui import form
from tracing.ui.history import entries
from tracing.ui.wording import for_the_page
from tracing.ui.workspace import Workspace

_EXAMPLES = {f"example-{one.name}": one for one in EXAMPLES}


def site(own: Workspace) -> ViewModel:
    """What this person may do here, and where a page with no address starts."""
    here = own.site
    return {
        "start": next((run.id for run in own.store.given()), next(iter(_EXAMPLES))),
        "startCounters": here.counters,
        "form": None if here.view_only else form.form(here),
        "owner": here.owner_runs,
        "shared": here.shared,
        "canDelete": not here.view_only,
        "library": None if here.shared else str(library.runs_folder()),
    }


def runs(own: Workspace) -> ViewModel:
    saved = own.store.own()
    given = [run for run in own.store.given() if run.id not in {one.id for one in saved}]
    examples = entries(library.examples())
    return {
        "saved": entries(own.store.with_results(saved)),
        "given": entries(own.store.with_results(given)),
        "examples": [one | {"notice": _EXAMPLES[one["id"]].notice} for one in examples],
        "benchmarks": [] if own.site.shared else list(saved_benchmarks()),
        "counters": [] if own.site.shared else list(saved_counters()),
        "fetched": own.site.view_only or is_fetched(own.site.options.models),
    }


def trace(own: Workspace, scope: str, step: NonNegativeInt | None = None) -> ViewModel:
    """Its head, and the page that holds a step: by default a telling one, or the first."""
    if growing := own.growing(scope):
        head, at = view.growing(growing, len(growing.steps))["head"], step or 0
        found = {"name": "The answer so far", "traces": 1, "remark": None}
    else:
        opened = own.scope(scope)
        head, known = view.head(opened.trace), _EXAMPLES.get(opened.run.id)
        head["notices"] = skipped_notes(opened.whole)[:2] + head["notices"]
        at = telling_step(example(known.name)) if known and step is None else step or 0
        remark = known and f"Recorded example. {known.notice}"
        found = {"name": opened.run.name, "traces": len(opened.whole), "remark": remark}
    at = max(0, min(at, head["steps"] - 1))
    first = page(own, scope, at // PAGE_STEPS) if head["steps"] else None
    return found | {"head": head, "at": at, "page": first}


def outline(own: Workspace, scope: str, known: NonNegativeInt = 0) -> ViewModel:
    """With the head. While the answer is being written, only from step `known` on."""
    if growing := own.growing(scope):
        return view.growing(growing, min(known, len(growing.steps)))
    opened = own.scope(scope).trace
    return {"head": view.head(opened), "outline": view.outline(opened)}


def page(own: Workspace, scope: str, number: NonNegativeInt) -> ViewModel:
    if growing := own.growing(scope):
        return view.growing_page(growing, number)
    opened = own.scope(scope).trace
    if number * PAGE_STEPS >= opened.header.steps:
        raise UserError("The trace has no such step. Reload the page.")
    return view.page(opened, number)


def reports(own: Workspace, scope: str) -> ViewModel:
    opened = own.scope(scope)
    found = own.experiments(opened)
    return _worded(trace_reports(opened.trace, [*found.probed, *found.checked]))


def whole_set(own: Workspace, scope: str) -> ViewModel:
    opened = own.scope(scope)
    found, traces = own.experiments(opened), opened.traces
    about = {"name": opened.name, "traces": len(traces)}
    spots = weak_spots(own.scoreboard([scope]), 0) if any(x.steps for x in traces.headers) else []
    return about | _worded(
        set_reports(traces, [set_table(traces), *spots], [*found.probed, *found.checked])
    )


def whatif(own: Workspace, scope: str) -> ViewModel:
    opened = own.scope(scope)
    seconds = own.experiments(opened).verify_seconds
    traces = opened.traces.calibrated(seconds) if seconds else opened.traces
    blocks = whatif_report(quick_whatif(traces, False, {}))
    return {"name": opened.name, "traces": len(opened.whole), "blocks": blocks}


def compare(own: Workspace, scopes: list[str]) -> list[Block]:
    return comparison_report(own.scoreboard(scopes))


def benchmark(own: Workspace, name: str) -> list[Block]:
    if own.site.shared or name not in saved_benchmarks():
        raise UserError("That benchmark is not here. Choose another in Runs.")
    return bench_report(load_results(saved_benchmarks()[name]))


def counters(own: Workspace, name: str) -> list[Block]:
    if own.site.shared:
        raise UserError("An engine's counters are only for the app's owner.")
    file = load_counters(name)
    doctor = for_the_page(doctor_report(examine(None, [file])))
    return [*counters_report(summarize_counters(file)), *doctor]


def lesson(own: Workspace) -> ViewModel:
    return lesson_view()


def request(own: Workspace, scope: str) -> ViewModel:
    """What was asked and answered, and the settings that would ask it again."""
    opened = own.scope(scope)
    text, noted = opened.trace.text, opened.run.settings.get("form")
    return {
        "prompt": text.prompt.text,
        "messages": text.prompt.messages,
        "tools": text.prompt.tools,
        "answer": text.output.text,
        "settings": noted if isinstance(noted, dict) else form.of_trace(own.site, text),
    }


def _worded(reports: ViewModel) -> ViewModel:
    return reports | {"doctor": for_the_page(reports["doctor"])}


CALLS = (
    site,
    runs,
    trace,
    outline,
    page,
    reports,
    whole_set,
    whatif,
    compare,
    benchmark,
    counters,
    lesson,
    request,
)
