"""The comparison report."""

from functools import lru_cache

from tracing.features.compare import scoreboard_report as scoreboard
from tracing.features.compare.scoreboard import Scoreboard
from tracing.report.blocks import Block, axis, bars, cautions, chart, table, text
from tracing.report.palette import COLOURS
from tracing.report.view import one_step
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.stats.comparison import Comparison
from tracing.stats.divergences import Divergence

_PAIRS_SHOWN = 40
_NOT_COMPARED = (
    "That needs as many traces on each side, and steps in which both drafted from the same anchor "
    "after the same text. A replay has those."
)


def comparison_report(board: Scoreboard) -> list[Block]:
    """The result first. Paths are compared between two runs only."""
    blocks = [*scoreboard.result(board), *cautions(board.warnings), *scoreboard.weak_spots(board)]
    if len(board.sides) == 2:
        found = board.pair
        blocks += [
            paths_table(found),
            _histograms(found) | {"span": 2},
            _side_by_side(found, board),
        ]
    return blocks + scoreboard.settings(board)


def _side_by_side(result: Comparison, board: Scoreboard) -> Block:
    sides = board.sides
    if not result.compared_steps:
        return text("No paths were compared", _NOT_COMPARED, wide=True)
    if not result.divergences:
        totals = " and ".join(f"{sum(x.steps for x in side.headers):,}" for side in sides)
        note = f"That is {result.compared_steps:,} steps; the sides have {totals}."
        return text("The paths agree wherever both drafted from the same text", note, wide=True)

    @lru_cache(maxsize=1)
    def loaded(number: int) -> list[PagedTrace]:
        place = board.numbers[0].index(number)
        return [PagedTrace(side.only([place])) for side in sides]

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


def divergence_text(p: Divergence) -> str:
    margins = [
        f" {side} preferred its own by {margin:g}."
        for side, margin in (("A", p.margin_a), ("B", p.margin_b))
        if margin is not None
    ]
    place = f"Trace {p.trace + 1}, step {p.step}, slot {p.slot}"
    return f"{place}: A drafted {p.a!r} and B {p.b!r}.{''.join(margins)}"


def paths_table(result: Comparison) -> Block:
    rows = [
        (
            "Steps whose paths diverge",
            f"{len(result.divergences):,} of {result.compared_steps:,} compared"
            if result.compared_steps
            else "none could be compared",
        ),
    ]
    if result.largest_logit_gap is not None:
        rows.append(("Largest gap in a unary logit", f"{result.largest_logit_gap:g}"))
    return table("Paths", "", ("Measure", "Value"), rows)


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
