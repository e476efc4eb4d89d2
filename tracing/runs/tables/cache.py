"""Tables on disk, as Parquet. The folder is bounded, and any of it may be deleted at any time."""

import hashlib
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dflash2 import atomic
from dflash2.errors import UserError
from tracing.format import disk
from tracing.format.trace import content_hash

MAX_BYTES = 2 << 30
_ABANDONED_SECONDS = 3600
# The code that decides what a row holds. A test checks that the reducers import no other.
_HASHED = (
    "dflash2.loading.bitsandbytes_settings",
    "tracing.runs.tables",
    "tracing.format",
    "dflash2.proposers.lookup",
    "dflash2.options",
    "dflash2.settings",
)


def folder() -> Path:
    return disk.cache_folder() / "tables"


def key_of(files: Sequence[Path]) -> str | None:
    """The key of some files' rows. It changes with any of them, or with the code that reads them.

    The files share a folder. The key is None if a change to them might go unseen.
    """
    stamp = disk.stamp_of(files)
    if stamp is None:
        return None
    return f"{prefix_of(files[0].parent)}-{content_hash(code_hash(), stamp)[:32]}"


@cache
def code_hash() -> str:
    """A hash of Python's version and of the code that decides what a row holds."""
    digest = hashlib.sha256(sys.version.encode())
    for source in hashed_sources():
        digest.update(source.read_bytes())
    return digest.hexdigest()


def hashed_sources() -> list[Path]:
    """The files of `_HASHED`. A name that has moved is an error, or rows could go stale."""
    sources: list[Path] = []
    for name in _HASHED:
        spec = find_spec(name)
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(name)
        source = Path(spec.origin)
        is_package = spec.submodule_search_locations is not None
        if is_package:
            sources += source.parent.rglob("*.py")
        else:
            sources.append(source)
    return sorted(sources)


def read(
    key: str, name: str, columns: Sequence[str] | None, group: int | None = None
) -> pa.Table | None:
    """All of a table, or one of its row groups. None if it is gone or damaged."""
    path = folder() / f"{key}.{name}.parquet"
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            groups = range(file.num_row_groups) if group is None else [group]
            table = file.read_row_groups(groups, columns, use_threads=False)
    except (OSError, pa.ArrowException):
        return None
    with suppress(OSError):
        os.utime(path)  # so that those longest unused go first
    return table


def write(key: str, tables: dict[str, pa.Table], rows_a_group: int | None = None) -> bool:
    """Cache some tables by name, and return whether all were written.

    A full or read-only disk only costs time.
    """
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)  # the rows hold the answers' text
        _make_room()
        for name, table in tables.items():
            with atomic.replacing(folder() / f"{key}.{name}.parquet") as scratch:
                pq.write_table(
                    table, scratch, rows_a_group, write_statistics=False, write_page_checksum=True
                )
    except (OSError, UserError):
        return False
    return True


def forget(source: Path) -> None:
    """Delete the rows of a folder's traces."""
    for path in folder().glob(f"{prefix_of(source)}-*.parquet"):
        path.unlink(missing_ok=True)


def prefix_of(source: Path) -> str:
    """How the keys of a folder's traces begin."""
    return content_hash(str(source.resolve()))[:16]


def _make_room() -> None:
    """Delete the least recently used tables beyond `MAX_BYTES`, and what killed writers left."""
    files = []
    for path in (*folder().glob("*.parquet"), *folder().glob(atomic.LEFTOVERS)):
        with suppress(FileNotFoundError):  # another process may be doing the same
            files.append((path.stat(), path))
    total = 0
    newest_first = sorted(files, key=lambda pair: -pair[0].st_mtime_ns)
    for stat, path in newest_first:
        total += stat.st_size
        abandoned = path.suffix != ".parquet" and time.time() - stat.st_mtime > _ABANDONED_SECONDS
        if total > MAX_BYTES or abandoned:
            path.unlink(missing_ok=True)
