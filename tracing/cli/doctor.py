"""The `doctor` command: the faults in traces or in an engine's counters."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tracing.cli.shared import AsJson, Given, Traces, with_options

if TYPE_CHECKING:
    from tracing.features.doctor import Diagnosis, Finding


@with_options("Models")
def doctor(
    given: Given,
    traces: Traces,
    probe: Annotated[
        bool,
        typer.Option(
            "--probe", help="Load the models, and try other values of the drafter's settings."
        ),
    ] = False,
    fail_on: Annotated[
        Literal["warning", "error"] | None,
        typer.Option(help="Exit with 1 if a finding is at least this serious."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give a verdict, the next step, and any faults. It reads an engine's counters too."""
    import tracing.features.doctor
    from tracing.cli.console import print_json, progress_bar
    from tracing.runs.library import resolved

    with progress_bar() as progress:
        diagnosis = tracing.features.doctor.doctor(resolved(traces), probe, given, progress)
    if as_json:
        print_json(diagnosis.overview() | {"findings": diagnosis.rows()})
    else:
        _print(diagnosis)
    if fail_on and any(finding.severity in (fail_on, "error") for finding in diagnosis.findings):
        raise typer.Exit(1)


def _print(diagnosis: "Diagnosis") -> None:
    """Print the verdict, the next step and the warnings; then the notes and the segments."""
    from tracing.cli.console import print_tables, say
    from tracing.features.viewer.segments_report import segment_tables

    verdict = diagnosis.verdict
    is_clear = verdict.kind in ("sound", "hard text") and not diagnosis.warnings
    say(verdict.text + " No warnings." if is_clear else verdict.text)
    if verdict.next_step:
        say("\nNext step: " + verdict.next_step)

    findings = diagnosis.worth_showing()
    for finding in findings:
        if finding.severity != "note":
            say_finding(finding, with_advice=finding.advice != verdict.next_step)
    if notes := [finding for finding in findings if finding.severity == "note"]:
        say("\nNotes (--json gives advice on each)")
        for note in notes:
            say(f"  {note.title} [{note.code}]")
            say("    " + note.evidence)
    if diagnosis.traces is not None:
        print_tables(segment_tables(diagnosis.traces))


def say_finding(finding: "Finding", with_advice: bool = True) -> None:
    """Print a finding's title and code, and under them its evidence and its advice."""
    from tracing.cli.console import say

    say(f"\n{finding.severity.capitalize()}: {finding.title} [{finding.code}]")
    say("  " + finding.evidence)
    if with_advice:
        say("  " + finding.advice)
