"""The `doctor` command: the faults in traces or in an engine's counters."""

from typing import Annotated, Literal

import typer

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
    import tracing.features.doctor
    from tracing.cli.console import print_json, progress_bar, say
    from tracing.runs.library import resolved

    with progress_bar() as progress:
        diagnosis = tracing.features.doctor.doctor(resolved(traces), probe, given, progress)
    if as_json:
        print_json({"verdict": diagnosis.verdict.row(), "findings": diagnosis.rows()})
    else:
        verdict = diagnosis.verdict.text
        if diagnosis.verdict.kind in ("sound", "hard text") and not diagnosis.warnings:
            verdict += " No warnings."
        say(verdict)
        for finding in diagnosis.findings:
            say(f"\n{finding.severity}: {finding.code}")
            say("  " + finding.evidence)
            say("  " + finding.advice)
    if fail_on and any(finding.severity in (fail_on, "error") for finding in diagnosis.findings):
        raise typer.Exit(1)
