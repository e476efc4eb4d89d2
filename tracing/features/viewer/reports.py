"""The reports that stand beside one trace, or for a set."""

from collections.abc import Sequence

from tracing.features.doctor import Finding, doctor_report, examine, verdicts_report
from tracing.features.viewer.acceptance_report import HISTOGRAM, acceptance_report
from tracing.features.viewer.details import run_report
from tracing.report.blocks import Block
from tracing.report.view import ViewModel
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.tables.trace_set import TraceSet


def trace_reports(trace: PagedTrace, probed: Sequence[Finding] = ()) -> ViewModel:
    """The reports beside one trace. `probed` is what a probe or a check has found."""
    diagnosis = examine(trace.trace_set, experiments=probed)
    charts = acceptance_report(trace.trace_set)
    return {
        "warnings": diagnosis.warnings,
        "histogram": next((block for block in charts if block.get("title") == HISTOGRAM), None),
        "doctor": doctor_report(diagnosis),
        "acceptance": [block for block in charts if block.get("title") != HISTOGRAM],
        "details": run_report(trace.text),
    }


def set_reports(
    traces: TraceSet,
    tables: list[Block],
    probed: Sequence[Finding] = (),
    reachable: Sequence[int] | None = None,
) -> ViewModel:
    """The reports for a set, with the caller's own `tables` among them.

    An open table follows the summary, and a folded one follows the charts.
    `probed` is what a probe or a check has found. A click leads into the `reachable` traces, by
    default into any.
    """
    blocks = acceptance_report(traces, reachable)
    kinds = [block["type"] for block in blocks]
    first_chart = kinds.index("chart") if "chart" in kinds else len(blocks)
    open_tables = [block for block in tables if not block.get("folded")]
    folded_tables = [block for block in tables if block.get("folded")]
    diagnosis = examine(traces, experiments=probed)
    return {
        "verdicts": verdicts_report(traces, diagnosis, reachable),
        "summary": [*blocks[:first_chart], *open_tables],
        "doctor": doctor_report(diagnosis, reachable),
        "acceptance": [*blocks[first_chart:], *folded_tables],
    }
