"""The `export` command: traces, or the lesson, as a file to share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dflash2.errors import UserError


def export(
    out: Annotated[Path, Option(help="Ends in .html, .json, .svg, .csv or .parquet.")],
    traces: Annotated[
        list[Path] | None,
        Argument(metavar="[TRACE]...", help="Trace files, folders of them, or ids from `runs`."),
    ] = None,
    table: Annotated[Literal["steps", "slots"], Option(help="What a row is.")] = "steps",
    steps: Annotated[
        str | None,
        Option(metavar="A:B", help="Only the steps from A up to B, without B. Or one: N."),
    ] = None,
    redact: Annotated[
        bool, Option("--redact", help="Remove the text, and the scores that could give it away.")
    ] = False,
    lesson: Annotated[bool, Option("--lesson", help="The whole lesson, as one page.")] = False,
) -> None:
    """Write a page, a table, a picture, or a trace that is cut or redacted."""
    from tracing.cli.console import read_set, say
    from tracing.features.export import check_export, save_export
    from tracing.features.lesson import save_lesson
    from tracing.stats.pooling import file_notes

    if lesson == bool(traces):
        raise UserError("Give either the traces to export, or --lesson.")
    if not traces:
        if steps or redact:
            raise UserError("The lesson is saved whole. Drop --steps and --redact.")
        saved = save_lesson(out)
        say(f"Saved {saved}.")
        return
    check_export(out, table)
    saved = save_export(read_set(traces, file_notes), out, table, steps, redact)
    say(f"Saved {saved}.")
