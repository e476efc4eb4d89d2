"""The rows of a few traces, kept together: a file for each trace would be slow to read."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from dflash2.errors import UserError
from tracing.format.files import load
from tracing.format.trace import Trace
from tracing.runs.tables import cache
from tracing.runs.tables.header import Header
from tracing.runs.tables.pages import cache_pages
from tracing.runs.tables.reduce import reduce

_USUAL_FILES = 32  # in a shard, on average
_MOST_BYTES = 64 << 20  # a shard takes no more files once it has this much

# A file, a trace in memory, or a function that makes a trace whenever it is needed.
Source = Path | Trace | Callable[[], Trace]


def trace_from(source: Source) -> Trace:
    if isinstance(source, Path):
        return load(source)
    return source if isinstance(source, Trace) else source()


class Shard:
    """The tables of a few traces, from the cache or else worked out.

    `headers` has each source's header, or else the reason why its file does not open.
    """

    def __init__(self, sources: Sequence[Source], paged: bool = False) -> None:
        self.sources = sources
        # Whether its one trace is likely to be viewed, so that its pages are cached in one pass.
        self._paged = paged
        files = [source for source in sources if isinstance(source, Path)]
        self._key = cache.key_of(files) if files else None
        self._held: dict[str, pa.Table] = {}  # only while they are not in the cache
        rows = self._cached("traces", None) or self._reduce()["traces"]
        self.headers: list[Header | str] = [
            row["problem"] or Header.model_validate_json(row["header"]) for row in rows.to_pylist()
        ]

    def table(self, name: str, columns: Sequence[str]) -> pa.Table:
        """Some columns of its `steps` or `slots`, worked out again if the cache has lost them."""
        table = self._cached(name, columns)
        if table is not None:
            return table
        tables = self._held
        if not tables:
            if cache.key_of(self.sources) != self._key:  # type: ignore[arg-type]
                raise changed(self.sources[0])
            tables = self._reduce()
        return tables[name].select(columns)

    def _cached(self, name: str, columns: Sequence[str] | None) -> pa.Table | None:
        if not self._key or self._held:
            return None
        return cache.read(self._key, name, columns)

    def _reduce(self) -> dict[str, pa.Table]:
        """Work out the tables, and keep them in the cache or, failing that, in memory."""
        rows = []
        steps = []
        slots = []
        for source in self.sources:
            try:
                trace = trace_from(source)
                reduced = reduce(trace)
            except UserError as error:
                rows.append({"header": "", "problem": str(error)})
                continue
            rows.append({"header": reduced.header.model_dump_json(), "problem": ""})
            if self._paged:
                cache_pages(self._key, trace)
            del trace  # so that memory never holds two
            steps.append(reduced.steps)
            slots.append(reduced.slots)
        tables = {"traces": pa.Table.from_pylist(rows)}
        if steps:
            tables = {"steps": pa.concat_tables(steps), "slots": pa.concat_tables(slots)} | tables
        if not (self._key and cache.write(self._key, tables)):
            self._held = tables
        return tables


def changed(source: object) -> UserError:
    """The error for a file that is no longer what it was when its set was opened."""
    return UserError(f"{source}, or a trace beside it, has changed or gone. Open the set again.")


def groups(files: Iterable[Path]) -> Iterator[list[Path]]:
    """The files in groups, one for each shard.

    A name's hash says where to cut, so that one file more or less changes only its own group.
    """
    group: list[Path] = []
    size = 0
    for path in files:
        cut = zlib.crc32(path.name.encode(errors="replace")) % _USUAL_FILES == 0
        if group and (cut or size > _MOST_BYTES or path.parent != group[0].parent):
            yield group
            group = []
            size = 0
        group.append(path)
        with suppress(OSError):  # loading it will say what is wrong
            size += path.stat().st_size
    if group:
        yield group
