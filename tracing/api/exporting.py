"""Traces as files and pages for others."""

from pathlib import Path
from typing import Literal

from tracing.api.arguments import Traces, open_traces
from tracing.features.export import check_export, in_iframe, save_export, trace_page
from tracing.stats.pooling import file_notes


def export(
    traces: Traces,
    out: str | Path,
    *,
    table: Literal["steps", "slots"] = "steps",
    steps: str | None = None,
    redact: bool = False,
) -> Path:
    """Write `.html`, `.json`, `.svg`, `.csv` or `.parquet`, by the ending, and return the path.

    `steps` is "A:B", without B, or "N".
    """
    out = Path(out)
    check_export(out, table)
    return save_export(open_traces(traces, file_notes), out, table, steps, redact)


def to_html(traces: Traces, *, frame: bool = False) -> str:
    """Return the HTML of a page that needs no other file. `frame` wraps it in an iframe."""
    page = trace_page(open_traces(traces, file_notes))
    return in_iframe(page) if frame else page
