"""The page's charts as Plotly figures. They are taken from the reports that the page draws."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from dflash2.errors import UserError
from tracing.api.arguments import sources_of
from tracing.api.comparing import Runs, side_by_side
from tracing.api.notices import warn_of_set
from tracing.api.signatures import takes
from tracing.api.whatif_arguments import question_of
from tracing.counters.readings import CounterFile
from tracing.engines.interface import Progress, silent
from tracing.features.bench.bench_report import bench_report
from tracing.features.compare import Scoreboard
from tracing.features.compare.charts import runs_chart, scoreboard_charts
from tracing.features.doctor import doctor_report, examine
from tracing.features.servers import (
    counters_report,
    fewer_drafts,
    server_files,
    summarize_counters,
)
from tracing.features.servers.fewer_drafts_report import fewer_drafts_report
from tracing.features.servers.server_comparison_report import server_comparison_report
from tracing.features.servers.speed_report import speed_report
from tracing.features.viewer.acceptance_report import acceptance_report
from tracing.features.whatif import WhatIfQuestion, exact_if_drafted, quick_whatif
from tracing.features.whatif.own_policy import OwnPolicy
from tracing.features.whatif.policy_chart import policy_charts
from tracing.features.whatif.result import ExactWhatIf
from tracing.format.results import load_results
from tracing.format.trace import Trace
from tracing.kinds.contents import Kind, kinds_at_a_glance
from tracing.report.blocks import Block
from tracing.report.estimates_report import whatif_report
from tracing.report.paper import paper_figure
from tracing.request.own_method import with_own_method
from tracing.request.unused import choices_in
from tracing.runs.tables.trace_set import TraceSet, open_set
from tracing.stats.pooling import set_warnings

_ONLY_FOR_ONE_RUN = "What-if's charts are of one run. Give only that run, or leave out its options."


@takes("Models", "Drafting", "engine_args", without=("draft_sampling",), defaults=False)
def figures(
    *runs: Runs,
    exact: bool = False,
    policies: str | Sequence[str | OwnPolicy] = (),
    costs: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> dict[str, go.Figure]:
    """Return the page's charts as Plotly figures, by name. docs/figures.md lists the names.

    Give one trace or set for its acceptance and what-if, or several to compare them, as one dict
    if they are to have names. A server's counters and the results of `bench` have charts too. A
    chart that the data cannot fill is left out. `exact`, `policies`, `costs` and the options are
    those of `whatif`, and only they can load a model.
    """
    if not runs:
        raise UserError("Give a trace, a set or a server's file, or several to compare.")
    options = with_own_method(options)
    question = question_of(exact, policies, costs, options)
    first, *others = runs
    if others or isinstance(first, Mapping):
        if question.wants_exact or choices_in(options):
            raise UserError(_ONLY_FOR_ONE_RUN)
        return _by_name(_comparison_blocks(runs))
    sources = sources_of(first)
    if results := _benchmark_among(sources):
        if question.wants_exact or choices_in(options):
            raise UserError(f"{results.name} is a benchmark's results, which have no what-if.")
        return _by_name(bench_report(load_results(results)))
    if files := server_files(sources):
        return _by_name(_server_blocks(files, question))

    traces = open_set(sources)
    simulated: ExactWhatIf | None
    if question.wants_exact:
        simulated = question.simulate(traces, progress)
        estimates = quick_whatif(traces, False, {})
    else:
        estimates = quick_whatif(traces, False, options)
        simulated = exact_if_drafted(traces)
    warn_of_set(simulated.warnings if simulated else set_warnings(traces))
    blocks = [*_trace_blocks(traces), *whatif_report(estimates)]
    if simulated:
        blocks += policy_charts(simulated, [policy.spec for policy in question.asked_policies])
    return _by_name(blocks)


def _trace_blocks(traces: TraceSet) -> list[Block]:
    return [*acceptance_report(traces), *doctor_report(examine(traces))]


def _comparison_blocks(runs: Sequence[Runs]) -> list[Block]:
    sides = side_by_side(runs)
    if isinstance(sides, Scoreboard):
        return [runs_chart(sides), *scoreboard_charts(sides)]
    return server_comparison_report(sides)


def _benchmark_among(sources: Sequence[Trace | Path]) -> Path | None:
    """The file of `bench`'s results, if the only source is that file or its folder."""
    if len(sources) != 1 or not isinstance(sources[0], Path):
        return None
    path = sources[0] / "results.json" if sources[0].is_dir() else sources[0]
    return path if path.is_file() and Kind.BENCHMARK in kinds_at_a_glance(path) else None


def _server_blocks(files: list[CounterFile], question: WhatIfQuestion) -> list[Block]:
    """The reports of one server's file: its counters, its speeds, and fewer drafts."""
    if len(files) > 1:
        raise UserError("A server's files are never pooled. Give each as an argument of its own.")
    (file,) = files
    blocks = speed_report(file.name, file.speeds)
    counts_by_slot = False
    if file.readings:
        summary = summarize_counters(file)
        blocks = [*counters_report(summary), *blocks]
        counts_by_slot = bool(summary.survival)
    # Without counts by slot the chart is left out. If what-if was asked for, though,
    # `fewer_drafts` is called all the same, so that its refusal says what the file lacks.
    asked_for_whatif = bool(question.costs or question.needs_text)
    if counts_by_slot or asked_for_whatif:
        estimates = fewer_drafts(files, question.costs, question.needs_text)
        warn_of_set(estimates.warnings)
        blocks += fewer_drafts_report(estimates)
    return blocks


def _by_name(blocks: Sequence[Block]) -> dict[str, go.Figure]:
    """The figures of the charts among some blocks. A name that comes again gets "-2", and so on."""
    named = {}
    times_seen: Counter[str] = Counter()
    for block in blocks:
        chart = block if block["type"] == "chart" else block.get("chart")
        if chart:
            name = chart["name"]
            times_seen[name] += 1
            if times_seen[name] > 1:
                name += f"-{times_seen[name]}"
            named[name] = go.Figure(paper_figure(chart))
    return named
