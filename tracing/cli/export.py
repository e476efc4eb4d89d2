from pathlib import Path
from typing import Annotated, Literal

import typer

import tracing
from tracing.cli.console import say
from tracing.cli.shared import Traces


def export(
    traces: Traces,
    out: Annotated[Path, typer.Option(help="Ends in .html, .csv or .parquet.")],
    table: Annotated[Literal["steps", "slots"], typer.Option(help="What a row is.")] = "steps",
) -> None:
    """Write a self-contained page, or a table."""
    say(f"Saved {tracing.export(traces, out, table=table)}.")
