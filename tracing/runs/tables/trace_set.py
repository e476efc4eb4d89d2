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
from tracing.format.files import Sources, load, trace_files
from tracing.format.trace import Trace
from tracing.runs.tables.header import Header
from tracing.runs.tables.shards import Shard, changed, groups

Result = TypeVar("Result")


@dataclass(frozen=True)
class SkippedFile:
    file: str
    problem: str


@dataclass(frozen=True)
class _Member:
    header: Header
    source: Path | Trace
    shard: Shard
    first_rows: dict[str, int]  # in the shard's tables


class TraceSet:
    def __init__(self, members: Sequence[_Member], skipped: Sequence[SkippedFile] = ()) -> None:
        self._members, self.skipped = members, list(skipped)
        self.headers = [member.header for member in members]
        self.results: dict[Any, Any] = {}  # see `once_a_set`

    def __len__(self) -> int:
        return len(self._members)

    def steps(self, *columns: str) -> pd.DataFrame:
        """These columns, after `trace` and `step`. Whole numbers with gaps come as floats."""
        return self._frame("steps", columns)

    def slots(self, *columns: str, only: str | None = None) -> pd.DataFrame:
        """`only` names a column that must be true."""
        return self._frame("slots", columns, only)

    def by_trace(self, name: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Each trace's `steps` or `slots`, with one shard in memory at a time."""
        for shard, members in groupby(self._members, lambda member: member.shard):
            table = shard.table(name, columns)
            for one in members:
                yield table.slice(one.first_rows[name], getattr(one.header, name))

    def path(self, index: int) -> Path | None:
        source = self._members[index].source
        return source if isinstance(source, Path) else None

    def load(self, index: int) -> Trace:
        header, trace = self.headers[index], self._members[index].source
        if isinstance(trace, Path):
            trace = load(path := trace)
            if trace.fingerprint() != header.fingerprint:
                raise changed(path)
        if trace.run.verify_seconds == header.run.verify_seconds:
            return trace
        return trace.model_copy(update={"run": header.run})

    def answered_numbers(self) -> list[int]:
        """The numbers of the traces that have steps."""
        return [number for number, header in enumerate(self.headers) if header.steps]

    def only(self, indices: Iterable[int]) -> "TraceSet":
        members = [self._members[index] for index in indices]
        same = list(map(id, members)) == list(map(id, self._members)) and not self.skipped
        return self if same else TraceSet(members)

    def __add__(self, other: "TraceSet") -> "TraceSet":
        return TraceSet([*self._members, *other._members], self.skipped + other.skipped)

    def calibrated(self, seconds: list[float], index: int | None = None) -> "TraceSet":
        """With these `run.verify_seconds` in one trace, or in all."""
        members = list(self._members)
        for i in range(len(members)) if index is None else [index]:
            header = members[i].header
            run = header.run.model_copy(update={"verify_seconds": seconds})
            members[i] = replace(members[i], header=header.model_copy(update={"run": run}))
        return TraceSet(members, self.skipped)

    def _frame(self, name: str, columns: Sequence[str], only: str | None = None) -> pd.DataFrame:
        parts = self.by_trace(name, ["step", *columns, *filter(None, [only])])
        kept = [part.filter(part[only]).drop_columns(only) if only else part for part in parts]
        table, counts = pa.concat_tables(kept), list(map(len, kept))
        numbers = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        table = table.add_column(0, "trace", pa.array(numbers))
        return table.to_pandas(split_blocks=True, use_threads=False)


def open_set(sources: Sources, progress: Callable[[str, float], object] | None = None) -> TraceSet:
    """A damaged trace in a folder is skipped; one that was asked for by name is an error."""
    items = [sources] if isinstance(sources, Trace | str | Path) else sources
    if not items:
        raise UserError("No trace was given.")
    parts: list[Any] = []
    for in_memory, run in groupby(items, lambda item: isinstance(item, Trace)):
        alike: list[Any] = list(run)
        parts += [alike] if in_memory else groups(trace_files(alike))
    named = {Path(item) for item in items if not isinstance(item, Trace)}
    members: list[_Member] = []
    skipped: list[SkippedFile] = []
    total = sum(map(len, parts))
    for part in parts:
        if progress is not None:
            progress("Reading the traces", (len(members) + len(skipped)) / total)
        shard, steps, slots = Shard(part, paged=total == 1), 0, 0
        for source, header in zip(part, shard.headers, strict=True):
            if isinstance(header, Header):
                members.append(_Member(header, source, shard, {"steps": steps, "slots": slots}))
                steps, slots = steps + header.steps, slots + header.slots
            elif source in named:
                raise UserError(header)
            else:
                skipped.append(SkippedFile(str(source), header))
    if not members:
        raise UserError(f"No trace in {Path(skipped[0].file).parent} opens. {skipped[0].problem}")
    return TraceSet(members, skipped)


def once_a_set(analysis: Callable[[TraceSet], Result]) -> Callable[[TraceSet], Result]:
    """Keep its result with the set, for every report that needs it. Do not change the result."""

    @functools.wraps(analysis)
    def kept(traces: TraceSet) -> Result:
        if analysis not in traces.results:
            traces.results[analysis] = analysis(traces)
        return traces.results[analysis]

    return kept
