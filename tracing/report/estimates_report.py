"""The what-if report."""

from collections.abc import Sequence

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
from tracing.stats.hindsight import Estimates, hindsight_lengths
from tracing.stats.intervals import NO_INTERVAL
from tracing.stats.speed_caveat import speed_caveat


def whatif_report(estimates: Estimates, reachable: Sequence[int] | None = None) -> list[Block]:
    """A click on a row leads into the `reachable` traces, by default into any."""
    traces, variants, blocks = estimates.traces, estimates.variants, estimates.blocks
    run = traces.headers[0].run
    if blocks.empty:
        return [text("Nothing was drafted", "What-if needs a trace made with a drafter.")]
    report = cautions(estimates.warnings)
    report += [_variants(variants, traces, reachable)] if len(variants) else []
    note = "An estimate: each recorded step, cut short. A real shorter block drafts worse."
    data = [bars(blocks.drafts, blocks["acceptance length"])]
    x, y = axis("drafts a step", dtick=1), axis("tokens a step", hoverformat=".2f")
    if "speed-up" not in blocks:
        return [*report, chart("A shorter block", note, data, x, y)]
    data[0]["name"] = "acceptance length"
    data.append(
        line(blocks.drafts, blocks["break-even"], COLOURS["rejected"], "dash", name="break-even")
    )
    note += " Speculation pays where a bar passes the line."
    return [*report, chart("A shorter block", note, data, x, y), speed_table(blocks, run)]


def speed_table(blocks: pd.DataFrame, run: Run) -> Block:
    best = blocks.iloc[int(blocks["speed-up"].argmax())]
    note = (
        f"Best: {best.drafts:.0f} drafts a step, at {best['speed-up']:.2f}× plain decoding. "
        f"Holds for the {run.engine} engine on {run.device} in {run.dtype}, one request at a time. "
    ) + speed_caveat([run.engine])
    columns = ("Drafts", "Acceptance length", "Break-even", "Speed-up")
    return table("Estimated speed", note, columns, blocks.itertuples(index=False), span=2)


def _variants(variants: pd.DataFrame, traces: TraceSet, reachable: Sequence[int] | None) -> Block:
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
    steps = hindsight_lengths(traces)
    steps = steps if reachable is None else steps[steps["trace"].isin(reachable)]
    changed = (steps[(steps[name] - steps[BASELINE]).abs() > 0] for name in variants.variant)
    where = places(one[["trace", "step"]].to_numpy() for one in changed)
    note += " Click a row for the steps that it changes."
    links = {"where": where, "leadsTo": "changed by {}", "showsPath": True}
    return table("Another path", note, columns, rows, **links, span=2)
