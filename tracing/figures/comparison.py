"""The comparison report."""

import json
from collections.abc import Sequence

from tracing.analysis.compare import Comparison, Divergence, compare, shared_steps
from tracing.figures.blocks import Block, axis, bars, chart, table, with_interval
from tracing.figures.palette import COLOURS
from tracing.figures.view import excerpt
from tracing.format.trace import Trace

_PAIRS_SHOWN = 40


def comparison_report(a: Sequence[Trace], b: Sequence[Trace]) -> list[Block]:
    result = compare(a, b)
    blocks = [result_table(result), _histograms(result), settings_table(result)]
    places = [(p.trace, p.step, p.slot, divergence_text(p)) for p in result.partings[:_PAIRS_SHOWN]]
    if not places and a[0].steps and b[0].steps:
        same = shared_steps(a[0], b[0]) > 0
        why = (
            "The paths agree wherever the anchors do."
            if same
            else "The texts differ from the start."
        )
        places = [(0, 0, 0, why)]
    pairs = [
        {"caption": caption, "slot": slot, "sides": [excerpt(side[n], step) for side in (a, b)]}
        for n, step, slot, caption in places
    ]
    return [*blocks, {"type": "pair", "title": "Side by side", "pairs": pairs}] if pairs else blocks


def divergence_text(p: Divergence) -> str:
    margins = [
        f" {side} preferred its own by {margin:g}."
        for side, margin in (("A", p.margin_a), ("B", p.margin_b))
        if margin is not None
    ]
    place = f"Trace {p.trace + 1}, step {p.step}, slot {p.slot}"
    return f"{place}: A drafted {p.a!r} and B {p.b!r}.{''.join(margins)}"


def result_table(result: Comparison) -> Block:
    rows = [
        ("A, tokens a step", f"{result.acceptance_length_a:.2f}"),
        ("B, tokens a step", f"{result.acceptance_length_b:.2f}"),
        ("B − A (95% interval)", with_interval(result.difference, result.interval, "+")),
        ("Steps whose paths part", str(len(result.partings))),
    ]
    if result.largest_logit_gap is not None:
        rows.append(("Largest gap in a unary logit", f"{result.largest_logit_gap:g}"))
    note = (
        "Paired: the same text and anchors on both sides, so a hindsight estimate."
        if result.paired
        else "Not paired: the texts or anchors differ. A replay shows small differences better."
    )
    return table("Difference", f"{note} Resampling {result.unit}.", ("Measure", "Value"), rows)


def settings_table(result: Comparison) -> Block:
    rows = [
        (key, *(x if isinstance(x, str) else json.dumps(x) for x in pair))
        for key, pair in result.settings.items()
    ]
    rows = [(key, x[:12], y[:12]) if key.endswith("hash") else (key, x, y) for key, x, y in rows]
    return table("Settings that differ", "" if rows else "None.", ("Setting", "A", "B"), rows)


def _histograms(result: Comparison) -> Block:
    sides = (("A", result.histogram_a, "accepted"), ("B", result.histogram_b, "wanted"))
    data = [
        bars(
            list(counts),
            [n / sum(counts.values()) for n in counts.values()],
            COLOURS[colour],
            name=name,
        )
        for name, counts, colour in sides
    ]
    x, y = axis("tokens", dtick=1), axis("share of steps", tickformat=".0%")
    return chart("Tokens per step", "Both sides on one axis.", data, x, y)
