"""The chart of exact what-if. On screen the page places its labels, for the room it has."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tracing.features.whatif.policy_report import shown_rows, usual_rows
from tracing.features.whatif.policy_results import PolicyResult
from tracing.features.whatif.result import ExactWhatIf
from tracing.features.whatif.tallies import Floats
from tracing.report.blocks import Block, Series, axis, chart, line
from tracing.report.palette import COLOURS
from tracing.report.paper_labels import with_labels
from tracing.report.plot_text import literal

# The policies of one family are joined by a line. Each family has a colour and a mark.
_FAMILIES = {
    "verify": (COLOURS["accepted"], "circle"),
    "tree": (COLOURS["bonus"], "triangle-up"),
    "cutoff": (COLOURS["wanted"], "diamond"),
    "block": (COLOURS["rejected"], "square"),
}
_OTHERS = (COLOURS["grey"], "circle")
_MARGIN = {"l": 50, "r": 6, "t": 6, "b": 42}  # pixels; fixed, so that the page can place labels
_LEAST_DRAFTS = 0.1  # the axis of drafts is logarithmic, so it cannot show 0
_LEAST_SPANS = np.array([np.log10(4), 0.4])  # of the axes, so that a small gap looks small
_DRAFT_TICKS = (0.25, 0.5, 1, 2, 3, 5, 7, 10, 15, 31, 63, 127, 255)

Points = dict[PolicyResult, tuple[float, float]]  # each policy's place in the chart


def policy_charts(exact: ExactWhatIf, wanted: Sequence[str]) -> list[Block]:
    """The charts of the usual policies and the `wanted` ones: of tokens, and any of speed."""
    shown = [*usual_rows(exact), *wanted]
    charts = [policy_chart(exact, shown)]
    if exact.policies[0].speed_up:
        charts.append(policy_chart(exact, shown, speed=True))
    return charts


def policy_chart(exact: ExactWhatIf, wanted: Sequence[str], speed: bool = False) -> Block:
    """A chart of the table's policies: tokens a step, or speed, against the drafts verified.

    Each point has its policy as `customdata`, and an entry in the block's `labels`.
    """
    points: Points = {}
    for row in shown_rows(exact, wanted):
        height = row.speed_up if speed else row.acceptance_length
        if height:
            points[row] = (max(_LEAST_DRAFTS, row.verified_per_step or 0), height)
    families = _by_family(points)
    data = [_series(family, members, speed) for family, members in families.items()]
    places = np.array([(np.log10(x), y) for x, y in points.values()])
    low, high = _padded_range(places)
    labels = [
        {"policy": row.policy, "text": literal(exact.labels[row.policy]), "x": x, "y": y}
        for row, (x, y) in zip(points, places.tolist(), strict=True)
    ]
    x_axis = axis(
        "drafts verified a step",
        type="log",
        tickvals=list(_DRAFT_TICKS),
        showgrid=True,
        range=[low[0], high[0]],
        automargin=False,
    )
    y_axis = axis(_measure(speed), range=[low[1], high[1]], automargin=False)
    name = "policies"
    title = "Tokens a step"
    note = "Higher gives more tokens. Further right costs more to verify."
    if speed and exact.costs:
        name = "policies-speed"
        title = "Estimated speed"
        note = f"Over plain decoding, at {exact.costs.phrase}."
    layout: dict[str, Any] = {"margin": _MARGIN, "showlegend": False, "hovermode": "closest"}
    block = chart(title, note, data, x_axis, y_axis, name=name, **layout)
    rows = list(points)
    joined = [
        (rows.index(first), rows.index(second))
        for family, members in families.items()
        if family
        for first, second in pairwise(members)
    ]
    paper = with_labels(block["paper"], labels, joined, low, high)
    return block | {"labels": labels, "paper": paper}


def _measure(speed: bool) -> str:
    return "estimated speed-up" if speed else "tokens a step"


def _by_family(points: Points) -> dict[str, Points]:
    """Each family's points, from left to right. The empty name holds the policies of no family."""
    families: dict[str, Points] = {}
    for row in sorted(points, key=lambda row: points[row]):
        kind = row.policy.lower().partition(":")[0].replace("chain", "verify")
        family = kind if kind in _FAMILIES else ""
        families.setdefault(family, {})[row] = points[row]
    return families


def _padded_range(places: Floats) -> tuple[Floats, Floats]:
    """The lower left and upper right corners of a plot with a margin around these places."""
    low = places.min(0)
    high = places.max(0)
    margin = np.maximum(0.12 * (high - low), (_LEAST_SPANS - (high - low)) / 2)
    return low - margin, high + margin


def _series(family: str, points: Points, speed: bool) -> Series:
    """A family's points. Speeds are estimates, and so are hollow and joined by dots."""
    colour, symbol = _FAMILIES.get(family, _OTHERS)
    marker = {"color": colour, "symbol": symbol, "opacity": 1, "line": {"width": 0}}
    if speed:
        marker |= {"symbol": f"{symbol}-open", "line": {"width": 2}}
    return line(
        [x for x, _ in points.values()],
        [y for _, y in points.values()],
        colour,
        "dot" if speed else "solid",
        mode="markers+lines" if family else "markers",
        name=family or "others",
        marker=marker | {"size": 9},
        customdata=[row.policy for row in points],
        hovertext=[literal(f"{row.policy}: {row.meaning}") for row in points],
        hovertemplate=f"%{{hovertext}}<br>{_measure(speed)}: %{{y:.2f}}<extra></extra>",
    )
