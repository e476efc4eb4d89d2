"""The public tables: a row a step, and a row a slot."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from dflash2.english import quoted
from dflash2.errors import UserError
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.pooling import MOST_TAGS, grouping_tags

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
    "part": "string",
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

    The steps also have a column for each of the prompts' tags. A slot's `committed` is the text
    finally at its position. Past a rejection, that is hindsight.
    """
    return _frame(traces, table, _tag_columns(traces))


def _frame(traces: TraceSet, table: str, tag_columns: dict[str, str]) -> pd.DataFrame:
    if table == "steps":
        steps = traces.steps(*_columns_to_read(STEP_COLUMNS)).astype(STEP_COLUMNS)
        for tag, column in tag_columns.items():
            values = pd.array([header.tags.get(tag) for header in traces.headers], "string")
            steps[column] = values[steps["trace"].to_numpy()]
        return steps
    if table == "slots":
        return traces.slots(*_columns_to_read(SLOT_COLUMNS)).astype(SLOT_COLUMNS)
    raise UserError(f"There is no table {quoted(str(table))}. Use steps or slots.")


def _tag_columns(traces: TraceSet) -> dict[str, str]:
    """The name of each tag's column: its own, with "tag_" before it if that name is taken.

    Of too many tags, those are kept that differ among the prompts and have the fewest values.
    """
    tags = [header.tags for header in traces.headers]
    names = dict.fromkeys(grouping_tags(tags))
    names |= dict.fromkeys(name for prompt_tags in tags for name in prompt_tags)
    columns = {}
    taken = {*STEP_COLUMNS, *names}
    for name in list(names)[:MOST_TAGS]:
        column = name
        if name in STEP_COLUMNS:
            while column in taken:
                column = f"tag_{column}"
        columns[name] = column
    return columns


def _columns_to_read(columns: dict[str, Any]) -> list[str]:
    """All but `trace` and `step`, which every frame comes with."""
    return [name for name in columns if name not in ("trace", "step")]


def frame_in_parts(traces: TraceSet, table: str) -> Iterator[pd.DataFrame]:
    """Yield the rows of `frame` a few traces at a time, so that a large set fits in memory."""
    tag_columns = _tag_columns(traces)  # of the whole set, so that every part has the same
    for first in range(0, len(traces), _TRACES_AT_ONCE):
        numbers = range(first, min(first + _TRACES_AT_ONCE, len(traces)))
        part = _frame(traces.only(numbers), table, tag_columns)
        yield part.assign(trace=part["trace"] + first)
