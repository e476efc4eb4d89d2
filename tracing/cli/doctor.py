from typing import Annotated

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
    as_json: AsJson = False,
) -> None:
    """Name faults, with evidence and advice. It reads an engine's counters too."""
    from tracing.analysis.doctor.finding import UNDECIDED
    from tracing.cli.console import print_json, progress_bar, say

    with progress_bar() as progress:
        findings = tracing.doctor(traces, probe=probe, progress=progress, **given).to_dict(
            "records"
        )
    if as_json:
        print_json({"findings": findings})
        return
    if all(x["severity"] == "note" and x["code"] not in UNDECIDED for x in findings):
        say("No warnings.")
    for finding in findings:
        say("\n{severity}: {code}\n  {evidence}\n  {advice}".format_map(finding))
