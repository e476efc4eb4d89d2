from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import tracing
from tracing.cli.shared import AsJson, Given, with_options


@with_options("Models")
def check(
    given: Given, trace: Annotated[Path, typer.Argument(metavar="TRACE")], as_json: AsJson = False
) -> None:
    """Is the output what plain decoding gives? Exits with 1 on a real mismatch."""
    from tracing.cli.console import print_json, progress_bar, say

    with progress_bar() as progress:
        result = tracing.check(trace, progress=progress, **given)
    if as_json:
        print_json(asdict(result))
    else:
        say(result)
    if result.verdict == "mismatch":
        raise typer.Exit(1)
