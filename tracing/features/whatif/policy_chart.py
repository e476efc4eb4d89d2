"""The chart of exact what-if, which has every policy that was tried."""

from collections.abc import Collection

import numpy as np

from tracing.features.whatif.labels import Point, label_offsets
from tracing.features.whatif.policy_results import PolicyResult
from tracing.features.whatif.result import ExactWhatIf
from tracing.features.whatif.tallies import Floats
from tracing.report.blocks import Block, Series, axis, chart, line, literal
from tracing.report.palette import COLOURS

# The policies of one family are joined by a line. Each family has a colour and a mark.
_FAMILIES = {
    "verify": (COLOURS["accepted"], "circle"),
    "tree": (COLOURS["bonus"], "triangle-up"),
    "cutoff": (COLOURS["wanted"], "diamond"),
    "block": (COLOURS["rejected"], "square"),
}
_OTHERS = (COLOURS["grey"], "circle")
_PLOT = (430, 310)  # about the plot's size in pixels, where it is smallest
_LEAST_DRAFTS = 0.1  # the axis of drafts is logarithmic, so it cannot show 0
_DRAFT_TICKS = (0.25, 0.5, 1, 2, 3, 5, 7, 10, 15, 31, 63, 127, 255)

Points = dict[PolicyResult, tuple[float, float]]  # each policy's place in the chart


def policy_chart(
    exact: ExactWhatIf, picked: str, labelled: Collection[str], speed: bool = False
) -> Block:
    """A chart of each policy's tokens a step, or its speed, against the drafts that it verifies.

    Each point has its policy as `customdata`, and each label has it as `name`. Only the
    `labelled` policies get one.
    """
    points: Points = {}
    for row in exact.policies:
        height = row.speed_up if speed else row.acceptance_length
        if height:
            points[row] = (max(_LEAST_DRAFTS, row.verified_per_step or 0), height)
    measure = "speed-up over plain decoding" if speed else "tokens a step"
    data = [
        _series(family, members, picked, measure) for family, members in _by_family(points).items()
    ]

    places = np.array([(np.log10(x), y) for x, y in points.values()])
    low, high = _padded_range(places)
    pixels = abs((places - low) / (high - low) - (0, 1)) * _PLOT  # with y downwards
    names = [row.policy if row.policy in labelled else "" for row in points]
    moves = label_offsets(pixels.tolist(), names, _PLOT)
    labels = [
        _label(name, place, move, picked)
        for name, place, move in zip(names, places.tolist(), moves, strict=True)
        if name
    ]
    x_axis = axis(
        "drafts verified a step",
        type="log",
        tickvals=list(_DRAFT_TICKS),
        showgrid=True,
        range=[low[0], high[0]],
    )
    return chart(
        f"{'Speed' if speed else 'Tokens gained'} against drafts verified",
        "Each point is a policy. Pick one to see its steps below.",
        data,
        x_axis,
        axis(measure, range=[low[1], high[1]]),
        annotations=labels,
        height=372,
        showlegend=False,
        hovermode="closest",
    )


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
    margin = 0.09 * (high - low)
    return low - margin - 0.03, high + margin + 0.03


def _label(policy: str, place: Point, move: Point, picked: str) -> dict[str, object]:
    """A Plotly annotation that names a point."""
    return {
        "x": place[0],
        "y": place[1],
        "ax": move[0],
        "ay": move[1],
        "name": policy,
        "captureevents": True,
        "text": f"<b>{literal(policy)}</b>" if policy == picked else literal(policy),
        "arrowhead": 0,
        "arrowwidth": 0.7,
        "arrowcolor": COLOURS["grey"],
        "standoff": 6,
        "borderpad": 0,
        "font": {"size": 11},
    }


def _series(family: str, points: Points, picked: str, measure: str) -> Series:
    colour, symbol = _FAMILIES.get(family, _OTHERS)
    marker = {"color": colour, "symbol": symbol, "opacity": 1, "line": {"width": 0}}
    return line(
        [x for x, _ in points.values()],
        [y for _, y in points.values()],
        colour,
        mode="markers+lines" if family else "markers",
        marker=marker | {"size": [16 if row.policy == picked else 9 for row in points]},
        customdata=[row.policy for row in points],
        hovertext=[literal(f"{row.policy}: {row.meaning}") for row in points],
        hovertemplate=f"%{{hovertext}}<br>{measure}: %{{y:.2f}}<extra></extra>",
    )
