"""A chart as it is saved from the page or given to Python: whole by itself, and fit for print.

Such a figure is the chart's own, with the block's `paper` laid over its layout, in a template that
the page reads too. The template gives each series its own pattern or mark, for greyscale.
"""

import json
import re
from typing import Any

from tracing.bundled.assets import asset
from tracing.report.plot_text import wrapped

# Lengths are in pixels.
WIDTH = 640
_HEIGHT_UNDER_HEADING = 340
_TITLE_LINE = 22
_NOTE_LINE = 16
_ROUND_HEADING = 30
_TITLE_CHARACTERS = 64  # in a line
_NOTE_CHARACTERS = 104
_ABOUT_CLICKING = re.compile(r" ?Click [^.]+\.")
_LEGEND = {"orientation": "h", "x": 0.5, "xanchor": "center", "y": 0.01, "yref": "container"}


def paper_layout(title: str, note: str) -> dict[str, Any]:
    """The keys of a chart's layout that differ on paper: its heading, its size and its legend."""
    title = wrapped(title, _TITLE_CHARACTERS)
    note = wrapped(_ABOUT_CLICKING.sub("", note).strip(), _NOTE_CHARACTERS)
    heading = _ROUND_HEADING + _TITLE_LINE * _line_count(title) + _NOTE_LINE * _line_count(note)
    return {
        "title": {"text": title, "subtitle": {"text": note}},
        "width": WIDTH,
        "height": heading + _HEIGHT_UNDER_HEADING,
        "margin": {"l": 64, "r": 20, "t": heading, "b": 54},
        "legend": dict(_LEGEND),
    }


def _line_count(text: str) -> int:
    return text.count("<br>") + 1 if text else 0


def paper_figure(block: dict[str, Any]) -> dict[str, Any]:
    """A chart's block as the Plotly figure that the page saves."""
    template = json.loads(asset("viewer", "report", "paper_template.json").read_text("utf-8"))
    layout = block["figure"]["layout"] | block["paper"] | {"template": template}
    return {"data": block["figure"]["data"], "layout": layout}
