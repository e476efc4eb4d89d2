from dataclasses import asdict
from typing import Annotated

import typer

from tracing.analysis.breakdown import breakdown
from tracing.analysis.sentences import sentence
from tracing.analysis.statistics import summarize
from tracing.cli.console import print_frame, print_json, print_tables, records, say
from tracing.cli.shared import AsJson, Traces
from tracing.figures.acceptance import published_table, summary_table
from tracing.figures.blocks import table
from tracing.format.files import load, trace_files
from tracing.tables.outcomes import outcomes


def show(
    traces: Traces,
    as_json: AsJson = False,
    full: Annotated[bool, typer.Option("--breakdown", help="Where the tokens went.")] = False,
    steps: Annotated[bool, typer.Option("--steps", help="Why each step ended.")] = False,
) -> None:
    """Statistics of one trace or many."""
    paths = trace_files(traces)
    loaded = [load(path) for path in paths] if full or steps or len(paths) == 1 else None
    summary = summarize(loaded or map(load, paths))
    frames = breakdown(loaded) if loaded and full else {}
    reasons = [
        [sentence(trace, *pair) for pair in zip(trace.steps, outcomes(trace), strict=True)]
        for trace in (loaded if loaded and steps else ())
    ]
    if as_json:
        extra = (
            {"breakdown": {name: records(frame) for name, frame in frames.items()}} if full else {}
        )
        print_json(asdict(summary) | extra | ({"reasons": reasons} if steps else {}))
        return
    slots = zip(range(len(summary.survival)), summary.survival, summary.conditional, strict=True)
    print_tables(
        [
            summary_table(summary),
            table("Tokens per step", "", ("Tokens", "Steps"), summary.histogram.items()),
            table("By slot", "", ("Slot", "Survival", "Conditional"), slots),
            table(
                "Why steps ended",
                f"Rescues: {summary.rescues}",
                ("Cause", "Steps"),
                summary.causes.items(),
            ),
            *published_table(loaded or [load(paths[0])], summary),
        ]
    )
    for name, frame in frames.items():
        if name == "recall" and len(frame):
            shown = frame[frame.k.map(int.bit_count) == 1]
            frame = (
                shown.pivot(index="slot", columns="k", values="recall")
                .add_prefix("top ")
                .reset_index()
            )
        if name not in ("lengths", "slots", "causes"):
            print_frame(name.capitalize(), frame)
    for path, sentences in zip(paths, reasons, strict=False):
        say(f"\n{path}")
        for index, text in enumerate(sentences):
            say(f"{index:>5}  {text}")
