"""The what-if report."""

from collections.abc import Sequence

import pandas as pd

from tracing.analysis.timing import speed_caveat
from tracing.analysis.whatif import whatif
from tracing.figures.blocks import Block, axis, bars, chart, line, table, text, with_interval
from tracing.figures.palette import COLOURS
from tracing.format.trace import Trace


def whatif_report(traces: Sequence[Trace]) -> list[Block]:
    frames = whatif(traces)
    variants, blocks = frames["variants"], frames["blocks"]
    if blocks.empty:
        return [text("Nothing was drafted", "What-if needs a trace made with a drafter.")]
    report = [_variants(variants, traces)] if len(variants) else []
    note = "An estimate: each recorded step, cut short."
    data = [bars(blocks.drafts, blocks["acceptance length"])]
    x, y = axis("drafts a step", dtick=1), axis("tokens a step", hoverformat=".2f")
    if "speed-up" not in blocks:
        return [*report, chart("A shorter block", note, data, x, y)]
    data[0]["name"] = "acceptance length"
    data.append(
        line(blocks.drafts, blocks["break-even"], COLOURS["rejected"], "dash", name="break-even")
    )
    note += " Speculation pays where a bar passes the line."
    return [*report, chart("A shorter block", note, data, x, y), speed_table(blocks, traces[0])]


def speed_table(blocks: pd.DataFrame, trace: Trace) -> Block:
    best, run = blocks.iloc[int(blocks["speed-up"].argmax())], trace.run
    note = (
        f"Best: {best.drafts:.0f} drafts a step, at {best['speed-up']:.2f}× plain decoding. "
        f"Holds for the {run.engine} engine on {run.device} in {run.dtype}, one request at a time. "
    ) + speed_caveat([run.engine])
    columns = ("Drafts", "Acceptance length", "Break-even", "Speed-up")
    return table("Estimated speed", note, columns, blocks.itertuples(index=False), span=2)


def _variants(variants: pd.DataFrame, traces: Sequence[Trace]) -> Block:
    rows = [
        (name, length, with_interval(change, (low, high), "+"))
        for name, length, change, low, high in variants.itertuples(index=False)
    ]
    note = "Hindsight estimates: the recorded anchors stay fixed, and the committed text judges."
    if any(trace.run.sampling.temperature > 0 for trace in traces):
        note += " Every variant drafts greedily, although the run sampled."
    columns = ("Variant", "Tokens a step", "Change (95% interval)")
    return table("Another path", note, columns, rows, action="path", span=2)
