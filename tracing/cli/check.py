"""The `check` command: whether a trace's output is lossless."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tracing.cli.shared import AsJson, Given, with_options


@with_options("Models")
def check(
    given: Given,
    trace: Annotated[
        Path, typer.Argument(metavar="TRACE", help="A greedy trace, or an id from `runs`.")
    ],
    as_json: AsJson = False,
) -> None:
    """Check that the target alone gives the same answer. Exits with 1 if it does not."""
    from tracing.cli.console import listening, print_json, say
    from tracing.features.doctor import check_trace
    from tracing.runs.library import one_trace

    with listening() as listener:
        checked = check_trace(one_trace(trace), given, listener)
    if as_json:
        print_json(asdict(checked))
    else:
        say(str(checked))
    if checked.verdict == "mismatch":
        raise typer.Exit(1)
