"""The one pass over a trace: a row for each step, and a row for each slot."""

import math
from collections.abc import Sequence
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa

from tracing.format.tokens import pieces, token_text
from tracing.format.trace import Step, Trace, Values
from tracing.runs.tables import paths
from tracing.runs.tables.header import Header, header_of
from tracing.runs.tables.outcomes import Cause, Outcome, outcomes, pick_values
from tracing.runs.tables.paths import Floats, Ints
from tracing.runs.tables.slots import ABSENT, Slots
from tracing.runs.tables.steady_timing import warm_up_steps
from tracing.runs.tables.token_types import TOKEN_TYPES, thinking, token_types

NEAR_TIE = 0.07  # between two logits in 16 bits
ACCEPTED = {name: f"accepted: {name}" for name in paths.VARIANTS}  # step columns, in hindsight
PATH = {name: f"path: {name}" for name in paths.VARIANTS}  # slot columns
_CAUSES = get_args(Cause)
_PHRASE_TOKENS = 3


class Rows(NamedTuple):
    header: Header
    steps: pa.Table
    slots: pa.Table


def reduce(trace: Trace) -> Rows:
    slots, found, names = Slots(trace), outcomes(trace), _Spelling(trace)
    variants, finite = slots.variants()
    unary = slots.by_candidate("unary")
    has_unary = slots.each(bool(step.unary) for step in trace.steps) > 0
    bad_unary = np.repeat(slots.step, slots.k)[~np.isfinite(unary) & np.repeat(has_unary, slots.k)]
    finite[bad_unary] = False
    step_columns = _step_columns(trace, found, names) | _hindsight_columns(slots, variants)
    step_columns |= _check_columns(trace) | {"overflowed": pa.array(~finite)}
    slot_columns = _slot_columns(slots, found, names)
    slot_columns |= {PATH[name]: _ints(path) for name, path in variants.items()}
    offsets = pa.array(slots.offsets, pa.int32())
    slot_columns |= {  # what it takes to compare two lattices
        "candidate_ids": pa.ListArray.from_arrays(offsets, _ints(slots.candidates)),
        "candidate_unary": pa.ListArray.from_arrays(offsets, unary),
        "candidate_scores": pa.ListArray.from_arrays(offsets, slots.by_candidate("walk_scores")),
    }
    return Rows(header_of(trace), pa.table(step_columns), pa.table(slot_columns))


class _Spelling:
    """Columns of text and of token types, from columns of ids."""

    def __init__(self, trace: Trace) -> None:
        used = set(trace.output.token_ids).union(*(step.path for step in trace.steps))
        self._ids = np.array(sorted(used), int)
        tokens = [trace.tokens[i] for i in self._ids.tolist()]
        self._texts = pa.array(map(token_text, tokens), pa.string())
        self._types = _category(token_types(trace, self._ids.tolist()), TOKEN_TYPES)

    def texts(self, ids: Ints) -> pa.Array:
        return self._texts.take(self._places(ids))

    def types(self, ids: Ints) -> pa.Array:
        return self._types.take(self._places(ids))

    def _places(self, ids: Ints) -> pa.Array:
        return pa.array(np.searchsorted(self._ids, ids), mask=ids == ABSENT)


def _step_columns(trace: Trace, found: list[Outcome], names: _Spelling) -> dict[str, pa.Array]:
    steps, inside = trace.steps, thinking(trace)
    wanted = np.array([ABSENT if one.wanted is None else one.wanted for one in found], int)
    cold = {step.position for step in warm_up_steps(trace)}
    opening = hash((*trace.prompt.token_ids, *trace.output.token_ids[:1]))
    contexts = accumulate(
        steps, lambda before, step: hash((before, *step.emitted)), initial=opening
    )
    return {
        "step": _ints(np.arange(len(steps))),
        "position": _ints([step.position for step in steps]),
        "anchor": names.texts(np.array([step.anchor for step in steps], int)),
        "slots": _ints([len(step.path) for step in steps]),
        "verified": _ints([step.verified for step in steps]),
        "accepted": _ints([step.accepted for step in steps]),
        "length": _ints([one.length for one in found]),
        "cause": _category([one.cause for one in found], _CAUSES),
        "wanted": names.texts(wanted),
        "phrase": pa.array(_phrases(trace), pa.string()),
        "wanted_id": _ints(wanted),
        "wanted_rank": _ints([one.wanted_rank or ABSENT for one in found]),
        "rescues": _ints([len(one.rescues) for one in found]),
        "thinking": pa.array([inside[step.position] for step in steps], pa.bool_()),
        "seconds": _floats([sum(s.timings.values()) if s.timings else None for s in steps]),
        "verify_seconds": _floats([(step.timings or {}).get("verify") for step in steps]),
        "warm_up": pa.array([step.position in cold for step in steps], pa.bool_()),
        "scored": pa.array([bool(step.scores) for step in steps], pa.bool_()),
        # Equal in two traces if they have had the same text and anchors so far.
        "context": pa.array(list(contexts)[:-1], pa.int64()),
    }


def _phrases(trace: Trace) -> list[str]:
    """For each step, the text that ends in its wanted token."""
    texts, start = pieces(trace.output.token_ids, trace.tokens), len(trace.prompt.token_ids)
    ends = (step.position + step.accepted + 2 - start for step in trace.steps)
    return ["".join(texts[max(0, end - _PHRASE_TOKENS) : end]) for end in ends]


def _hindsight_columns(slots: Slots, variants: dict[str, Ints]) -> dict[str, pa.Array]:
    trace, listed = slots.trace, slots.count(slots.k > 0) > 0
    # A run's last step is cut at the stop, so that the baseline equals what the run reports.
    end = len(trace.text_ids) - (trace.kind == "run")
    most = 1 + (trace.run.verify or end)
    columns = {
        "matched": _ints(slots.matched(slots.drafted)),
        # The most tokens that it can give.
        "room": _ints([min(end - step.position, most) for step in trace.steps]),
    }
    for name, path in variants.items():
        known = listed if name == paths.ORACLE else slots.count(path != ABSENT) > 0
        columns[ACCEPTED[name]] = _ints(np.where(known, slots.matched(path), ABSENT))
    return columns


def _check_columns(trace: Trace) -> dict[str, pa.Array]:
    rounds = trace.run.sampling.temperature == 0 and trace.run.dtype != "float32"
    nans, impossible, ties = [], [], []
    for step in trace.steps:
        tops = [top.logprobs for top in step.target_top or ()]
        nans.append(sum(any(map(math.isnan, top)) for top in tops))
        tops = tops[: len(step.emitted)]
        judged = all(math.isfinite(sum(top[:1])) for top in tops)
        committed = [*(step.picks or ())[: step.accepted], step.final] if judged else []
        impossible.append(sum(values is not None and values.p == 0 for values in committed))
        pairs = tops if rounds and trace.kind == "run" else ()
        ties.append(sum(top[0] - top[1] <= NEAR_TIE for top in pairs if len(top) > 1))
    return {"target_nans": _ints(nans), "impossible": _ints(impossible), "near_ties": _ints(ties)}


def _slot_columns(slots: Slots, found: list[Outcome], names: _Spelling) -> dict[str, pa.Array]:
    steps, fields = slots.trace.steps, list(Values.model_fields)
    verified = slots.slot < slots.each(step.verified for step in steps)
    accept_point = slots.each(step.accepted for step in steps)
    rescue = np.zeros(len(verified), bool)
    rescue[[slots.starts[i] + slot for i, one in enumerate(found) for slot in one.rescues]] = True
    picks = [pick_values(step, slot) for step in steps for slot in range(len(step.path))]
    values = np.array(list(map(attrgetter(*fields), picks)), float).reshape(-1, len(fields))
    return {
        "step": _ints(slots.step),
        "slot": _ints(slots.slot),
        "position": _ints(slots.position),
        "drafted": names.texts(slots.drafted),
        "drafted_id": _ints(slots.drafted),
        "drafted_rank": _ints(slots.ranks(slots.drafted)),
        "committed": names.texts(slots.committed),
        "committed_id": _ints(slots.committed),
        "committed_rank": _ints(slots.ranks(slots.committed)),
        "kind": names.types(slots.committed),
        "candidates": _ints(slots.k),
        "verified": pa.array(verified),
        "reached": pa.array(verified & (slots.slot <= accept_point)),
        "accepted": pa.array(slots.slot < accept_point),
        **{name: _floats(values[:, i]) for i, name in enumerate(fields)},
        "confidence": _floats([x for s in steps for x in s.confidence or [np.nan] * len(s.path)]),
        "rescue": pa.array(rescue),
        "overlap": _floats(_overlaps(slots)),
        **_favourite_columns(steps),
    }


def _favourite_columns(steps: Sequence[Step]) -> dict[str, pa.Array]:
    """The raw probability of the target's top token, and whether the drafter's best was that."""
    logs, same = [], []
    for step in steps:
        tops = step.target_top or []
        for slot, token in enumerate(step.path):
            known = slot < len(tops) and bool(tops[slot].ids)
            logs.append(min(tops[slot].logprobs[0], 0) if known else -math.inf)
            same.append(known and tops[slot].ids[0] in (token, _greedy_pick(step, slot)))
    return {"favourite": _floats(np.exp(logs)), "drafted_favourite": pa.array(same, pa.bool_())}


def _greedy_pick(step: Step, slot: int) -> int | None:
    """A sampled draft may miss although the drafter knew better."""
    if not (step.candidates and step.walk_scores):
        return None
    row = step.walk_scores[slot]
    return step.candidates[slot][row.index(max(row))]


def _overlaps(slots: Slots) -> Floats:
    """Where greedy drafts met a sampling target: sum(min(p, q)), had the draft come from q."""
    run, found = slots.trace.run, np.full(len(slots.step), np.nan)
    if not (run.sampling.temperature > 0 and run.draft_sampling == "greedy"):
        return found
    for start, step in zip(slots.starts, slots.trace.steps, strict=True):
        if step.p and step.walk_scores:
            reached = min(step.accepted + 1, step.verified)
            found[start : start + reached] = _overlap(step, reached, run.sampling.temperature)
    return found


def _overlap(step: Step, slots: int, temperature: float) -> Floats:
    with np.errstate(all="ignore"):
        scores = np.array(step.walk_scores)[:slots] / temperature
        both = np.minimum(np.exp(paths.log_softmax(scores)), np.array(step.p)[:slots]).sum(-1)
    return np.where(np.isfinite(scores).all(-1), both, np.nan)


def _ints(values: Any) -> pa.Array:
    numbers = np.asarray(values, np.int32)
    return pa.array(numbers, mask=numbers == ABSENT)


def _floats(values: Any) -> pa.Array:
    """None becomes NaN."""
    return pa.array(np.ascontiguousarray(values, float))


def _category(values: Sequence[str], names: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.array(list(map(names.index, values)), np.int8), names)
