"""The one pass over a trace: a row for each step, and a row for each slot."""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tracing.format.tally import is_estimate
from tracing.format.tokens import pieces, token_text
from tracing.format.trace import Grid, RedactedStep, Step, Trace, Values
from tracing.runs.tables import paths
from tracing.runs.tables.answer_parts import ANSWER_PARTS, step_parts
from tracing.runs.tables.header import Header, header_of
from tracing.runs.tables.outcomes import Cause, Outcome, outcomes, pick_values
from tracing.runs.tables.paths import Floats, Ints
from tracing.runs.tables.slots import ABSENT, Slots
from tracing.runs.tables.steady_timing import warm_up_steps
from tracing.runs.tables.token_types import TOKEN_TYPES, token_types

SURE = 0.8  # a token is predictable if the target gives it a higher probability than this
NEAR_TIE = 0.07  # between two logits in 16 bits
ACCEPTED = {name: f"accepted: {name}" for name in paths.VARIANTS}  # step columns, in hindsight
PATH = {name: f"path: {name}" for name in paths.VARIANTS}  # slot columns
_CAUSES = get_args(Cause)
_PHRASE_TOKENS = 3


class Rows(NamedTuple):
    """All that one trace is reduced to."""

    header: Header
    steps: pa.Table
    slots: pa.Table


def reduce(trace: Trace) -> Rows:
    """A trace's header, its table of steps and its table of slots."""
    slots = Slots(trace)
    step_outcomes = outcomes(trace)
    spelling = _Spelling(trace)
    variants, finite_scores = slots.variants()
    unary = slots.by_candidate("unary")

    step_columns = _step_columns(trace, step_outcomes, spelling)
    step_columns |= _hindsight_columns(slots, variants)
    step_columns |= _check_columns(trace)
    step_columns["overflowed"] = _overflowed(slots, unary, finite_scores)

    slot_columns = _slot_columns(slots, step_outcomes, spelling)
    slot_columns |= {PATH[name]: _ints(path) for name, path in variants.items()}
    slot_columns |= _candidate_columns(slots, unary)

    if trace.redacted_steps is not None:
        step_columns |= _kept_step_columns(trace.redacted_steps)
        slot_columns |= _kept_slot_columns(trace.redacted_steps, slots)
    return Rows(header_of(trace), pa.table(step_columns), pa.table(slot_columns))


class _Spelling:
    """Columns of text and of token types, from columns of ids."""

    def __init__(self, trace: Trace) -> None:
        used = set(trace.output.token_ids).union(*(step.path for step in trace.steps))
        self._ids = np.array(sorted(used), int)
        tokens = [trace.tokens[token_id] for token_id in self._ids.tolist()]
        self._texts = pa.array(map(token_text, tokens), pa.string())
        self._types = _category(token_types(trace, self._ids.tolist()), TOKEN_TYPES)

    def texts(self, ids: Ints) -> pa.Array:
        return self._texts.take(self._places(ids))

    def types(self, ids: Ints) -> pa.Array:
        return self._types.take(self._places(ids))

    def _places(self, ids: Ints) -> pa.Array:
        return pa.array(np.searchsorted(self._ids, ids), mask=ids == ABSENT)


def _step_columns(
    trace: Trace, step_outcomes: list[Outcome], spelling: _Spelling
) -> dict[str, pa.Array]:
    """The columns that say what each step did."""
    steps = trace.steps
    parts = step_parts(trace, [step.position for step in steps])
    wanted = np.array(
        [ABSENT if outcome.wanted is None else outcome.wanted for outcome in step_outcomes], int
    )
    warm_up_positions = {step.position for step in warm_up_steps(trace)}
    seconds = [sum(step.timings.values()) if step.timings else None for step in steps]
    return {
        "step": _ints(np.arange(len(steps))),
        "position": _ints([step.position for step in steps]),
        "anchor": spelling.texts(np.array([step.anchor for step in steps], int)),
        "slots": _ints([len(step.path) for step in steps]),
        "verified": _ints([step.verified for step in steps]),
        "accepted": _ints([step.accepted for step in steps]),
        "length": _ints([outcome.length for outcome in step_outcomes]),
        "cause": _category([outcome.cause for outcome in step_outcomes], _CAUSES),
        "wanted": spelling.texts(wanted),
        "phrase": pa.array(_phrases(trace), pa.string()),
        "wanted_id": _ints(wanted),
        "wanted_rank": _ints([outcome.wanted_rank or ABSENT for outcome in step_outcomes]),
        "rescues": _ints([len(outcome.rescues) for outcome in step_outcomes]),
        "thinking": pa.array([part == "reasoning" for part in parts], pa.bool_()),
        "part": _category(parts, ANSWER_PARTS),
        "seconds": _floats(seconds),
        "verify_seconds": _floats([(step.timings or {}).get("verify") for step in steps]),
        "warm_up": pa.array([step.position in warm_up_positions for step in steps], pa.bool_()),
        "scored": pa.array([bool(step.scores) for step in steps], pa.bool_()),
        "context": pa.array(_contexts(trace), pa.int64()),
    }


def _contexts(trace: Trace) -> list[int]:
    """For each step, a hash that two traces share if they have had the same text and anchors."""
    contexts = []
    context = hash((*trace.prompt.token_ids, *trace.output.token_ids[:1]))
    for step in trace.steps:
        contexts.append(context)
        context = hash((context, *step.emitted))
    return contexts


def _phrases(trace: Trace) -> list[str]:
    """For each step, the text that ends in its wanted token."""
    texts = pieces(trace.output.token_ids, trace.tokens)
    prompt_length = len(trace.prompt.token_ids)
    phrases = []
    for step in trace.steps:
        wanted_position = step.position + 1 + step.accepted
        end = wanted_position + 1 - prompt_length
        phrases.append("".join(texts[max(0, end - _PHRASE_TOKENS) : end]))
    return phrases


def _hindsight_columns(slots: Slots, variants: dict[str, Ints]) -> dict[str, pa.Array]:
    """The columns that say how far each variant's path would have matched the committed text."""
    trace = slots.trace
    has_candidates = slots.count(slots.k > 0) > 0
    end = len(trace.text_ids)
    if not is_estimate(trace):
        end -= 1  # its last step is cut at the stop, so that the baseline equals what it reports
    most_tokens = 1 + (trace.run.verify or end)
    columns = {
        "matched": _ints(slots.matched(slots.drafted)),
        # The most tokens that a step can give.
        "room": _ints([min(end - step.position, most_tokens) for step in trace.steps]),
    }
    for name, path in variants.items():
        known = has_candidates if name == paths.ORACLE else slots.count(path != ABSENT) > 0
        columns[ACCEPTED[name]] = _ints(np.where(known, slots.matched(path), ABSENT))
    return columns


def _check_columns(trace: Trace) -> dict[str, pa.Array]:
    """The columns that count signs of trouble in the target's figures.

    They are its rows with a NaN, the committed tokens that it gave no chance, and the greedy picks
    that rounding may have decided.
    """
    run = trace.run
    ties_matter = trace.kind == "run" and run.sampling.temperature == 0 and run.dtype != "float32"
    nans = []
    impossible = []
    ties = []
    for step in trace.steps:
        tops = [top.logprobs for top in step.target_top or ()]
        emitted_tops = tops[: len(step.emitted)]
        nans.append(sum(any(map(math.isnan, top)) for top in tops))
        impossible.append(_impossible_tokens(step, emitted_tops))
        ties.append(_near_ties(emitted_tops) if ties_matter else 0)
    return {"target_nans": _ints(nans), "impossible": _ints(impossible), "near_ties": _ints(ties)}


def _impossible_tokens(step: Step, tops: Grid) -> int:
    """How many committed tokens had a p of 0. None count if the target's figures are not finite."""
    if not all(math.isfinite(top[0]) for top in tops if top):
        return 0
    accepted_picks = (step.picks or [])[: step.accepted]
    return sum(values is not None and values.p == 0 for values in [*accepted_picks, step.final])


def _near_ties(tops: Grid) -> int:
    return sum(top[0] - top[1] <= NEAR_TIE for top in tops if len(top) > 1)


def _overflowed(slots: Slots, unary: Floats, finite_scores: NDArray[np.bool_]) -> pa.Array:
    """For each step, whether any of the drafter's scores or logits is not finite."""
    has_unary = slots.each(bool(step.unary) for step in slots.trace.steps) > 0
    bad_candidates = ~np.isfinite(unary) & np.repeat(has_unary, slots.k)
    step_of_candidate = np.repeat(slots.step, slots.k)
    overflowed = ~finite_scores
    overflowed[step_of_candidate[bad_candidates]] = True
    return pa.array(overflowed)


def _slot_columns(
    slots: Slots, step_outcomes: list[Outcome], spelling: _Spelling
) -> dict[str, pa.Array]:
    """The columns that say what was drafted in each slot, and what became of it."""
    steps = slots.trace.steps
    verified = slots.slot < slots.each(step.verified for step in steps)
    accept_point = slots.each(step.accepted for step in steps)
    rescued = np.zeros(len(verified), bool)
    for index, outcome in enumerate(step_outcomes):
        for slot in outcome.rescues:
            rescued[slots.starts[index] + slot] = True
    return {
        "step": _ints(slots.step),
        "slot": _ints(slots.slot),
        "position": _ints(slots.position),
        "drafted": spelling.texts(slots.drafted),
        "drafted_id": _ints(slots.drafted),
        "drafted_rank": _ints(slots.ranks(slots.drafted)),
        "committed": spelling.texts(slots.committed),
        "committed_id": _ints(slots.committed),
        "committed_rank": _ints(slots.ranks(slots.committed)),
        "kind": spelling.types(slots.committed),
        "candidates": _ints(slots.k),
        "verified": pa.array(verified),
        "reached": pa.array(verified & (slots.slot <= accept_point)),
        "accepted": pa.array(slots.slot < accept_point),
        **_pick_columns(steps),
        "confidence": _floats(_confidences(steps)),
        "rescue": pa.array(rescued),
        "overlap": _floats(_overlaps(slots)),
        **_favourite_columns(steps),
    }


def _pick_columns(steps: Sequence[Step]) -> dict[str, pa.Array]:
    """The figures of the path's token in each slot: a column for each field of `Values`."""
    fields = list(Values.model_fields)
    figures_of = attrgetter(*fields)
    rows = []
    for step in steps:
        rows += [figures_of(pick_values(step, slot)) for slot in range(len(step.path))]
    figures = np.array(rows, float).reshape(-1, len(fields))
    return {name: _floats(figures[:, column]) for column, name in enumerate(fields)}


def _confidences(steps: Sequence[Step]) -> list[float]:
    """The drafter's confidence in each slot; NaN where it gave none."""
    confidences = []
    for step in steps:
        confidences += step.confidence or [np.nan] * len(step.path)
    return confidences


def _candidate_columns(slots: Slots, unary: Floats) -> dict[str, pa.Array]:
    """Each slot's candidates with their logits and scores: what it takes to compare lattices."""
    offsets = pa.array(slots.offsets, pa.int32())
    return {
        "candidate_ids": pa.ListArray.from_arrays(offsets, _ints(slots.candidates)),
        "candidate_unary": pa.ListArray.from_arrays(offsets, unary),
        "candidate_scores": pa.ListArray.from_arrays(offsets, slots.by_candidate("walk_scores")),
    }


def _favourite_columns(steps: Sequence[Step]) -> dict[str, pa.Array]:
    """Whether the target was sure of its top token, and whether the drafter's best was that."""
    logprobs = []
    drafted_it = []
    for step in steps:
        tops = step.target_top or []
        for slot, token in enumerate(step.path):
            if slot < len(tops) and tops[slot].ids:
                logprobs.append(min(tops[slot].logprobs[0], 0))
                drafted_it.append(tops[slot].ids[0] in (token, _greedy_pick(step, slot)))
            else:
                logprobs.append(-math.inf)
                drafted_it.append(False)
    return {
        "predictable": pa.array(np.exp(logprobs) > SURE),
        "drafted_favourite": pa.array(drafted_it, pa.bool_()),
    }


def _greedy_pick(step: Step, slot: int) -> int | None:
    """A slot's best candidate by score: a sampled draft may miss where the drafter knew better."""
    if not (step.candidates and step.walk_scores):
        return None
    row = step.walk_scores[slot]
    return step.candidates[slot][row.index(max(row))]


def _overlaps(slots: Slots) -> Floats:
    """For each reached slot, sum(min(p, q)): its chance of acceptance had its draft come from q.

    It is worked out only where greedy drafts met a sampling target, and is NaN elsewhere.
    """
    run = slots.trace.run
    overlaps = np.full(len(slots.step), np.nan)
    if not (run.sampling.temperature > 0 and run.draft_sampling == "greedy"):
        return overlaps
    for start, step in zip(slots.starts, slots.trace.steps, strict=True):
        if step.p and step.walk_scores:
            reached = min(step.accepted + 1, step.verified)
            overlaps[start : start + reached] = _overlap(step, reached, run.sampling.temperature)
    return overlaps


def _overlap(step: Step, slots: int, temperature: float) -> Floats:
    with np.errstate(all="ignore"):
        scores = np.array(step.walk_scores)[:slots] / temperature
        q = np.exp(paths.log_softmax(scores))
        p = np.array(step.p)[:slots]
        overlap = np.minimum(q, p).sum(-1)
    return np.where(np.isfinite(scores).all(-1), overlap, np.nan)


def _kept_step_columns(kept: Sequence[RedactedStep]) -> dict[str, pa.Array]:
    """The step columns that rest on numbers which redaction has removed."""
    return {
        "scored": pa.array([step.scored for step in kept], pa.bool_()),
        "overflowed": pa.array([step.overflowed for step in kept], pa.bool_()),
        "target_nans": _ints([step.target_nans for step in kept]),
        "impossible": _ints([step.impossible for step in kept]),
        "near_ties": _ints([step.near_ties for step in kept]),
    }


def _kept_slot_columns(kept: Sequence[RedactedStep], slots: Slots) -> dict[str, pa.Array]:
    """The slot columns that rest on numbers which redaction has removed."""
    predictable = np.zeros(len(slots.step), bool)
    missed = np.zeros(len(slots.step), bool)
    for start, step in zip(slots.starts, kept, strict=True):
        predictable[start + np.array(step.predictable, int)] = True
        missed[start + np.array(step.predictable_missed, int)] = True
    # Its lattices can be compared with no others, so the rows need not hold them.
    no_offsets = pa.array(np.zeros(len(slots.step) + 1, np.int32))
    return {
        "predictable": pa.array(predictable),
        "drafted_favourite": pa.array(predictable & ~missed),
        "candidate_ids": pa.ListArray.from_arrays(no_offsets, _ints([])),
        "candidate_unary": pa.ListArray.from_arrays(no_offsets, _floats([])),
        "candidate_scores": pa.ListArray.from_arrays(no_offsets, _floats([])),
    }


def _ints(values: Any) -> pa.Array:
    """A column of whole numbers, in which `ABSENT` becomes null."""
    numbers = np.asarray(values, np.int32)
    return pa.array(numbers, mask=numbers == ABSENT)


def _floats(values: Any) -> pa.Array:
    """A column of floats, in which None becomes NaN."""
    return pa.array(np.ascontiguousarray(values, float))


def _category(values: Sequence[str | None], names: Sequence[str]) -> pa.Array:
    """A column in which every value is one of `names`, or null."""
    codes = [None if value is None else names.index(value) for value in values]
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), names)
