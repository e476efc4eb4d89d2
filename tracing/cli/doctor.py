from typing import Annotated, Literal

import typer

import tracing
from tracing.cli.shared import AsJson, Given, Traces, with_options


@with_options("Models")
def doctor(
    given: Given,
    traces: Traces,
    probe: Annotated[
        bool, typer.Option("--probe", help="Load the models and try likely fixes.")
    ] = False,
    fail_on: Annotated[
        Literal["warning", "error"] | None,
        typer.Option(help="Exit with 1 if a finding is at least this grave."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Name faults, with evidence and advice. It reads an engine's counters too."""
    from tracing.cli.console import print_json, progress_bar, say

    with progress_bar() as progress:
        found = tracing.doctor(traces, probe=probe, progress=progress, **given)
    findings, verdict = found.to_dict("records"), found.attrs["verdict"]
    if as_json:
        print_json({"verdict": verdict, "findings": findings})
    else:
        calm = verdict["kind"] in ("sound", "hard text") and (found.severity == "note").all()
        say(verdict["text"] + " No warnings." * bool(calm))
        for finding in findings:
            say("\n{severity}: {code}\n  {evidence}\n  {advice}".format_map(finding))
    if fail_on and found.severity.isin([fail_on, "error"]).any():
        raise typer.Exit(1)
