"""The comparison report."""

import json
from collections.abc import Sequence
from functools import lru_cache

from tracing.analysis.compare import Comparison, aligned, compare
from tracing.analysis.divergences import Divergence
from tracing.analysis.intervals import NO_INTERVAL
from tracing.figures.blocks import Block, axis, bars, cautions, chart, table, text, with_interval
from tracing.figures.names import described
from tracing.figures.palette import COLOURS
from tracing.figures.view import ViewModel, manner, steps_page
from tracing.tables.paged_trace import PagedTrace
from tracing.tables.pages import PAGE_STEPS
from tracing.tables.trace_set import TraceSet

_PAIRS_SHOWN = 40
_NOT_COMPARED = (
    "That needs as many traces on each side, and steps in which both drafted from the same anchor "
    "after the same text. A replay has those."
)


def comparison_report(a: TraceSet, b: TraceSet, names: Sequence[str] = ("A", "B")) -> list[Block]:
    result, sides = compare(a, b), aligned(a, b)
    lengths = (result.acceptance_length_a, result.acceptance_length_b)
    rows = [
        (letter, name, described(side.headers[0].run, side.headers[0].kind), len(side), length)
        for letter, name, side, length in zip("AB", names, sides, lengths, strict=True)
    ]
    about = table("", "", ("Side", "Run", "Made with", "Traces", "Tokens a step"), rows, wide=True)
    difference = result_table(result)
    difference["rows"] = difference["rows"][2:]  # the table above has each side's own figure
    return [
        *cautions(result.warnings),
        about,
        difference,
        _histograms(result) | {"span": 2},
        _side_by_side(result, sides),
        *[settings_table(result) | {"wide": True}] * bool(result.settings),
    ]


def _side_by_side(result: Comparison, sides: Sequence[TraceSet]) -> Block:
    if not result.compared_steps:
        return text("No paths were compared", _NOT_COMPARED, wide=True)
    if not result.divergences:
        totals = " and ".join(f"{sum(x.steps for x in side.headers):,}" for side in sides)
        note = f"That is {result.compared_steps:,} steps; the sides have {totals}."
        return text("The paths agree wherever both drafted from the same text", note, wide=True)

    @lru_cache(maxsize=1)
    def loaded(number: int) -> list[PagedTrace]:
        return [PagedTrace(side.only([number])) for side in sides]

    pairs = [
        {
            "caption": divergence_text(one),
            "slot": one.slot,
            "sides": [one_step(trace, one.step) for trace in loaded(one.trace)],
        }
        for one in result.divergences[:_PAIRS_SHOWN]
    ]
    total = len(result.divergences)
    note = f"The first {len(pairs)} of {total:,}." * (total > len(pairs))
    return {"type": "pair", "title": "Where the paths diverge", "note": note, "pairs": pairs}


def one_step(trace: PagedTrace, index: int) -> ViewModel:
    part, place = trace.page(index // PAGE_STEPS), index % PAGE_STEPS
    part = part.model_copy(update={"steps": part.steps[place : place + 1]})
    return {"manner": manner(part), "page": steps_page(trace.one, part, index)}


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
            f"{len(result.divergences):,} of {result.compared_steps:,} compared"
            if result.compared_steps
            else "none could be compared",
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
    return chart("Tokens per step", "", data, x, y)
