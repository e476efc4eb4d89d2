"""Runs side by side, or a server's files side by side."""

from collections.abc import Sequence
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


def scoreboard(*runs: Traces, worst: int = WORST_PROMPTS) -> dict[str, pd.DataFrame]:
    """Return frames, by name, that set each run against the first.

    They are `runs`, `tags`, `tokens`, `phrases`, and `worst`, which lists that many prompts.
    A server's files give the frames `files`, `verdicts`, `acceptance` and `speeds`.
    """
    sides = side_by_side(runs)
    return sides.frames(worst) if isinstance(sides, Scoreboard) else sides.frames()


def side_by_side(runs: Sequence[Traces]) -> Scoreboard | ServerComparison:
    """The scoreboard of some runs, or the comparison of a server's files. It may warn."""
    sides = [sources_of(run) for run in runs]
    result: Scoreboard | ServerComparison
    if files := _server_files(sides):
        result = compare_servers(files)
    else:
        names = [_name_of(run, index) for index, run in enumerate(runs)]
        result = Scoreboard([open_set(side) for side in sides], names)
    warn_of_set(result.warnings)
    return result


def _name_of(run: Traces, index: int) -> str:
    return str(run) if isinstance(run, str | Path) else letter(index)


def _server_files(sides: Sequence[Sequence[Trace | Path]]) -> list[CounterFile]:
    files = server_files([source for side in sides for source in side])
    if files and len(files) != len(sides):
        raise UserError(
            "A server's files are never pooled, since they may count the same steps. "
            "Give one file for each side."
        )
    return files
