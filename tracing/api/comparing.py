"""Runs side by side, or a server's files side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import overload

import pandas as pd

from dflash2.errors import UserError
from tracing.api.arguments import Traces, sources_of
from tracing.api.notices import warn_of_set
from tracing.counters.readings import CounterFile
from tracing.features.compare import Scoreboard
from tracing.features.compare.scoreboard import WORST_PROMPTS, letter
from tracing.features.servers import ServerComparison, compare_servers, server_files
from tracing.format.trace import Trace
from tracing.runs.tables.trace_set import open_set
from tracing.stats.comparison import Comparison

Recorded = Trace | Sequence[Trace | Path]
"""What `record`, `record_many` and their like return."""
Runs = Traces | Mapping[str, Traces]
"""One run, or a dict of runs by the names that they are to have."""


@overload
def compare(a: Recorded, b: Traces) -> Comparison: ...
@overload
def compare(a: Traces, b: Recorded) -> Comparison: ...
@overload
def compare(a: Traces, b: Traces) -> Comparison | ServerComparison: ...
def compare(a: Traces, b: Traces) -> Comparison | ServerComparison:
    """Return the `Comparison` of two runs, on the prompts that they share.

    For two of a server's logs, metrics or benchmarks it returns a `ServerComparison`, whose
    `verdict` says whether drafting pays.
    """
    sides = side_by_side([a, b])
    return sides.pair if isinstance(sides, Scoreboard) else sides


def scoreboard(*runs: Runs, worst: int = WORST_PROMPTS) -> dict[str, pd.DataFrame]:
    """Return frames, by name, that set each run against the first.

    They are `runs`, `tags`, `tokens`, `phrases`, and `worst`, which lists that many prompts.
    To name the runs, give them as one dict.

    A server's files keep their own names, and give `files`, `verdicts`, `acceptance` and `speeds`.
    """
    sides = side_by_side(runs)
    return sides.frames(worst) if isinstance(sides, Scoreboard) else sides.frames()


def side_by_side(runs: Sequence[Runs]) -> Scoreboard | ServerComparison:
    """The scoreboard of some runs, or the comparison of a server's files. It may warn."""
    named = _named(runs)
    sides = [sources_of(run) for _, run in named]
    result: Scoreboard | ServerComparison
    if files := _server_files(sides):
        result = compare_servers(files)
    else:
        names = [name for name, _ in named]
        result = Scoreboard([open_set(side) for side in sides], names)
    warn_of_set(result.warnings)
    return result


def _named(runs: Sequence[Runs]) -> list[tuple[str, Traces]]:
    """Each run with its name: its key in a dict, or its path, or else its letter."""
    named: list[tuple[str, Traces]] = []
    for run in runs:
        if isinstance(run, Mapping):
            named += [(str(name), traces) for name, traces in run.items()]
        elif isinstance(run, str | Path):
            named.append((str(run), run))
        else:
            named.append((letter(len(named)), run))
    return named


def _server_files(sides: Sequence[Sequence[Trace | Path]]) -> list[CounterFile]:
    files = server_files([source for side in sides for source in side])
    if files and len(files) != len(sides):
        raise UserError(
            "A server's files are never pooled, since they may count the same steps. "
            "Give one file for each side."
        )
    return files
