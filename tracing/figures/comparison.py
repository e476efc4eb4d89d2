"""The comparison report."""

import json
from functools import lru_cache

from tracing.analysis.compare import Comparison, aligned, compare
from tracing.analysis.divergences import Divergence
from tracing.analysis.intervals import NO_INTERVAL
from tracing.figures.blocks import Block, axis, bars, cautions, chart, table, with_interval
from tracing.figures.palette import COLOURS
from tracing.figures.view import excerpt
from tracing.format.trace import Trace
from tracing.tables.trace_set import TraceSet

_PAIRS_SHOWN = 40


def comparison_report(a: TraceSet, b: TraceSet) -> list[Block]:
    result, sides = compare(a, b), aligned(a, b)
    blocks = [result_table(result), _histograms(result), settings_table(result)]
    shown = result.divergences[:_PAIRS_SHOWN]
    places = [(one.trace, one.step, one.slot, divergence_text(one)) for one in shown]
    if not places and all(side.headers[0].steps for side in sides):
        agree = "The paths agree wherever the text and the anchors do."
        places = [(0, 0, 0, agree if result.shared_steps else "No step could be compared.")]

    @lru_cache(maxsize=1)
    def loaded(number: int) -> list[Trace]:
        return [side.load(number) for side in sides]

    pairs = [
        {"caption": caption, "slot": slot, "sides": [excerpt(trace, step) for trace in loaded(n)]}
        for n, step, slot, caption in places
    ]
    blocks += [{"type": "pair", "title": "Side by side", "pairs": pairs}] * bool(pairs)
    return [*cautions(result.warnings), *blocks]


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
        (
            "Steps whose paths diverge",
            f"{len(result.divergences):,} of {result.shared_steps:,} compared",
        ),
    ]
    if result.largest_logit_gap is not None:
        rows.append(("Largest gap in a unary logit", f"{result.largest_logit_gap:g}"))
    note = (
        "Paired: the same text and anchors on both sides, so a hindsight estimate."
        if result.paired
        else "Not paired: the texts or anchors differ. A replay shows small differences better."
    )
    spread = f"The interval is over {result.unit}." if result.interval else NO_INTERVAL
    return table("Difference", f"{note} {spread}", ("Measure", "Value"), rows)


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
