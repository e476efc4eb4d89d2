"""A report is a list of blocks, which the viewer draws. Charts are Plotly figures as dicts."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracing.report.palette import COLOURS
from tracing.report.paper import paper_layout
from tracing.report.plot_text import literal, wrapped

Block = dict[str, Any]
Series = dict[str, Any]
_TRACES_A_POINT = 24  # as many as the page offers after a click
_MOST_CAUTIONS = 6  # lines
_MOST_TICK_GAPS = 6  # on an axis of small counts
_LABEL_CHARACTERS = 36  # in a line beside a bar
_BAR_ACROSS = 64  # pixels


def column(values: Iterable[Any]) -> list[Any]:
    """Values as a list for Plotly, with None for a missing one and with texts escaped."""
    return [_plotted(value) for value in pd.Series(values).tolist()]


def _plotted(value: Any) -> Any:
    if pd.isna(value):
        return None
    return literal(value) if isinstance(value, str) else value


def bars(
    x: Iterable[Any], y: Iterable[Any], colour: Any = COLOURS["accepted"], **extra: Any
) -> Series:
    """A series of bars. `extra` is more of Plotly's keys for it."""
    marker = {"color": colour, "cornerradius": 3}
    return {"type": "bar", "x": column(x), "y": column(y), "marker": marker, "name": ""} | extra


def as_estimate(series: Series) -> Series:
    """Bars hatched, as estimates are drawn."""
    pattern = {"shape": "/", "fillmode": "replace", "fgcolor": series["marker"]["color"]}
    outline = {"color": series["marker"]["color"], "width": 1}
    return series | {"marker": series["marker"] | {"pattern": pattern, "line": outline}}


def line(
    x: Iterable[Any], y: Iterable[Any], colour: str, dash: str = "solid", **extra: Any
) -> Series:
    """A line with markers. `extra` is more of Plotly's keys for it."""
    style = {"mode": "lines+markers", "line": {"color": colour, "width": 2, "dash": dash}}
    return {"type": "scatter", "x": column(x), "y": column(y), "name": ""} | style | extra


def axis(title: str, **extra: Any) -> dict[str, Any]:
    """An axis with a title. `extra` is more of Plotly's keys for it."""
    return {"title": {"text": title, "standoff": 8}, "automargin": True} | extra


def share_axis(title: str) -> dict[str, Any]:
    """An axis from 0% to 100%."""
    return axis(title, range=[0, 1.04], tickformat=".0%")


def chart(
    title: str,
    note: str,
    data: list[Series],
    x: dict[str, Any],
    y: dict[str, Any],
    where: Iterable[Any] | None = None,
    leads_to: str = "{}",
    *,
    name: str,
    **layout: Any,
) -> Block:
    """A block with a chart of some series.

    `where` gives, for each point, the rows of (trace, step) that a click on it leads to.
    `leads_to` names those steps, with {} for the point's own label. `name` is the chart's key in
    Python's `figures`, and the name of its saved file. Once released, it must not change.
    """
    usual_layout = {
        "xaxis": {"showgrid": False, "zeroline": False} | _whole_ticks(data, "x") | x,
        "yaxis": _whole_ticks(data, "y") | y,
        "height": 230,
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "showlegend": any(series.get("name") for series in data),
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "bargap": 0.25,
    }
    figure = {"data": data, "layout": usual_layout | layout}
    block = {"type": "chart", "name": name, "title": title, "note": note, "figure": figure}
    block["paper"] = paper_layout(title, note)
    return block if where is None else block | {"where": places(where), "leadsTo": leads_to}


def with_caveat(block: Block, sentence: str) -> Block:
    """A chart with one more sentence in its note, both in the page and on paper."""
    note = f"{block['note']} {sentence}"
    return block | {"note": note, "paper": paper_layout(block["title"], note)}


def bars_across(
    name: str, title: str, note: str, values: Sequence[tuple[str, float]], x_axis: dict[str, Any]
) -> Block:
    """A chart with a bar and its figure for each label, to save bars that the page draws itself."""
    labels = [label for label, _ in values]
    figure = "%{x:" + x_axis.get("tickformat", ".2f") + "}"
    series = bars([value for _, value in values], range(len(values)), orientation="h")
    series |= {"texttemplate": figure, "hoverinfo": "skip"}
    y_axis = axis(
        "",
        autorange="reversed",
        showgrid=False,
        tickvals=list(range(len(labels))),
        ticktext=[wrapped(label, _LABEL_CHARACTERS) for label in labels],
    )
    block = chart(title, note, [series], x_axis | {"showgrid": True}, y_axis, name=name)
    margin = block["paper"]["margin"]
    block["paper"]["height"] = margin["t"] + _BAR_ACROSS * len(labels) + margin["b"]
    return block


def _whole_ticks(data: list[Series], axis_name: str) -> dict[str, int]:
    """The tick spacing for an axis of small counts, on which Plotly would also mark halves."""
    values = [value for series in data for value in series.get(axis_name, ()) if value is not None]
    if not values or not all(isinstance(value, int) for value in values):
        return {}
    if any(series["type"] == "bar" for series in data):
        values.append(0)  # where a bar starts
    span = max(values) - min(values)
    for spacing in (1, 2, 5):
        if span <= _MOST_TICK_GAPS * spacing:
            return {"dtick": spacing}
    return {}  # over a span this wide, Plotly's own ticks are whole


def places(where: Iterable[NDArray[np.int32]]) -> list[list[list[int]]]:
    """For each point, the rows of (trace, step) that the page offers after a click on it."""
    return list(map(_in_the_fullest_traces, where))


def _in_the_fullest_traces(rows: NDArray[np.int32]) -> list[list[int]]:
    """The rows of (trace, step) of the traces that have the most of them."""
    steps_by_trace = np.bincount(rows[:, 0])
    fullest = np.argsort(-steps_by_trace, kind="stable")[:_TRACES_A_POINT]
    return list(rows[np.isin(rows[:, 0], fullest)].tolist())


def table(
    title: str, note: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], **extra: Any
) -> Block:
    """A block with a table, in which NaN is an empty cell. `extra` joins the block's keys."""
    cells = [[None if _is_nan(cell) else cell for cell in row] for row in rows]
    return {
        "type": "table",
        "title": title,
        "note": note,
        "columns": list(columns),
        "rows": cells,
    } | extra


def text(title: str, note: str, **extra: Any) -> Block:
    """A block with a title and a paragraph. `extra` joins the block's keys."""
    return {"type": "text", "title": title, "note": note} | extra


def cautions(warnings: Sequence[str]) -> list[Block]:
    """The block of what the reader must know before a report's figures, if there is anything."""
    if not warnings:
        return []
    lines = list(warnings)
    if len(warnings) > _MOST_CAUTIONS:
        lines = [*warnings[: _MOST_CAUTIONS - 2], warnings[-1]]
        lines.append(f"The Doctor lists {len(warnings) - len(lines)} more.")
    return [{"type": "cautions", "lines": lines, "wide": True}]


def with_interval(value: float | None, interval: Sequence[float] | None, sign: str = "") -> str:
    """A figure such as "2.50 (2.31 to 2.69)". With `sign` "+", a positive one shows its sign."""
    if value is None or pd.isna(value):
        return "–"
    shown = f"{value:{sign}z.2f}"
    if interval is None or pd.isna(interval[0]):
        return shown
    return f"{shown} ({interval[0]:{sign}z.2f} to {interval[1]:{sign}z.2f})"


def _is_nan(cell: Any) -> bool:
    return isinstance(cell, float) and math.isnan(cell)
