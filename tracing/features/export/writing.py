"""Exports: one self-contained page, or a table."""

import codecs
import csv
import html
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dflash2 import atomic
from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.features.export.excerpt import excerpt, step_range
from tracing.features.export.picture import lattice_svg
from tracing.features.export.redaction import redacted
from tracing.features.export.selection import selection, selection_report
from tracing.features.viewer import set_reports, trace_reports
from tracing.format import disk
from tracing.format.trace import dumps
from tracing.report import bundle
from tracing.report.estimates_report import whatif_report
from tracing.report.view import whole
from tracing.request.flags import for_the_command_line
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.tables.trace_set import TraceSet, open_set
from tracing.stats.frames import frame_in_parts
from tracing.stats.hindsight import estimates


def check_export(out: Path, table: str) -> None:
    """Call before the traces are read, which may take minutes."""
    disk.check_writable(out)
    if out.suffix.lower() not in (".html", ".htm", ".csv", ".parquet", ".json", ".svg"):
        raise UserError("An export's name must end in .html, .csv or .parquet, or .json or .svg.")
    if table not in ("steps", "slots"):
        raise UserError(Advice(Use("table"), f" must be steps or slots, not {table!r}."))


def shared_part(traces: TraceSet, steps: str | None, redact: bool) -> TraceSet:
    """Only these steps, and without the text."""
    if steps is None and not redact:
        return traces
    if steps is not None and len(traces) > 1:
        raise UserError(
            f"An excerpt is of one trace, and these are {len(traces)}. Give one of them."
        )
    parts = (traces.load(number) for number in range(len(traces)))
    if steps is not None:
        parts = (excerpt(one, step_range(steps, len(one.steps))) for one in parts)
    return open_set(list(map(redacted, parts) if redact else parts))


def save_export(
    traces: TraceSet, out: Path, table: str, steps: str | None = None, redact: bool = False
) -> Path:
    if out.exists() and any(
        (path := traces.path(i)) and out.samefile(path) for i in range(len(traces))
    ):
        raise UserError(Advice(Use("out"), " would overwrite the source. Choose another name."))
    if out.suffix.lower() == ".svg":  # the steps after it stay, for the final text
        count = sum(header.steps for header in traces.headers)
        if len(traces) > 1 or steps is None or len(chosen := step_range(steps, count)) > 1:
            raise UserError(
                Advice(
                    "An SVG shows one step of one trace. Choose it with ", Use("steps", "N"), "."
                )
            )
        return atomic.write(
            out, lattice_svg(PagedTrace(shared_part(traces, None, redact)), chosen[0])
        )
    traces = shared_part(traces, steps, redact)
    with atomic.replacing(out) as scratch, scratch.open("wb") as file:
        write_export(traces, file, out.suffix.lower(), table)
    return out


def write_export(traces: TraceSet, file: BinaryIO, ending: str, table: str = "steps") -> None:
    if ending in (".html", ".htm"):
        file.write(trace_page(traces).encode())
    elif ending == ".json":
        if len(traces) > 1:
            raise UserError(
                f"JSON holds one trace, and these are {len(traces)}. Choose one of them."
            )
        file.write(dumps(traces.load(0)))
    elif ending == ".csv":
        file.write(codecs.BOM_UTF8)  # without the mark, Excel does not read it as UTF-8
        for number, part in enumerate(frame_in_parts(traces, table)):
            file.write(_csv(part, header=number == 0).encode())
    else:
        parts = (
            pa.Table.from_pandas(x, preserve_index=False) for x in frame_in_parts(traces, table)
        )
        with pq.ParquetWriter(file, (first := next(parts)).schema) as writer:
            for rows in chain([first], parts):
                writer.write_table(rows)


def _csv(frame: pd.DataFrame, header: bool) -> str:
    """A spreadsheet would run a text that starts like a formula, so an apostrophe goes first."""
    for name in map(str, frame.select_dtypes("string").columns):
        risky = frame[name].str.contains(r"^(?:\s*[=+\-@]|[\t\r'])", na=False)
        frame[name] = frame[name].mask(risky, "'" + frame[name])
    return frame.to_csv(
        index=False, header=header, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n"
    )


def trace_page(traces: TraceSet) -> str:
    chosen, views = selection(traces), {}
    for number in chosen:
        trace = PagedTrace(traces.only([number]))
        views[number] = whole(trace) | {"reports": for_the_command_line(trace_reports(trace))}
    content = {"traces": views, "whatif": whatif_report(estimates(traces), list(chosen))}
    if len(traces) + len(traces.skipped) > 1:
        reports = set_reports(traces, selection_report(traces, chosen), (), list(chosen))
        content["set"] = for_the_command_line(reports)
    title = f"{len(traces):,} traces" if len(traces) > 1 else traces.headers[0].prompt_start[:60]
    return bundle.report_page(title, content)


def framed(document: str) -> str:
    return (
        f'<iframe srcdoc="{html.escape(document)}" sandbox="allow-scripts allow-downloads" '
        'title="DFlash2 Lens" style="width:100%;height:900px;border:0"></iframe>'
    )
