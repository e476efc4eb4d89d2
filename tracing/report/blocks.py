"""A report is a list of blocks, which the viewer draws. Charts are Plotly figures as dicts."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracing.report.palette import COLOURS

Block = dict[str, Any]
Series = dict[str, Any]
_TRACES_A_POINT = 24  # as many as the page offers after a click


def literal(text: object) -> str:
    """Plotly reads labels as markup; this keeps them text."""
    return html.escape(str(text), quote=False)


def column(values: Iterable[Any]) -> list[Any]:
    return [
        None if pd.isna(x) else literal(x) if isinstance(x, str) else x
        for x in pd.Series(values).tolist()
    ]


def bars(
    x: Iterable[Any], y: Iterable[Any], colour: Any = COLOURS["accepted"], **more: Any
) -> Series:
    marker = {"color": colour, "cornerradius": 3}
    return {"type": "bar", "x": column(x), "y": column(y), "marker": marker, "name": ""} | more


def line(
    x: Iterable[Any], y: Iterable[Any], colour: str, dash: str = "solid", **more: Any
) -> Series:
    style = {"mode": "lines+markers", "line": {"color": colour, "width": 2, "dash": dash}}
    return {"type": "scatter", "x": column(x), "y": column(y), "name": ""} | style | more


def axis(title: str, **more: Any) -> dict[str, Any]:
    return {
        "title": {"text": title, "standoff": 8, "font": {"size": 12}},
        "automargin": True,
        "fixedrange": True,
    } | more


def share_axis(title: str) -> dict[str, Any]:
    return axis(title, range=[0, 1.04], tickformat=".0%")


def chart(
    title: str,
    note: str,
    data: list[Series],
    x: dict[str, Any],
    y: dict[str, Any],
    where: Iterable[Any] | None = None,
    leads_to: str = "{}",
    **layout: Any,
) -> Block:
    """`where` gives, for each point, the rows of (trace, step) that a click on it leads to.

    `leads_to` names those steps, with {} for the point's own label.
    """
    frame = {
        "xaxis": {"showgrid": False, "zeroline": False} | x,
        "yaxis": y,
        "height": 230,
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "showlegend": len(data) > 1,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "bargap": 0.25,
    }
    figure = {"data": data, "layout": frame | layout}
    block = {"type": "chart", "title": title, "note": note, "figure": figure}
    return block if where is None else block | {"where": places(where), "leadsTo": leads_to}


def places(where: Iterable[NDArray[np.int32]]) -> list[list[list[int]]]:
    return list(map(_in_the_fullest_traces, where))


def _in_the_fullest_traces(rows: NDArray[np.int32]) -> list[list[int]]:
    fullest = np.argsort(-np.bincount(rows[:, 0]), kind="stable")[:_TRACES_A_POINT]
    return list(rows[np.isin(rows[:, 0], fullest)].tolist())


def table(
    title: str, note: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], **more: Any
) -> Block:
    cells = [[None if _absent(cell) else cell for cell in row] for row in rows]
    return {
        "type": "table",
        "title": title,
        "note": note,
        "columns": list(columns),
        "rows": cells,
    } | more


def text(title: str, note: str, **more: Any) -> Block:
    return {"type": "text", "title": title, "note": note} | more


def cautions(warnings: Sequence[str]) -> list[Block]:
    """What the reader must know before a report's figures."""
    shown = [*warnings] if len(warnings) <= 6 else [*warnings[:4], warnings[-1]]
    shown += [f"The Doctor lists {len(warnings) - 5} more."] * (len(shown) < len(warnings))
    return [{"type": "cautions", "lines": shown, "wide": True}] * bool(shown)


def with_interval(value: float | None, interval: Sequence[float] | None, sign: str = "") -> str:
    if value is None or pd.isna(value):
        return "–"
    known = interval is not None and not pd.isna(interval[0])
    spread = (
        f" ({interval[0]:{sign}z.2f} to {interval[1]:{sign}z.2f})" if interval and known else ""
    )
    return f"{value:{sign}z.2f}{spread}"


def _absent(cell: Any) -> bool:
    return isinstance(cell, float) and cell != cell
