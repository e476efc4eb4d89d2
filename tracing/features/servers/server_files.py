"""Deciding whether a job that also takes traces has been given a server's files."""

from collections.abc import Sequence
from pathlib import Path

from dflash2.errors import UserError
from tracing.counters.files import counters_in
from tracing.counters.readings import CounterFile
from tracing.format.trace import Trace
from tracing.runs.tables.trace_set import open_set

MIXED = (
    "Traces and a server's counters cannot be taken together: counters hold no prompts, and a "
    "trace's speed is not a server's. Give only traces, or only a server's files."
)


def server_files(sources: Sequence[Trace | Path]) -> list[CounterFile]:
    """Read the sources if they are logs, metrics or benchmarks; empty if none of them is."""
    files = []
    others = []
    refusals = []
    for source in sources:
        try:
            file = counters_in(source) if isinstance(source, Path) else None
        except UserError as error:
            refusals.append(error)
            continue
        if file:
            files.append(file)
        else:
            others.append(source)
    # Among traces, a damaged file is skipped or refused when those are opened.
    if refusals and (files or not others):
        raise refusals[0]
    if files and others:
        open_set(others)  # a file that is no trace either is refused as what it is
        raise UserError(MIXED)
    return files
