"""The `inside` command: the drafter's workings in a step."""

from pathlib import Path
from typing import Annotated

import typer

from dflash2.english import counted
from dflash2.errors import UserError
from tracing.cli.shared import AsJson, Given, with_options


@with_options("Models")
def inside(
    given: Given,
    trace: Annotated[
        Path, typer.Argument(metavar="TRACE", help="A trace file, or an id from `runs`.")
    ],
    step: Annotated[
        list[int] | None,
        typer.Option(
            metavar="N",
            help="The step to look at, counted from 0. May be repeated. Default: with --out, all.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Save a copy of the trace here, with what was seen inside."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Look inside the drafter in a step: its convolution, its predictions and its attention."""
    from tracing.cli.console import listening, print_json, print_tables, say
    from tracing.features.inside import with_insides
    from tracing.format.disk import check_writable
    from tracing.report.inside_view import inside_tables, inside_view
    from tracing.runs.library import one_trace

    if not step and not out:
        raise UserError("Give --step N to see a step, or --out FILE to save them all.")
    if out:
        check_writable(out)
    with listening() as listener:
        examined = with_insides(one_trace(trace), step or None, given, listener)
    views = {}
    for index, examined_step in enumerate(examined.steps):
        if view := inside_view(examined, examined_step):
            views[index] = view
    shown = {index: views[index] for index in step or ()}
    if as_json:
        print_json(shown)
    else:
        for index, view in shown.items():
            print_tables(inside_tables(index, view))
    if out:
        saved = examined.save(out)
        say(f"Saved {saved}, with the insides of {counted(len(views), 'step')}.", stderr=as_json)
