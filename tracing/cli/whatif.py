"""The `whatif` command: what other ways of drafting would give."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracing.cli.shared import AsJson, Given, Traces, with_options

if TYPE_CHECKING:
    from tracing.features.servers import FewerDrafts
    from tracing.features.whatif import WhatIfQuestion
    from tracing.features.whatif.result import ExactWhatIf
    from tracing.stats.hindsight import HindsightEstimates


@with_options("Models")
def whatif(
    given: Given,
    traces: Traces,
    exact: Annotated[
        bool,
        typer.Option(
            "--exact",
            help="Count each policy's true steps. The first time, this loads the models and drafts "
            "at every position of the answers.",
        ),
    ] = False,
    policy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="A way of drafting to try: verify:3 (the block's first 3 drafts), block:4 (a "
            "block of 3 drafts), tree:15 (15 drafts that branch), cutoff:0.2 (stop under 20% "
            "sure), ngram:3 (3 drafts by lookup), chain, no-selector, ngram-padded, "
            "ngram-earliest, hybrid, viterbi, oracle or FILE.py:FUNCTION. May be repeated, and "
            "implies --exact.",
        ),
    ] = None,
    costs: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="What a step takes, for speeds. 1=12,8=14,draft=2 says that the target takes "
            "12 ms for 1 token and 14 ms for 8, and the drafter 2 ms. Or gpu-idle or gpu-busy, "
            "which are assumed times of a 27B model. For traces, implies --exact.",
        ),
    ] = None,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Time the target here, and estimate the speed.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """What other ways of drafting would give, and which one to deploy."""
    from tracing.features.servers import fewer_drafts, server_files
    from tracing.features.whatif import WhatIfQuestion
    from tracing.runs.library import resolved

    question = WhatIfQuestion(
        exact=exact, policies=policy or [], costs=costs, measure=calibrate, options=given
    )
    if files := server_files(resolved(traces)):
        _print_fewer_drafts(fewer_drafts(files, question.costs, question.needs_text), as_json)
    elif question.wants_exact:
        _print_exact(question, traces, as_json)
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
    if result.costs_name is None:
        say(f"Give them in milliseconds, as in --costs 1=12,{len(result.blocks) + 1}=14,draft=2.")


def _print_quick(given: Given, traces: list[Path], measure: bool, as_json: bool) -> None:
    from tracing.cli.console import print_json, progress_bar, read_set, records, warn
    from tracing.features.whatif import exact_if_drafted, quick_whatif
    from tracing.request.unused import choices_in

    loaded = read_set(traces, None)
    # A program that asks for JSON gets the same keys, whatever has been drafted since.
    if not (as_json or choices_in(given)):
        with progress_bar() as progress:
            figures = exact_if_drafted(loaded, measure, given, progress)
        if figures:
            _print_figures(figures, traces, [], measure)
            return
    with progress_bar() as progress:
        estimates = quick_whatif(loaded, measure, given, progress)
    for message in estimates.warnings:
        warn(message)
    if as_json:
        run = loaded.headers[0].run
        machine = {"engine": run.engine, "device": run.device, "speed_note": estimates.speed_note}
        frames = {name: records(frame) for name, frame in estimates.frames().items()}
        print_json(machine | frames | {"warnings": estimates.warnings})
    else:
        _print_estimates(estimates)


def _print_estimates(estimates: "HindsightEstimates") -> None:
    from tracing.cli.console import print_tables, say
    from tracing.report.estimates_report import verify_table, whatif_report

    if estimates.blocks.empty:
        say("Nothing was drafted. To try a drafter on this text, add --exact and --drafter.")
        return
    print_tables(whatif_report(estimates))
    if "speed-up" not in estimates.blocks:
        print_tables([verify_table(estimates.blocks, estimates.traces.headers[0].run)])
        say("Add --calibrate for the speed that this means.")
    say(
        "\nThese are quick estimates. --exact loads the models, counts the true steps of more ways "
        "of drafting, and says what to deploy."
    )


def _print_exact(question: "WhatIfQuestion", traces: list[Path], as_json: bool) -> None:
    from tracing.cli.console import print_json, progress_bar, read_set, warn

    question.check_spelling()
    loaded = read_set(traces, None)
    with progress_bar() as progress:
        figures = question.simulate(loaded, progress)
    policies = question.asked_policies
    if as_json:
        for message in figures.warnings:
            warn(message)
        print_json(figures.as_json(policies))
    else:
        _print_figures(figures, traces, [policy.spec for policy in policies], question.measure)


def _print_figures(
    figures: "ExactWhatIf", sources: list[Path], asked: list[str], was_measured: bool
) -> None:
    """Print the advice, and then what it rests on."""
    from tracing.cli.console import print_tables, say, warn
    from tracing.features.whatif.policy_report import (
        policy_table,
        segment_table,
        server_settings,
        usual_rows,
    )

    for message in figures.warnings:
        warn(message)
    say(figures.advice.text)
    print_tables([policy_table(figures, asked or usual_rows(figures))])
    print_tables(segment_table(figures, asked))
    if settings := server_settings(figures):
        say(f"\nHow to set it in a server\n{settings}")
    if was_measured:
        say(f"\nMeasured here: --costs {figures.costs}\n{figures.speed_note}")
    elif figures.speed_note:
        say(f"\nThe costs, in ms: {figures.costs}\n{figures.speed_note}")
    elif figures.costs is None:
        say("\n" + _how_to_get_speeds(sources))


def _how_to_get_speeds(sources: list[Path]) -> str:
    """Where costs can come from, with those that were recorded with the run, if any were."""
    from tracing.runs.folder import read_header
    from tracing.runs.library import resolved
    from tracing.stats.cost_presets import recorded_preset

    words = (
        "For speeds, add your server's --costs, or --calibrate to time this machine. "
        "--costs gpu-idle and --costs gpu-busy assume the times of a large model."
    )
    source = resolved(sources)[0]
    header = read_header(source) if isinstance(source, Path) else None
    if header and (recorded := recorded_preset(header)):
        words += f"\nThis run comes with costs. {recorded.source}\n  --costs {recorded.times}"
    return words
