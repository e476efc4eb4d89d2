"""Exports: one self-contained page, or a table."""

import csv
import html
from collections.abc import Iterable, Sequence

import pandas as pd

from dflash2.errors import UserError
from tracing.analysis.doctor import diagnose
from tracing.analysis.tables import slots_frame, steps_frame
from tracing.figures.acceptance import acceptance_report
from tracing.figures.blocks import Block
from tracing.figures.details import doctor_report, run_report, set_table
from tracing.figures.view import ViewModel, encode, whole
from tracing.figures.whatif import whatif_report
from tracing.format.trace import Trace
from tracing.ui import bundle

# The browser itself refuses any request that the page might try.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)


def exported(traces: Iterable[Trace], ending: str, table: str = "steps") -> bytes:
    if ending in (".html", ".htm"):
        return trace_page(list(traces)).encode()
    if ending not in (".csv", ".parquet"):
        raise UserError("An export's name must end in .html, .csv or .parquet.")
    if table not in ("steps", "slots"):
        raise UserError(f"There is no table {table!r}. Use steps or slots.")
    frame = steps_frame(traces) if table == "steps" else slots_frame(traces)
    return _csv(frame) if ending == ".csv" else frame.to_parquet(index=False)


def _csv(frame: pd.DataFrame) -> bytes:
    """A spreadsheet would run a text that starts like a formula, so an apostrophe goes first."""
    for name in map(str, frame.select_dtypes("string").columns):
        risky = frame[name].str.contains(r"^(?:\s*[=+\-@]|[\t\r'])", na=False)
        frame[name] = frame[name].mask(risky, "'" + frame[name])
    text = frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")
    return text.encode("utf-8-sig")  # without the mark, Excel does not read it as UTF-8


def trace_page(traces: Sequence[Trace]) -> str:
    findings = diagnose(traces)
    tabs = {"Prompt set": [set_table(traces)]} if len(traces) > 1 else {}
    tabs |= {
        "Acceptance": acceptance_report(traces),
        "What if": whatif_report(traces),
        "Doctor": doctor_report(findings),
        "Trace": run_report(traces[0]),
    }
    return page(traces[0].prompt.text[:60], [whole(trace, findings) for trace in traces], tabs)


def page(title: str, views: list[ViewModel], tabs: dict[str, list[Block]]) -> str:
    data = encode({"views": views, "tabs": tabs}).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<link rel="icon" href="data:,"><title>DFlash2 Lens: {html.escape(title)}</title>
<style>{bundle.styles()}</style></head>
<body class="lens-page"><main></main>
<script type="application/json" id="data">{data}</script>
<script>{bundle.plotly_file().read_text(encoding="utf-8")}</script>
<script>{bundle.script()}
window.viewer = Lens.standalone(
  document.querySelector("main"), JSON.parse(document.getElementById("data").textContent));
</script></body></html>
"""


def framed(document: str) -> str:
    return (
        f'<iframe srcdoc="{html.escape(document)}" sandbox="allow-scripts allow-downloads" '
        'title="DFlash2 Lens" style="width:100%;height:900px;border:0"></iframe>'
    )
