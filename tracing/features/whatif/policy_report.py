"""The report of exact what-if: one chart with every policy, their table, and what to set."""

import numpy as np

from tracing.features.whatif.labels import offsets
from tracing.features.whatif.policy_results import Exact, PolicyResult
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

# Those of one family are joined by a line. Each has a colour and a mark.
_FAMILIES = {
    "verify": (COLOURS["accepted"], "circle"),
    "tree": (COLOURS["bonus"], "triangle-up"),
    "cutoff": (COLOURS["wanted"], "diamond"),
    "block": (COLOURS["rejected"], "square"),
}
_OTHERS = (COLOURS["grey"], "circle")
_PLOT = (430, 310)  # about its size in pixels, where it is smallest


def policy_table(found: Exact) -> Block:
    rows = [*found.policies, *filter(None, [found.recorded])]
    timed = any(row.speed_up for row in rows)
    columns = ["Policy", "Steps", "Tokens a step", "Change", "Drafts verified"]
    columns += ["Speed-up", "Change in speed"] * timed
    note = f"Changes are from {rows[0].policy}, on the same text, with 95% intervals."
    note += " A speed-up is over plain decoding." * timed
    if sampled := [row.policy for row in rows if row.drafts == "sampled"]:
        note += (
            f" These sample their drafts, so their steps are expected values: {', '.join(sampled)}."
        )
    if len(found.policies) > 1 and all(row.low is None for row in rows):
        note += f" {NO_INTERVAL}"
    cells = [
        [row.policy, round(row.steps), row.acceptance_length, _change(row), row.verified_per_step]
        + [row.speed_up, _speed_change(row)] * timed
        for row in rows
    ]
    return table("Every policy", note, columns, cells)


def recommendation(found: Exact) -> list[Block]:
    if (advice := found.recommendation) is None:
        return []
    settings = ""
    for engine, words in advice.settings.items():
        if settings:
            settings += "\n"
        settings += f"{engine}: " + words
    return [text("Recommendation", advice.text, code=settings or None, wide=True)]


def policy_chart(found: Exact, picked: str, speed: bool = False) -> Block:
    """Each point has its policy as `customdata`, and each label as `name`."""
    heights = {row: row.speed_up if speed else row.acceptance_length for row in found.policies}
    points = {row: (max(0.1, row.verified_per_step or 0), y) for row, y in heights.items() if y}
    families: dict[str, list[PolicyResult]] = {}
    for row in sorted(points, key=points.__getitem__):
        kind = row.policy.lower().partition(":")[0].replace("chain", "verify")
        families.setdefault(kind if kind in _FAMILIES else "", []).append(row)
    name = "speed-up over plain decoding" if speed else "tokens a step"
    data = [
        _series(kind, {row: points[row] for row in rows}, picked, name)
        for kind, rows in families.items()
    ]

    places = np.array([(np.log10(x), y) for x, y in points.values()])
    low, high = places.min(0), places.max(0)
    low, high = low - 0.09 * (high - low) - 0.03, high + 0.09 * (high - low) + 0.03
    pixels = abs((places - low) / (high - low) - (0, 1)) * _PLOT
    moves = offsets(pixels.tolist(), [row.policy for row in points], _PLOT)
    labels = [
        {"x": x, "y": y, "ax": across, "ay": down, "name": row.policy, "captureevents": True}
        | {"text": ("<b>{}</b>" if row.policy == picked else "{}").format(literal(row.policy))}
        | {"arrowhead": 0, "arrowwidth": 0.7, "arrowcolor": COLOURS["grey"], "standoff": 6}
        | {"borderpad": 0, "font": {"size": 11}}
        for row, (x, y), (across, down) in zip(points, places.tolist(), moves, strict=True)
    ]
    ticks = [0.25, 0.5, 1, 2, 3, 5, 7, 10, 15, 31, 63, 127, 255]
    x = axis(
        "drafts verified a step", type="log", tickvals=ticks, showgrid=True, range=[low[0], high[0]]
    )
    layout: Block = {"height": 372, "showlegend": False, "hovermode": "closest"}
    title = f"{'Speed' if speed else 'Tokens gained'} against drafts verified"
    note = "Click a policy to see its steps below."
    return chart(
        title, note, data, x, axis(name, range=[low[1], high[1]]), annotations=labels, **layout
    )


def _series(
    kind: str, points: dict[PolicyResult, tuple[float, float]], picked: str, name: str
) -> Series:
    colour, symbol = _FAMILIES.get(kind, _OTHERS)
    marker = {"color": colour, "symbol": symbol, "opacity": 1, "line": {"width": 0}}
    return line(
        [x for x, _ in points.values()],
        [y for _, y in points.values()],
        colour,
        mode="markers" + "+lines" * bool(kind),
        marker=marker | {"size": [16 if row.policy == picked else 9 for row in points]},
        customdata=[row.policy for row in points],
        hovertext=[literal(f"{row.policy}: {row.meaning}") for row in points],
        hovertemplate=f"%{{hovertext}}<br>{name}: %{{y:.2f}}<extra></extra>",
    )


def _change(row: PolicyResult) -> str:
    return with_interval(row.change, None if row.low is None else (row.low, row.high or 0), "+")


def _speed_change(row: PolicyResult) -> str:
    if row.speed_change is None:
        return "–"
    known = row.speed_low is not None
    return f"{row.speed_change:+z.0%}" + (
        f" ({row.speed_low:+z.0%} to {row.speed_high:+z.0%})" if known else ""
    )
