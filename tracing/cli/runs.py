"""The `runs` command: a list of saved runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracing.cli.shared import AsJson
from tracing.request.method_again import version_of

if TYPE_CHECKING:
    from tracing.runs.library import SavedRun


def runs(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="FOLDER", help="A folder of runs. Default: those that the app saved."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List saved runs, newest first, with the ids that other commands take."""
    from tracing.cli.console import print_json, print_tables, say
    from tracing.report.blocks import table
    from tracing.runs import library

    listed = library.saved_runs() if folder is None else library.runs_in(folder)
    place = folder or library.runs_folder()
    if as_json:
        print_json({"runs": [run.row() for run in listed]})
    elif not listed:
        say(f"{place} holds no run.")
    else:
        rows = [
            (
                run.id,
                f"{run.name} ({run.unfinished_mark})" if run.unfinished_mark else run.name,
                f"{run.created:%Y-%m-%d %H:%M}",
                run.traces,
                _length_cell(run),
                _drafter_cell(run),
            )
            for run in listed
        ]
        note = "" if folder else "Other commands take an id in place of a folder."
        columns = ("Id", "Name", "Made", "Traces", "Tokens a step", "Drafter")
        print_tables([table(f"Runs in {place}", note, columns, rows)])


def _drafter_cell(run: "SavedRun") -> str:
    name = run.model("drafter") or "–"
    if state := run.method_state:
        return f"{name}, {version_of(state.source_hash)}"
    return name


def _length_cell(run: "SavedRun") -> str | None:
    if run.acceptance_length is None:
        return None
    figure = f"{run.acceptance_length:.2f}"
    return f"{figure} (estimate)" if run.estimate else figure
