from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dflash2.errors import UserError


def export(
    out: Annotated[Path, Option(help="Ends in .html, .csv or .parquet.")],
    traces: Annotated[
        list[Path] | None,
        Argument(metavar="[TRACE]...", help="Trace files, folders of them, or ids from `runs`."),
    ] = None,
    table: Annotated[Literal["steps", "slots"], Option(help="What a row is.")] = "steps",
    lesson: Annotated[bool, Option("--lesson", help="The whole lesson, as one page.")] = False,
) -> None:
    """Write a self-contained page, or a table."""
    from tracing.analysis.pooling import skipped_notes
    from tracing.cli.console import read_set, say
    from tracing.ui.export import check_export, save_export, save_lesson

    if lesson == bool(traces):
        raise UserError("Give either the traces to export, or --lesson.")
    if not traces:
        say(f"Saved {save_lesson(out)}.")
        return
    check_export(out)
    say(f"Saved {save_export(read_set(traces, skipped_notes), out, table)}.")
