"""The public tables: a row a step, and a row a slot."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from dflash2.errors import UserError
from tracing.runs.tables.trace_set import TraceSet

STEP_COLUMNS: dict[str, Any] = {
    "trace": "int64",
    "step": "int64",
    "position": "int64",
    "anchor": "string",
    "slots": "int64",
    "verified": "int64",
    "accepted": "int64",
    "length": "int64",
    "cause": "string",
    "wanted": "string",
    "wanted_id": "Int64",
    "wanted_rank": "Int64",
    "rescues": "int64",
    "thinking": "bool",
    "seconds": "float64",
}
SLOT_COLUMNS: dict[str, Any] = {
    "trace": "int64",
    "step": "int64",
    "slot": "int64",
    "position": "int64",
    "drafted": "string",
    "drafted_id": "int64",
    "drafted_rank": "Int64",
    "committed": "string",
    "committed_id": "Int64",
    "committed_rank": "Int64",
    "kind": "string",
    "candidates": "int64",
    "verified": "bool",
    "reached": "bool",
    "accepted": "bool",
    "unary": "float64",
    "score": "float64",
    "q": "float64",
    "p": "float64",
    "logprob": "float64",
    "confidence": "float64",
}
_TRACES_AT_ONCE = 32


def frame(traces: TraceSet, table: str) -> pd.DataFrame:
    """The public table "steps" or "slots".

    A slot's `committed` is the text finally at its position. Past a rejection, that is hindsight.
    """
    if table == "steps":
        return traces.steps(*_columns_to_read(STEP_COLUMNS)).astype(STEP_COLUMNS)
    if table == "slots":
        return traces.slots(*_columns_to_read(SLOT_COLUMNS)).astype(SLOT_COLUMNS)
    raise UserError(f"There is no table {table!r}. Use steps or slots.")


def _columns_to_read(columns: dict[str, Any]) -> list[str]:
    """All but `trace` and `step`, which every frame comes with."""
    return [name for name in columns if name not in ("trace", "step")]


def frame_in_parts(traces: TraceSet, table: str) -> Iterator[pd.DataFrame]:
    """Yield the rows of `frame` a few traces at a time, so that a large set fits in memory."""
    for first in range(0, len(traces), _TRACES_AT_ONCE):
        numbers = range(first, min(first + _TRACES_AT_ONCE, len(traces)))
        part = frame(traces.only(numbers), table)
        yield part.assign(trace=part["trace"] + first)
