"""The `compare` command: a scoreboard of runs, or of a server's files."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dflash2.english import counted
from dflash2.errors import UserError
from tracing.cli.shared import AsJson

if TYPE_CHECKING:
    from tracing.counters.readings import CounterFile
    from tracing.features.compare import Scoreboard
    from tracing.stats.large_drop import LargeDrop

_RUN_HELP = "A trace, a folder of them, an id from `runs`, or a server's log, metrics or benchmark."


def compare(
    a: Annotated[
        Path, typer.Argument(metavar="A", help=f"{_RUN_HELP} The others are measured against it.")
    ],
    b: Annotated[list[Path] | None, typer.Argument(metavar="B", help="More runs.")] = None,
    fail_on_drop: Annotated[
        float | None,
        typer.Option(
            metavar="PERCENT",
            help="Exit with 1 if a run's tokens a step are over this far below A's, beyond chance.",
        ),
    ] = None,
    worst: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many of the worst prompts to list.")
    ] = 10,
    save_hard: Annotated[
        Path | None, typer.Option(metavar="FILE.jsonl", help="Save those as a prompt file.")
    ] = None,
    architecture: Annotated[
        bool, typer.Option("--architecture", help="List the differences of architecture too.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Which run gives the most tokens a step, or from a server's logs whether drafting pays."""
    from dflash2 import atomic
    from tracing.cli.console import read_set, say, warn
    from tracing.features.compare import Scoreboard, large_drops
    from tracing.features.compare.hard_prompts import prompt_file
    from tracing.features.servers import server_files
    from tracing.runs.library import resolved

    if fail_on_drop is not None and not (b and 0 <= fail_on_drop < 100):
        raise UserError(
            "--fail-on-drop takes a percentage from 0 to under 100, and two runs or more."
        )
    if save_hard and save_hard.suffix.lower() != ".jsonl":
        raise UserError(
            "The worst prompts are saved as JSON Lines, so the name must end in .jsonl."
        )
    paths = [a, *(b or ())]
    if files := server_files(resolved(paths)):
        if save_hard or architecture:
            raise UserError(
                "Counters hold no prompts and no architecture, so --save-hard and --architecture "
                "are only for traces."
            )
        _compare_servers(files, fail_on_drop, as_json)
        return
    board = Scoreboard([read_set([path], None) for path in paths], list(map(str, paths)))
    for message in board.warnings:
        warn(message)
    if as_json:
        _print_json(board, worst)
    else:
        print_scoreboard(board, worst, architecture)
    if save_hard:
        atomic.write(save_hard, prompt_file(board.hard_traces(worst)))
        saved = counted(len(board.worst(worst)), "prompt")
        say(f"\nSaved {saved} in {save_hard}, worst first.", stderr=as_json)
    if fail_on_drop is not None:
        _exit_on_drops(large_drops(board, fail_on_drop))


def _compare_servers(files: list["CounterFile"], fail_on_drop: float | None, as_json: bool) -> None:
    from tracing.cli.console import print_json, print_tables, say, warn
    from tracing.features.servers import compare_servers
    from tracing.features.servers.server_comparison import server_drops
    from tracing.features.servers.server_comparison_report import server_comparison_report

    comparison = compare_servers(files)
    for message in comparison.warnings:
        warn(message)
    if as_json:
        print_json(comparison)
    else:
        for pair in comparison.pairs:
            say(pair.verdict.text)
        print_tables(server_comparison_report(comparison))
    if fail_on_drop is not None:
        _exit_on_drops(server_drops(comparison, fail_on_drop))


def _exit_on_drops(drops: Sequence["LargeDrop"]) -> None:
    """Print each drop, and exit with 1 if any of them fails the gate."""
    from tracing.cli.console import say

    for drop in drops:
        say(drop.text, stderr=True)
    if any(drop.fails for drop in drops):
        raise typer.Exit(1)


def _print_json(board: "Scoreboard", worst: int) -> None:
    from tracing.cli.console import print_json, records

    pair = asdict(board.pair) if len(board.sides) == 2 else {}
    frames = {name: records(frame) for name, frame in board.frames(worst).items()}
    print_json(pair | {"scoreboard": frames | {"warnings": board.warnings}})


def print_scoreboard(board: "Scoreboard", worst: int = 0, architecture: bool = False) -> None:
    """Print a scoreboard. With no `worst`, it leaves out where the runs are weak."""
    from tracing.cli.console import print_tables, say
    from tracing.features.compare import scoreboard_report
    from tracing.features.compare.paths_report import divergence_text, paths_summary
    from tracing.features.compare.ranking import ranking_verdict

    verdict = ranking_verdict(board)
    say(f"{verdict['lead']} {verdict['text']}".strip())
    print_tables([scoreboard_report.runs_table(board)])
    if worst:
        print_tables(scoreboard_report.weak_spots(board, worst))
    if len(board.sides) == 2:
        paths = paths_summary(board)
        say(f"\n{paths['title']}\n{paths['note']}")
        if board.pair.divergences:
            say(f"The first of them: {divergence_text(board.pair.divergences[0], board)}")
    for block in scoreboard_report.settings_tables(board):
        if block.get("folded") and not architecture:
            say(f"\n{block['title']}: `compare --architecture` lists them.")
        else:
            print_tables([block])
