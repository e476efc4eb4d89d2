from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracing.cli.shared import AsJson

if TYPE_CHECKING:
    from tracing.analysis.compare import Comparison

Side = Annotated[Path, typer.Argument(help="A trace, a folder of them, or an id from `runs`.")]


def compare(a: Side, b: Side, as_json: AsJson = False) -> None:
    """Compare two traces or two folders."""
    from tracing.analysis import compare as comparing
    from tracing.cli.console import print_json, read_set, warn

    result = comparing.compare(read_set([a], None), read_set([b], None))
    for message in result.warnings:
        warn(message)
    if as_json:
        print_json(asdict(result))
    else:
        print_comparison(result)


def print_comparison(result: "Comparison") -> None:
    from tracing.cli.console import print_tables, say
    from tracing.figures.blocks import table
    from tracing.figures.comparison import divergence_text, result_table, settings_table

    counts = (result.histogram_a, result.histogram_b)
    rows = [(n, *(side.get(n, 0) for side in counts)) for n in sorted(counts[0] | counts[1])]
    histograms = table("Tokens per step", "", ("Tokens", "Steps in A", "Steps in B"), rows)
    print_tables([settings_table(result), result_table(result), histograms])
    if result.divergences:
        say(f"\nThe paths first diverge here. {divergence_text(result.divergences[0])}")
