"""The `whatif` command: what other ways of drafting would give."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracing.cli.shared import AsJson, Given, Traces, with_options

if TYPE_CHECKING:
    from tracing.features.servers import FewerDrafts


@with_options("Models")
def whatif(
    given: Given,
    traces: Traces,
    exact: Annotated[
        bool, typer.Option("--exact", help="Draft at every position, and run policies along that.")
    ] = False,
    policy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="chain, no-selector, verify:N, block:N, tree:N, cutoff:P, ngram, ngram-padded, "
            "ngram-earliest, hybrid, viterbi, oracle or FILE.py:FUNCTION. May be repeated, and "
            "implies --exact.",
        ),
    ] = None,
    costs: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="Your server's ms for a verify of each width, and for the drafter: "
            "1=12,8=14,32=21,draft=2. For traces, implies --exact.",
        ),
    ] = None,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Time the target here, and estimate the speed.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """What other ways of drafting would give: quick estimates, or with --exact the true steps."""
    from tracing.features.servers import fewer_drafts, server_files
    from tracing.request.unused import choices_in
    from tracing.runs.library import resolved

    if files := server_files(resolved(traces)):
        needs_text = bool(exact or policy or calibrate or choices_in(given))
        _print_fewer_drafts(fewer_drafts(files, costs, needs_text), as_json)
    elif exact or policy or costs:
        _print_exact(given, traces, policy or [], costs or None, calibrate, as_json)
    else:
        _print_quick(given, traces, calibrate, as_json)


def _print_fewer_drafts(result: "FewerDrafts", as_json: bool) -> None:
    from tracing.cli.console import print_json, print_tables, say, warn
    from tracing.features.servers.fewer_drafts_report import fewer_drafts_table

    for message in result.warnings:
        warn(message)
    if as_json:
        print_json(result)
        return
    print_tables([fewer_drafts_table(result)])
    say("\n" + result.advice)


def _print_quick(given: Given, traces: list[Path], measure: bool, as_json: bool) -> None:
    from tracing.cli.console import (
        print_json,
        print_tables,
        progress_bar,
        read_set,
        records,
        say,
        warn,
    )
    from tracing.features.whatif import quick_whatif
    from tracing.report.estimates_report import verify_table, whatif_report

    loaded = read_set(traces, None)
    with progress_bar() as progress:
        estimates = quick_whatif(loaded, measure, given, progress)
    for message in estimates.warnings:
        warn(message)
    if as_json:
        run = loaded.headers[0].run
        machine = {"engine": run.engine, "device": run.device, "speed_note": estimates.speed_note}
        frames = {name: records(frame) for name, frame in estimates.frames().items()}
        print_json(machine | frames | {"warnings": estimates.warnings})
        return
    print_tables(whatif_report(estimates))
    if estimates.blocks.empty:
        say("Nothing was drafted. What-if needs a trace made with a drafter.")
    elif "speed-up" not in estimates.blocks:
        print_tables([verify_table(estimates.blocks, loaded.headers[0].run)])
        say("Add --calibrate for the speed that this means.")
    say(
        "\nThese are quick estimates. --exact gives the true steps, tries other ways of drafting, "
        "and says what to deploy."
    )


def _print_exact(
    given: Given,
    traces: list[Path],
    specs: list[str],
    costs: str | None,
    measure: bool,
    as_json: bool,
) -> None:
    from tracing.cli.console import print_json, print_tables, progress_bar, read_set, say, warn
    from tracing.features.whatif import Costs, exact_whatif
    from tracing.features.whatif.policies import parse_policy
    from tracing.features.whatif.policy_report import (
        deployment,
        policy_table,
        segment_table,
        usual_rows,
    )

    policies = [parse_policy(spec) for spec in specs]
    typed_costs = None if costs is None else Costs.parse(costs)
    loaded = read_set(traces, None)
    with progress_bar() as progress:
        figures = exact_whatif(loaded, policies, typed_costs, measure, given, progress)
    for message in figures.warnings:
        warn(message)
    if as_json:
        print_json(figures.as_json(policies))
        return
    asked = [policy.spec for policy in policies]
    print_tables([policy_table(figures, asked or usual_rows(figures))])
    print_tables(segment_table(figures, asked))
    if measure:
        say(f"\nMeasured here: --costs {figures.costs}\n{figures.speed_note}")
    advice = deployment(figures)
    say("\n" + advice["note"])
    if advice["code"]:
        say("\n" + advice["code"])
    if figures.costs is None:
        say("\nFor speeds, add your server's --costs, or --calibrate to time this machine.")
