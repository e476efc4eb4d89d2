"""Exports: one self-contained page, or a table."""

import codecs
import csv
import html
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dflash2 import atomic
from dflash2.advice import Advice, Use
from dflash2.english import quoted
from dflash2.errors import UserError
from tracing.engines.listener import NOBODY, Listener
from tracing.features.doctor import Finding, between_engines
from tracing.features.export.contents import PAGE_ENDINGS, PICTURE_ENDINGS, ExportContents
from tracing.features.export.excerpt import excerpt, step_range
from tracing.features.export.picture import lattice_picture
from tracing.features.export.redaction import redacted_set
from tracing.features.export.selection import selection, selection_report
from tracing.features.export.small_page import small_page
from tracing.features.viewer import set_reports, trace_reports
from tracing.features.whatif import exact_if_drafted, exact_report
from tracing.format import disk
from tracing.format.trace import dumps
from tracing.report import bundle
from tracing.report.blocks import Block
from tracing.report.estimates_report import whatif_report
from tracing.report.view import whole
from tracing.request.flags import for_the_command_line
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.tables.trace_set import TraceSet, open_set
from tracing.runs.trace_names import trace_names
from tracing.stats.frames import frame_in_parts
from tracing.stats.hindsight import estimates

_USUAL_CONTENTS = ExportContents()


@dataclass(frozen=True)
class Opening:
    """Where an exported page opens: its step, and the other path that is drawn in the lattice."""

    step: int
    path: str = ""


def check_export(out: Path, table: str, contents: ExportContents = _USUAL_CONTENTS) -> None:
    """Refuse a wrong file name or choice. Call it before reading traces, which may take minutes."""
    disk.check_writable(out)
    ending = out.suffix.lower()
    if ending not in (*PAGE_ENDINGS, *PICTURE_ENDINGS, ".csv", ".parquet", ".json"):
        raise UserError("An export's name must end in .html, .json, .svg, .png, .csv or .parquet.")
    contents.check(ending)
    if table not in ("steps", "slots"):
        raise UserError(Advice(Use("table"), f" must be steps or slots, not {quoted(table)}."))


def _shared_part(traces: TraceSet, steps: str | None, redact: bool) -> TraceSet:
    """The part of the traces to share: only `steps` if given, and without the text if `redact`."""
    if steps is not None:
        _check_is_one(traces)
        trace = traces.load(0)
        traces = open_set(excerpt(trace, step_range(steps, len(trace.steps))))
    return redacted_set(traces) if redact else traces


def _check_is_one(traces: TraceSet) -> None:
    if len(traces) > 1:
        raise UserError(
            f"An excerpt is of one trace, and these are {len(traces)}. Give one of them."
        )


def save_export(
    traces: TraceSet,
    out: Path,
    table: str,
    steps: str | None = None,
    redact: bool = False,
    contents: ExportContents = _USUAL_CONTENTS,
    listener: Listener = NOBODY,
) -> Path:
    """Write the traces to `out`, in the format that its ending names.

    The listener is warned of what a picture was to have, but the trace does not hold.
    """
    if _is_a_source(out, traces):
        raise UserError(Advice(Use("out"), " would overwrite the source. Choose another name."))
    ending = out.suffix.lower()
    if ending in PICTURE_ENDINGS:
        step = _pictured_step(traces, steps)
        uncut = _shared_part(traces, None, redact)  # the later steps stay, for the final text
        return atomic.write(
            out, lattice_picture(PagedTrace(uncut), step, ending, contents, listener)
        )
    with atomic.replacing(out) as scratch, scratch.open("wb") as file:
        write_export(traces, file, ending, table, steps, redact, charts=contents.charts)
    return out


def _is_a_source(out: Path, traces: TraceSet) -> bool:
    if not out.exists():
        return False
    paths = (traces.path(number) for number in range(len(traces)))
    return any(out.samefile(path) for path in paths if path is not None)


def _pictured_step(traces: TraceSet, steps: str | None) -> int:
    """The one step that a picture is to show."""
    if len(traces) == 1 and steps is not None:
        chosen = step_range(steps, traces.headers[0].steps)
        if len(chosen) == 1:
            return chosen[0]
    raise UserError(
        Advice("A picture shows one step of one trace. Choose it with ", Use("steps", "N"), ".")
    )


def write_export(
    whole_set: TraceSet,
    file: BinaryIO,
    ending: str,
    table: str,
    steps: str | None,
    redact: bool,
    opening: Opening | None = None,
    charts: bool = True,
) -> None:
    """Write the traces as a page, JSON, CSV or Parquet, as the file name's `ending` says."""
    if ending == ".json" and len(whole_set) > 1:
        raise UserError(
            f"JSON holds one trace, and these are {len(whole_set)}. Choose one of them."
        )
    if ending in PAGE_ENDINGS and not charts:
        file.write(_page_without_charts(whole_set, steps, redact).encode())
        return
    traces = _shared_part(whole_set, steps, redact)
    if ending in PAGE_ENDINGS:
        # Two engines' lattices can be compared only while they have their tokens.
        findings = between_engines(whole_set, quoting=False) if redact else []
        file.write(trace_page(traces, findings, opening).encode())
    elif ending == ".json":
        file.write(dumps(traces.load(0)))
    elif ending == ".csv":
        file.write(codecs.BOM_UTF8)  # without the mark, Excel does not read it as UTF-8
        for number, part in enumerate(frame_in_parts(traces, table)):
            file.write(_csv(part, header=number == 0).encode())
    else:
        _write_parquet(traces, file, table)


def _page_without_charts(traces: TraceSet, steps: str | None, redact: bool) -> str:
    """The small page of one trace's `steps`, or of all its steps."""
    _check_is_one(traces)
    count = traces.headers[0].steps
    if not count:
        raise UserError("The trace has no steps, so a page without charts would be empty.")
    chosen = range(count) if steps is None else step_range(steps, count)
    return small_page(PagedTrace(_shared_part(traces, None, redact)), chosen)


def _write_parquet(traces: TraceSet, file: BinaryIO, table: str) -> None:
    parts = (
        pa.Table.from_pandas(frame, preserve_index=False) for frame in frame_in_parts(traces, table)
    )
    first = next(parts)
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part)


def _csv(frame: pd.DataFrame, header: bool) -> str:
    """The frame as CSV that is safe to open in a spreadsheet."""
    for name in map(str, frame.select_dtypes("string").columns):
        frame[name] = _without_formulas(frame[name])
    headings = _without_formulas(pd.Series(frame.columns, dtype="string"))  # some are users' tags
    return frame.set_axis(headings, axis="columns").to_csv(
        index=False, header=header, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n"
    )


def _without_formulas(texts: pd.Series) -> pd.Series:
    """The texts, with an apostrophe before each that a spreadsheet would run as a formula."""
    risky = texts.str.contains(r"^(?:\s*[=+\-@]|[\t\r'])", na=False)
    return texts.mask(risky, "'" + texts)


def trace_page(
    traces: TraceSet, findings: Sequence[Finding] = (), opening: Opening | None = None
) -> str:
    """One self-contained HTML page with the viewer, these traces and their reports.

    `findings` are added to what the doctor finds in a set.
    """
    chosen = selection(traces)
    views = {}
    for number in chosen:
        trace = PagedTrace(traces.only([number]))
        views[number] = whole(trace) | {"reports": for_the_command_line(trace_reports(trace))}
        if opening:
            views[number]["opening"] = opening
    content = {"traces": views, "whatif": _whatif(traces, list(chosen))}
    if len(traces) + len(traces.skipped) > 1:
        content["traceNames"] = trace_names(traces)
        reports = set_reports(traces, selection_report(traces, chosen), findings, list(chosen))
        content["set"] = for_the_command_line(reports)
    title = f"{len(traces):,} traces" if len(traces) > 1 else traces.headers[0].prompt_start[:60]
    return bundle.report_page(title, content)


def _whatif(traces: TraceSet, reachable: list[int]) -> list[Block]:
    """What if's exact figures where their lattices are kept, and else its quick estimates."""
    if exact := exact_if_drafted(traces):
        report: list[Block] = for_the_command_line(exact_report(exact))
        return report
    return whatif_report(estimates(traces), reachable)


def in_iframe(document: str) -> str:
    """An iframe that shows this HTML document, as in a notebook."""
    return (
        f'<iframe srcdoc="{html.escape(document)}" sandbox="allow-scripts allow-downloads" '
        'title="DFlash2 Lens" style="width:100%;height:900px;border:0"></iframe>'
    )
