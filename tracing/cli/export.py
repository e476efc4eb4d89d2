"""The `export` command: traces, or the lesson, as a file to share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dflash2.errors import UserError


def export(
    out: Annotated[
        Path,
        Option(
            metavar="FILE",
            help="The file to write. Its ending chooses a page (.html), a trace (.json), a "
            "picture of a lattice (.svg, .png) or a table (.csv, .parquet).",
        ),
    ],
    traces: Annotated[
        list[Path] | None,
        Argument(metavar="TRACE", help="Trace files, folders of them, or ids from `runs`."),
    ] = None,
    table: Annotated[
        Literal["steps", "slots"], Option(help="In a table, whether a row is a step or a slot.")
    ] = "steps",
    steps: Annotated[
        str | None,
        Option(
            metavar="A:B",
            help="Keep only the steps from A to just before B, or one step N. They count from 0.",
        ),
    ] = None,
    redact: Annotated[
        bool, Option("--redact", help="Remove the text, and the scores that could give it away.")
    ] = False,
    no_charts: Annotated[
        bool,
        Option(
            "--no-charts",
            help="Save one trace's steps as a small page for a post, without charts or reports.",
        ),
    ] = False,
    legend: Annotated[
        bool, Option("--legend", help="In a picture, explain each of its marks.")
    ] = False,
    context: Annotated[
        bool, Option("--context", help="In a picture, write the text before the anchor.")
    ] = False,
    probabilities: Annotated[
        Literal["drafter", "target"] | None,
        Option(help="In a picture, write this model's probability beside each token."),
    ] = None,
    lesson: Annotated[
        bool, Option("--lesson", help="Save the app's lesson as one page, instead of traces.")
    ] = False,
) -> None:
    """Save traces as a page, a table or a picture, or cut or redact a trace for sharing."""
    from tracing.cli.console import read_set, say, warn
    from tracing.engines.listener import Listener
    from tracing.features.export import ExportContents, check_export, save_export
    from tracing.features.lesson import save_lesson
    from tracing.stats.pooling import file_notes

    if lesson == bool(traces):
        raise UserError("Give either the traces to export, or --lesson.")
    contents = ExportContents(
        charts=not no_charts, legend=legend, context=context, probabilities=probabilities
    )
    if not traces:
        if steps or redact:
            raise UserError("The lesson is saved whole. Drop --steps and --redact.")
        if contents != ExportContents():
            raise UserError("The lesson is saved as it is. Give only --lesson and --out.")
        saved = save_lesson(out)
        say(f"Saved {saved}.")
        return
    check_export(out, table, contents)
    opened = read_set(traces, file_notes)
    saved = save_export(opened, out, table, steps, redact, contents, Listener(warn=warn))
    say(f"Saved {saved}.")
