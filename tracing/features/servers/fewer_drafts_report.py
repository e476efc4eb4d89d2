"""The report of what-if on a server's counters."""

from typing import Any

from tracing.features.servers.fewer_drafts import DraftCount, FewerDrafts, advice_on
from tracing.report.blocks import Block, as_estimate, axis, bars, cautions, chart, table
from tracing.report.palette import COLOURS
from tracing.report.verdict import verdict_block

_METHOD = (
    "Each estimate assumes that the whole block is drafted, and only so many drafts are verified "
    "(verify:N). It says nothing about a smaller block, which drafts differently."
)


def fewer_drafts_report(result: FewerDrafts) -> list[Block]:
    """The advice, the table and the chart."""
    return [
        verdict_block("estimate", *advice_on(result.blocks, result.costs_name)),
        *cautions(result.warnings),
        fewer_drafts_table(result),
        _chart(result.blocks),
    ]


def fewer_drafts_table(result: FewerDrafts) -> Block:
    """A row for each number of drafts, which says whether its length was measured."""
    columns = ["Drafts", "Tokens a step", "Source"]
    rows: list[list[object]] = [
        [row.drafts, row.acceptance_length, "estimate" if row.estimate else "measured"]
        for row in result.blocks
    ]
    note = _METHOD
    if any(row.speed_up for row in result.blocks):
        columns += ["Estimated tokens a second", "Estimated speed-up"]
        for cells, row in zip(rows, result.blocks, strict=True):
            speed = None if row.tokens_per_second is None else f"{row.tokens_per_second:,.1f}"
            cells += [speed, row.speed_up]
        note += " Speeds are those of one request, at the load that the costs stand for."
    return table(f"Fewer drafts, estimated from {result.file}", note, columns, rows, half=True)


def _chart(rows: list[DraftCount]) -> Block:
    """The lengths as bars, of which the estimates are hatched."""
    data = []
    for name, is_estimate in (("estimate", True), ("measured", False)):
        shown = [row for row in rows if row.estimate == is_estimate]
        if shown:
            lengths = [row.acceptance_length for row in shown]
            series = bars([row.drafts for row in shown], lengths, COLOURS["accepted"], name=name)
            if is_estimate:
                series = as_estimate(series)
            else:
                series["marker"]["pattern"] = {"shape": ""}  # on paper, a second series gets dots
            data.append(series)
    x_axis = axis("drafts a step", dtick=1)
    y_axis = axis("tokens a step", hoverformat=".2f")
    layout: dict[str, Any] = {"barmode": "overlay", "height": 280, "showlegend": True}
    figure = chart("Tokens a step", "", data, x_axis, y_axis, name="fewer-drafts", **layout)
    return figure | {"half": True}
