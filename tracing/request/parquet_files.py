"""The rows of a Parquet file."""

from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dflash2.errors import UserError, first_line
from tracing.request.budget import CONTAINER_BYTES, TEXT_BYTES, VALUE_BYTES, Budget
from tracing.request.unpacking import unpack_apart

_BATCH_ROWS = 256
_PIECE_BYTES = 16 << 20  # about this much is turned into Python's values at a time
_TEXTS = (
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.binary_view(),
)
_CAUSE = "the values in its rows, where a repeated value counts each time"


def parquet_rows(data: bytes, budget: Budget) -> list[Any]:
    """Each row of a Parquet file, as an object."""
    batches = unpack_apart(_paid_batches, data, budget)
    rows = []
    texts: dict[str, str] = {}
    try:
        for batch, size in batches:
            step = max(1, len(batch) * _PIECE_BYTES // max(size, 1))
            for start in range(0, len(batch), step):
                piece = batch.slice(start, step).to_pylist()
                rows += [_without_nulls(row, texts) for row in piece]
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise _unreadable(budget.name, error) from None
    return rows


def _paid_batches(file: BinaryIO, budget: Budget) -> list[tuple[pa.RecordBatch, int]]:
    """The file's rows in batches, each with the bytes that were spent on it."""
    batches = []
    rows = 0
    unzipped = 0
    try:
        for batch in pq.ParquetFile(file).iter_batches(_BATCH_ROWS, use_threads=False):
            rows += len(batch)
            budget.check_prompts(rows)
            unzipped += batch.nbytes
            budget.check_unzipped(unzipped)
            size = _size_of_fields(batch.schema.names, batch.columns)
            budget.spend(size, _CAUSE)
            batches.append((batch, size))
    except MemoryError:  # Arrow's own is an `ArrowException` too
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise _unreadable(budget.name, error) from None
    return batches


def _size_of_fields(names: Iterable[str], columns: Iterable[pa.Array]) -> int:
    """About how many bytes some columns take as the fields of Python's objects."""
    size = 0
    for name, column in zip(names, columns, strict=True):
        filled = len(column) - column.null_count
        size += filled * (TEXT_BYTES + len(name)) + _size_of(column)
    return size


def _size_of(values: pa.Array) -> int:
    """About how many bytes an array takes as Python's values, with each repeat written out."""
    kind = values.type
    if isinstance(values, pa.ExtensionArray):
        return _size_of(values.storage)
    size = len(values) * VALUE_BYTES
    filled = len(values) - values.null_count
    if pa.types.is_struct(kind):
        names = [field.name for field in kind]
        return size + filled * CONTAINER_BYTES + _size_of_fields(names, values.flatten())
    if pa.types.is_nested(kind):  # a list or a map
        return size + filled * CONTAINER_BYTES + _size_of(values.values)
    if pa.types.is_dictionary(kind) and kind.value_type in _TEXTS:
        lengths = _lengths(values.dictionary).take(values.indices)
        return size + (pc.sum(lengths).as_py() or 0)
    if kind in _TEXTS:
        return size + (pc.sum(_lengths(values)).as_py() or 0)
    if pa.types.is_decimal(kind) or pa.types.is_temporal(kind):
        return size + filled * CONTAINER_BYTES
    return size


def _lengths(values: pa.Array) -> pa.Array:
    """The length in bytes of each text in an array."""
    return pc.binary_length(values.cast(pa.large_binary()))


def _without_nulls(value: object, texts: dict[str, str]) -> object:
    """A value without its null fields, at any depth, and with one copy of each of its `texts`.

    Parquet gives each object the keys of all the others, as nulls.
    """
    if isinstance(value, str):
        return texts.setdefault(value, value)
    if isinstance(value, dict):
        return {
            texts.setdefault(key, key): _without_nulls(inner, texts)
            for key, inner in value.items()
            if inner is not None
        }
    if isinstance(value, list):
        return [_without_nulls(inner, texts) for inner in value]
    return value


def _unreadable(name: str, error: Exception) -> UserError:
    return UserError(f"{name} cannot be read as Parquet: {first_line(error)}.")
