"""The report of exact what-if: one chart with every policy, their table, and what to set."""

import numpy as np

from tracing.features.whatif.labels import Point, label_offsets
from tracing.features.whatif.policy_results import ExactWhatIf, PolicyResult
from tracing.features.whatif.tallies import Floats
from tracing.report.blocks import (
    Block,
    Series,
    axis,
    chart,
    line,
    literal,
    table,
    text,
    with_interval,
)
from tracing.report.palette import COLOURS
from tracing.stats.intervals import NO_INTERVAL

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


def policy_table(exact: ExactWhatIf) -> Block:
    """A table with a row for each policy, and one for the recorded run."""
    rows = list(exact.policies)
    if exact.recorded:
        rows.append(exact.recorded)
    timed = any(row.speed_up for row in rows)
    columns = ["Policy", "Steps", "Tokens a step", "Change", "Drafts verified"]
    note = f"Changes are from {rows[0].policy}, on the same text, with 95% intervals."
    if timed:
        columns += ["Speed-up", "Change in speed"]
        note += " A speed-up is over plain decoding."
    if sampled := [row.policy for row in rows if row.drafts == "sampled"]:
        note += (
            f" These sample their drafts, so their steps are expected values: {', '.join(sampled)}."
        )
    if len(exact.policies) > 1 and all(row.low is None for row in rows):
        note += f" {NO_INTERVAL}"
    return table("Every policy", note, columns, [_cells(row, timed) for row in rows])


def _cells(row: PolicyResult, timed: bool) -> list[object]:
    cells: list[object] = [
        row.policy,
        round(row.steps),
        row.acceptance_length,
        _change(row),
        row.verified_per_step,
    ]
    if timed:
        cells += [row.speed_up, _speed_change(row)]
    return cells


def recommendation(exact: ExactWhatIf) -> list[Block]:
    """The block that says what to set, or no block if the costs are unknown."""
    if (advice := exact.recommendation) is None:
        return []
    settings = ""  # built with +, since a join would lose the options that the advice mentions
    for engine, words in advice.settings.items():
        if settings:
            settings += "\n"
        settings += f"{engine}: " + words
    return [text("Recommendation", advice.text, code=settings or None, wide=True)]


def policy_chart(exact: ExactWhatIf, picked: str, speed: bool = False) -> Block:
    """A chart of each policy's tokens a step, or its speed, against the drafts that it verifies.

    Each point has its policy as `customdata`, and each label has it as `name`.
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
    moves = label_offsets(pixels.tolist(), [row.policy for row in points], _PLOT)
    labels = [
        _label(row.policy, place, move, picked)
        for row, place, move in zip(points, places.tolist(), moves, strict=True)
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
        "Click a policy to see its steps below.",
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


def _change(row: PolicyResult) -> str:
    interval = None if row.low is None else (row.low, row.high or 0)
    return with_interval(row.change, interval, "+")


def _speed_change(row: PolicyResult) -> str:
    if row.speed_change is None:
        return "–"
    change = f"{row.speed_change:+z.0%}"
    if row.speed_low is None:
        return change
    return f"{change} ({row.speed_low:+z.0%} to {row.speed_high:+z.0%})"
