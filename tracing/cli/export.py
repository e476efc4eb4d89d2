from pathlib import Path
from typing import Annotated, Literal

import typer

from tracing.cli.shared import Traces


def export(
    traces: Traces,
    out: Annotated[Path, typer.Option(help="Ends in .html, .csv or .parquet.")],
    table: Annotated[Literal["steps", "slots"], typer.Option(help="What a row is.")] = "steps",
) -> None:
    """Write a self-contained page, or a table."""
    from tracing.analysis.pooling import skipped_notes
    from tracing.cli.console import read_set, say
    from tracing.ui.export import check_export, save_export

    check_export(out)
    say(f"Saved {save_export(read_set(traces, skipped_notes), out, table)}.")
