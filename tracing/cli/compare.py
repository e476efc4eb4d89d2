from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tracing.analysis import compare as comparing
from tracing.cli.console import print_json, print_tables, say
from tracing.cli.shared import AsJson
from tracing.figures.blocks import table
from tracing.figures.comparison import divergence_text, result_table, settings_table
from tracing.format.files import gather
from tracing.format.trace import Trace

Side = Annotated[Path, typer.Argument(help="A trace, or a folder of them.")]


def compare(a: Side, b: Side, as_json: AsJson = False) -> None:
    """Compare two traces or two folders."""
    if as_json:
        print_json(asdict(comparing.compare(gather(a), gather(b))))
    else:
        print_comparison(gather(a), gather(b))


def print_comparison(a: Sequence[Trace], b: Sequence[Trace]) -> None:
    result = comparing.compare(a, b)
    counts = (result.histogram_a, result.histogram_b)
    rows = [(n, *(side.get(n, 0) for side in counts)) for n in sorted(counts[0] | counts[1])]
    histograms = table("Tokens per step", "", ("Tokens", "Steps in A", "Steps in B"), rows)
    print_tables([settings_table(result), result_table(result), histograms])
    if result.partings:
        say(f"\nThe paths first part here. {divergence_text(result.partings[0])}")
