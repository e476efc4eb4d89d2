"""Traces as two pandas frames: a row a step, and a row a slot."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from tracing.format.tokens import token_text
from tracing.format.trace import Trace
from tracing.tables.outcomes import outcomes, pick_values, rank_of
from tracing.tables.token_types import thinking, token_type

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


def steps_frame(traces: Iterable[Trace]) -> pd.DataFrame:
    rows = [row for number, trace in enumerate(traces) for row in _step_rows(number, trace)]
    return pd.DataFrame(rows, columns=list(STEP_COLUMNS)).astype(STEP_COLUMNS)


def slots_frame(traces: Iterable[Trace]) -> pd.DataFrame:
    """`committed` is the text finally at the slot's position; past a rejection, hindsight."""
    rows = [row for number, trace in enumerate(traces) for row in _slot_rows(number, trace)]
    return pd.DataFrame(rows, columns=list(SLOT_COLUMNS)).astype(SLOT_COLUMNS)


def _step_rows(number: int, trace: Trace) -> Iterator[tuple[Any, ...]]:
    inside = thinking(trace)
    for index, (step, outcome) in enumerate(zip(trace.steps, outcomes(trace), strict=True)):
        wanted = None if outcome.wanted is None else token_text(trace.tokens[outcome.wanted])
        yield (
            *(number, index, step.position, token_text(trace.tokens[step.anchor])),
            *(len(step.path), step.verified, step.accepted, outcome.length, outcome.cause),
            *(wanted, outcome.wanted, outcome.wanted_rank, len(outcome.rescues)),
            inside[step.position],
            sum(step.timings.values()) if step.timings else None,
        )


def _slot_rows(number: int, trace: Trace) -> Iterator[tuple[Any, ...]]:
    text = trace.text_ids
    used = set(text).union(*(step.path for step in trace.steps))
    names: dict[int | None, str] = {i: token_text(trace.tokens[i]) for i in used}
    kinds: dict[int | None, str] = {i: token_type(trace.tokens[i]) for i in set(text)}
    for index, step in enumerate(trace.steps):
        for slot, drafted in enumerate(step.path):
            position, values = step.position + 1 + slot, pick_values(step, slot)
            right = text[position] if position < len(text) else None
            verified = slot < step.verified
            yield (
                *(number, index, slot, position),
                *(names[drafted], drafted, rank_of(step, slot, drafted)),
                *(names.get(right), right, rank_of(step, slot, right), kinds.get(right)),
                len(step.candidates[slot]) if step.candidates else 0,
                *(verified, verified and slot <= step.accepted, slot < step.accepted),
                *(values.unary, values.score, values.q, values.p, values.logprob),
                step.confidence[slot] if step.confidence else None,
            )
