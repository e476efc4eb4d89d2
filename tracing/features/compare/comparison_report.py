"""The report that compares runs: the scoreboard, and for two runs their paths side by side."""

from functools import lru_cache

from tracing.features.compare import scoreboard_report
from tracing.features.compare.scoreboard import Scoreboard
from tracing.report.blocks import Block, axis, bars, cautions, chart, table, text
from tracing.report.palette import COLOURS
from tracing.report.view import one_step
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.trace_names import trace_name
from tracing.stats.comparison import Comparison
from tracing.stats.divergences import Divergence

_PAIRS_SHOWN = 40
_NOT_COMPARED = (
    "That needs as many traces on each side, and steps in which both drafted from the same anchor "
    "after the same text. A replay has those."
)


def comparison_report(board: Scoreboard) -> list[Block]:
    """The whole report, with the result first. Paths are compared between two runs only."""
    blocks = [
        *scoreboard_report.ranking_blocks(board),
        *cautions(board.warnings),
        *scoreboard_report.weak_spots(board),
    ]
    if len(board.sides) == 2:
        blocks += [
            paths_table(board.pair),
            _histograms(board.pair) | {"span": 2},
            _side_by_side(board.pair, board),
        ]
    return blocks + scoreboard_report.settings_tables(board)


def _side_by_side(comparison: Comparison, board: Scoreboard) -> Block:
    """Show both runs' lattices at the first few divergences, or the reason why there are none."""
    sides = board.sides
    if not comparison.compared_steps:
        return text("No paths were compared", _NOT_COMPARED, wide=True)
    if not comparison.divergences:
        totals = " and ".join(f"{sum(header.steps for header in side.headers):,}" for side in sides)
        note = f"That is {comparison.compared_steps:,} steps; the sides have {totals}."
        return text("The paths agree wherever both drafted from the same text", note, wide=True)

    @lru_cache(maxsize=1)
    def loaded(number: int) -> list[PagedTrace]:
        place = board.numbers[0].index(number)
        return [PagedTrace(side.only([place])) for side in sides]

    pairs = [
        {
            "caption": divergence_text(divergence, board),
            "slot": divergence.slot,
            "sides": [one_step(trace, divergence.step) for trace in loaded(divergence.trace)],
        }
        for divergence in comparison.divergences[:_PAIRS_SHOWN]
    ]
    total = len(comparison.divergences)
    note = f"The first {len(pairs)} of {total:,}." if total > len(pairs) else ""
    return {"type": "pair", "title": "Where the paths diverge", "note": note, "pairs": pairs}


def divergence_text(divergence: Divergence, board: Scoreboard) -> str:
    """Say where two paths diverge, what each side drafted, and by what margin."""
    place = f"Step {divergence.step}, slot {divergence.slot}"
    if len(board.runs[0]) > 1:
        place += f", in {trace_name(board.runs[0], divergence.trace)} of A"
    sentences = [f"{place}: A drafted {divergence.a!r} and B {divergence.b!r}."]
    for side, margin in (("A", divergence.margin_a), ("B", divergence.margin_b)):
        if margin is not None:
            sentences.append(f"{side} preferred its own by {margin:g}.")
    return " ".join(sentences)


def paths_table(comparison: Comparison) -> Block:
    """The table of how often two runs' paths diverge, and how far apart their logits are."""
    if comparison.compared_steps:
        diverging = f"{len(comparison.divergences):,} of {comparison.compared_steps:,} compared"
    else:
        diverging = "none could be compared"
    rows = [("Steps whose paths diverge", diverging)]
    if comparison.largest_logit_gap is not None:
        rows.append(("Largest gap in a unary logit", f"{comparison.largest_logit_gap:g}"))
    return table("Paths", "", ("Measure", "Value"), rows)


def _histograms(comparison: Comparison) -> Block:
    sides = (("A", comparison.histogram_a, "accepted"), ("B", comparison.histogram_b, "wanted"))
    series = []
    for name, histogram, colour in sides:
        all_steps = sum(histogram.values())
        shares = [steps / all_steps for steps in histogram.values()]
        series.append(bars(list(histogram), shares, COLOURS[colour], name=name))
    x_axis = axis("tokens", dtick=1)
    y_axis = axis("share of steps", tickformat=".0%")
    return chart("Tokens per step", "", series, x_axis, y_axis)
