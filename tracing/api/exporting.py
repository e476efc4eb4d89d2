"""Traces as files and pages for others."""

from pathlib import Path
from typing import Literal

from tracing.api.arguments import Traces, open_traces
from tracing.api.notices import warn_of_request
from tracing.engines.listener import Listener
from tracing.features.export import ExportContents, check_export, in_iframe, save_export, trace_page
from tracing.stats.pooling import file_notes


def export(
    traces: Traces,
    out: str | Path,
    *,
    table: Literal["steps", "slots"] = "steps",
    steps: str | None = None,
    redact: bool = False,
    charts: bool = True,
    legend: bool = False,
    context: bool = False,
    probabilities: Literal["drafter", "target"] | None = None,
) -> Path:
    """Write `.html`, `.json`, `.svg`, `.png`, `.csv` or `.parquet`, and return the path.

    `steps` is "A:B", without B, or "N". With `charts=False`, a page is small enough for a post.

    A picture shows one step's lattice. It can have a `legend`, the text before the anchor
    (`context`), and the drafter's or the target's `probabilities`. What the trace does not hold is
    left out, with a warning.
    """
    out = Path(out)
    contents = ExportContents(
        charts=charts, legend=legend, context=context, probabilities=probabilities
    )
    check_export(out, table, contents)
    opened = open_traces(traces, file_notes)
    return save_export(opened, out, table, steps, redact, contents, Listener(warn=warn_of_request))


def to_html(traces: Traces, *, frame: bool = False) -> str:
    """Return the HTML of a page that needs no other file. `frame` wraps it in an iframe."""
    page = trace_page(open_traces(traces, file_notes))
    return in_iframe(page) if frame else page
