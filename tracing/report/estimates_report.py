"""The what-if report."""

from collections.abc import Iterable, Sequence

import pandas as pd

from tracing.format.trace import Run
from tracing.report.blocks import (
    Block,
    axis,
    bars,
    cautions,
    chart,
    line,
    places,
    table,
    text,
    with_interval,
)
from tracing.report.palette import COLOURS
from tracing.runs.tables.paths import BASELINE
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.hindsight import HindsightEstimates, hindsight_lengths
from tracing.stats.intervals import NO_INTERVAL
from tracing.stats.speed_caveat import speed_caveat


def whatif_report(
    estimates: HindsightEstimates, reachable: Sequence[int] | None = None
) -> list[Block]:
    """The report of the quick estimates: other paths, shorter blocks, and their speed.

    A click on a row leads into the `reachable` traces, by default into any.
    """
    traces = estimates.traces
    by_size = estimates.blocks
    if by_size.empty:
        return [text("Nothing was drafted", "What-if needs a trace made with a drafter.")]
    report = cautions(estimates.warnings)
    if len(estimates.variants):
        report.append(_variants_table(estimates.variants, traces, reachable))
    report.append(_shorter_block_chart(by_size))
    if "speed-up" in by_size:
        report.append(speed_table(by_size, traces.headers[0].run))
    return report


def _shorter_block_chart(by_size: pd.DataFrame) -> Block:
    note = "An estimate: each recorded step, cut short. A real shorter block drafts worse."
    data = [bars(by_size.drafts, by_size["acceptance length"])]
    if "speed-up" in by_size:
        data[0]["name"] = "acceptance length"
        data.append(
            line(
                by_size.drafts,
                by_size["break-even"],
                COLOURS["rejected"],
                "dash",
                name="break-even",
            )
        )
        note += " Speculation pays where a bar passes the line."
    x_axis = axis("drafts a step", dtick=1)
    y_axis = axis("tokens a step", hoverformat=".2f")
    return chart("A shorter block", note, data, x_axis, y_axis)


def speed_table(by_size: pd.DataFrame, run: Run) -> Block:
    """The estimated speed-up for each number of drafts a step."""
    best = by_size.iloc[int(by_size["speed-up"].argmax())]
    note = (
        f"Best: {best.drafts:.0f} drafts a step, at {best['speed-up']:.2f}× plain decoding. "
        f"Holds for the {run.engine} engine on {run.device} in {run.dtype}, one request at a time. "
    ) + speed_caveat([run.engine])
    columns = ("Drafts", "Acceptance length", "Break-even", "Speed-up")
    return table("Estimated speed", note, columns, by_size.itertuples(index=False), span=2)


def _variants_table(
    variants: pd.DataFrame, traces: TraceSet, reachable: Sequence[int] | None
) -> Block:
    rows = [
        (name, length, with_interval(change, (low, high), "+"))
        for name, length, change, low, high in variants.itertuples(index=False)
    ]
    note = "Hindsight estimates: the recorded anchors stay fixed, and the committed text judges."
    if any(header.run.sampling.temperature > 0 for header in traces.headers):
        note += " Every variant drafts greedily, although the run sampled."
    if variants.change.notna().any() and variants.low.isna().all():
        note += f" {NO_INTERVAL}"
    columns = ("Variant", "Tokens a step", "Change (95% interval)")
    note += " Click a row for the steps that it changes."
    where = _changed_steps(traces, variants.variant, reachable)
    links = {"where": where, "leadsTo": "changed by {}", "showsPath": True}
    return table("Another path", note, columns, rows, **links, span=2)


def _changed_steps(
    traces: TraceSet, variants: Iterable[str], reachable: Sequence[int] | None
) -> list[list[list[int]]]:
    """For each variant, the (trace, step) of the steps whose length it changes."""
    steps = hindsight_lengths(traces)
    if reachable is not None:
        steps = steps[steps["trace"].isin(reachable)]
    where = []
    for variant in variants:
        changed = steps[(steps[variant] - steps[BASELINE]).abs() > 0]
        where.append(changed[["trace", "step"]].to_numpy())
    return places(where)
