"""Any number of traces, as tables. A trace itself is loaded only when it is asked for."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from dflash2.errors import UserError
from tracing.format.files import Sources, trace_files
from tracing.format.trace import Run, Trace
from tracing.kinds.contents import Kind
from tracing.kinds.refusals import wanting
from tracing.runs.tables.header import Header
from tracing.runs.tables.shards import Shard, Source, changed, groups, trace_from

Result = TypeVar("Result")
_RELATIONS = {"prompt", "text", "conversation", "follows"}  # the header's hashes that link traces


@dataclass(frozen=True)
class SkippedFile:
    """A file of a folder that does not open as a trace, and why."""

    file: str
    """Which file it is."""
    problem: str
    """Why it does not open."""


@dataclass(frozen=True)
class _Member:
    """One trace of a set, and where its rows are."""

    header: Header
    source: Source
    shard: Shard
    first_rows: dict[str, int]  # in the shard's tables
    stored_run: Run  # as the trace has it, whatever the set makes of it


class TraceSet:
    """Some traces in order: their headers, and the tables of their steps and their slots."""

    def __init__(self, members: Sequence[_Member], skipped: Sequence[SkippedFile] = ()) -> None:
        self._members = members
        self.skipped = list(skipped)
        self.headers = [member.header for member in members]
        self.results: dict[Any, Any] = {}  # see `cached_per_set`

    def __len__(self) -> int:
        return len(self._members)

    def steps(self, *columns: str) -> pd.DataFrame:
        """A row for each step, with these columns after `trace` and `step`.

        Whole numbers with gaps come as floats.
        """
        return self._frame("steps", columns)

    def slots(self, *columns: str, only: str | None = None) -> pd.DataFrame:
        """A row for each slot, laid out as in `steps`. `only` names a column that must be true."""
        return self._frame("slots", columns, only)

    def by_trace(self, name: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Each trace's `steps` or `slots`, with one shard in memory at a time."""
        for shard, members in groupby(self._members, lambda member: member.shard):
            table = shard.table(name, columns)
            for member in members:
                yield table.slice(member.first_rows[name], getattr(member.header, name))

    def path(self, index: int) -> Path | None:
        """A trace's file; None if it was given in memory."""
        source = self._members[index].source
        return source if isinstance(source, Path) else None

    def load(self, index: int) -> Trace:
        """A whole trace, with the set's changes to its run, such as a calibration."""
        return self.with_its_run(index, self.stored(index))

    def stored(self, index: int) -> Trace:
        """A whole trace as it was given. A file that has changed is refused."""
        source = self._members[index].source
        trace = trace_from(source)
        if isinstance(source, Path) and trace.fingerprint() != self.headers[index].fingerprint:
            raise changed(source)
        return trace

    def stored_run(self, index: int) -> Run:
        """A trace's run as it was given."""
        return self._members[index].stored_run

    def with_its_run(self, index: int, trace: Trace) -> Trace:
        """A stored trace, with the run that the set has for it."""
        run = self.headers[index].run
        return trace if trace.run == run else trace.model_copy(update={"run": run})

    def has_redacted(self) -> bool:
        """Whether any trace is redacted, so that the set cannot be run again."""
        return any(header.redaction for header in self.headers)

    def answered_numbers(self) -> list[int]:
        """The numbers of the traces that have steps."""
        return [number for number, header in enumerate(self.headers) if header.steps]

    def only(self, indices: Iterable[int]) -> "TraceSet":
        """The set of these traces. If that changes nothing it is this set, with its results."""
        members = [self._members[index] for index in indices]
        same = list(map(id, members)) == list(map(id, self._members)) and not self.skipped
        return self if same else TraceSet(members)

    def __add__(self, other: "TraceSet") -> "TraceSet":
        return TraceSet([*self._members, *other._members], self.skipped + other.skipped)

    def calibrated(self, seconds: list[float], index: int | None = None) -> "TraceSet":
        """A copy of the set with these `run.verify_seconds` in one trace, or in all."""
        members = list(self._members)
        indices = range(len(members)) if index is None else [index]
        for i in indices:
            header = members[i].header
            run = header.run.model_copy(update={"verify_seconds": seconds})
            members[i] = replace(members[i], header=header.model_copy(update={"run": run}))
        return TraceSet(members, self.skipped)

    def with_runs(self, change: Callable[[Run], Run]) -> "TraceSet":
        """A copy of the set in which each trace has the run that `change` makes of its own."""
        members = []
        for member in self._members:
            header = member.header.model_copy(update={"run": change(member.header.run)})
            members.append(replace(member, header=header))
        return TraceSet(members, self.skipped)

    def rewritten(self, rewrite: Callable[[int], Trace]) -> "TraceSet":
        """The set of the traces that `rewrite` makes from the numbers of these.

        Only their rows are held, so `rewrite` is called again whenever a trace is loaded. Traces
        that shared a prompt, a text or a conversation still count as sharing it.
        """
        members = []
        for number, old in enumerate(self.headers):
            source = functools.partial(rewrite, number)
            shard = Shard([source])
            (header,) = shard.headers
            if not isinstance(header, Header):
                raise UserError(header)
            header = header.model_copy(update=old.model_dump(include=_RELATIONS))
            members.append(_Member(header, source, shard, {"steps": 0, "slots": 0}, header.run))
        return TraceSet(members)

    def _frame(self, name: str, columns: Sequence[str], only: str | None = None) -> pd.DataFrame:
        if only:
            unfiltered = self.by_trace(name, ["step", *columns, only])
            parts = [part.filter(part[only]).drop_columns(only) for part in unfiltered]
        else:
            parts = list(self.by_trace(name, ["step", *columns]))
        table = pa.concat_tables(parts)
        row_counts = list(map(len, parts))
        numbers = np.repeat(np.arange(len(parts), dtype=np.int32), row_counts)
        table = table.add_column(0, "trace", pa.array(numbers))
        return table.to_pandas(split_blocks=True, use_threads=False)


def open_set(sources: Sources, progress: Callable[[str, float], object] | None = None) -> TraceSet:
    """The set of some traces, files and folders.

    A damaged trace in a folder is skipped; one that was asked for by name is an error.
    """
    if isinstance(sources, Trace | str | Path):
        sources = [sources]
    if not sources:
        raise UserError("No trace was given.")
    paths = [Path(source) for source in sources if not isinstance(source, Trace)]
    with wanting(Kind.TRACES, paths):
        return _read_shards(_by_shard(sources), set(paths), progress)


def _read_shards(
    shard_sources: list[list[Any]],
    named_files: set[Path],
    progress: Callable[[str, float], object] | None,
) -> TraceSet:
    members: list[_Member] = []
    skipped: list[SkippedFile] = []
    total = sum(map(len, shard_sources))
    for group in shard_sources:
        if progress is not None:
            progress("Reading the traces", (len(members) + len(skipped)) / total)
        shard = Shard(group, paged=total == 1)
        first_rows = {"steps": 0, "slots": 0}
        for source, header in zip(group, shard.headers, strict=True):
            if isinstance(header, Header):
                members.append(_Member(header, source, shard, dict(first_rows), header.run))
                first_rows["steps"] += header.steps
                first_rows["slots"] += header.slots
            elif source in named_files:
                raise UserError(header)
            else:
                skipped.append(SkippedFile(str(source), problem=header))
    if not members:
        raise UserError(f"No trace in {Path(skipped[0].file).parent} opens. {skipped[0].problem}")
    return TraceSet(members, skipped)


def _by_shard(sources: Sequence[Trace | str | Path]) -> list[list[Any]]:
    """The sources in order, in a list for each shard: either traces in memory, or files."""
    shard_sources: list[list[Any]] = []
    for in_memory, neighbours in groupby(sources, lambda source: isinstance(source, Trace)):
        alike: list[Any] = list(neighbours)
        if in_memory:
            shard_sources.append(alike)
        else:
            shard_sources += groups(trace_files(alike))
    return shard_sources


def cached_per_set(analysis: Callable[[TraceSet], Result]) -> Callable[[TraceSet], Result]:
    """Make an analysis keep its result with the set, for every report that needs it.

    Callers share the result, so they must not change it.
    """

    @functools.wraps(analysis)
    def kept(traces: TraceSet) -> Result:
        if analysis not in traces.results:
            traces.results[analysis] = analysis(traces)
        return traces.results[analysis]

    return kept
