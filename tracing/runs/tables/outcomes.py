"""Why each step ended. docs/terms.md gives the definitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tracing.format.tally import step_length
from tracing.format.trace import Grid, Step, Trace, Values

Cause = Literal[
    "all accepted",
    "penalized",
    "lost the draw",
    "overruled",
    "not picked",
    "not a candidate",
    "rejected",  # the engine recorded too little to say why
    "stopped",
    "plain",
]


@dataclass(frozen=True)
class Outcome:
    """How one step ended."""

    cause: Cause
    length: int  # what the step adds to the acceptance length
    wanted: int | None  # the committed token at the accept point: the correction or the bonus
    wanted_rank: int | None  # among that slot's candidates, from 1
    rescues: tuple[int, ...]  # slots whose accepted pick was not the unary top 1
    ahead: Sequence[int]  # the committed text at the slots, as far as it goes


def rank_of(step: Step, slot: int, token: int | None) -> int | None:
    """A token's place among a slot's candidates, from 1; None if it is not known to be one."""
    if token is None or not step.candidates or slot >= len(step.candidates):
        return None
    row = step.candidates[slot]
    return row.index(token) + 1 if token in row else None


def ahead_of(step: Step, text: Sequence[int]) -> Sequence[int]:
    """The committed text at a step's slots, as far as it goes."""
    return text[step.position + 1 : step.position + 1 + len(step.path)]


def pick_values(step: Step, slot: int) -> Values:
    """The figures of the path's token in a slot."""
    if step.picks:
        return step.picks[slot]
    rank = rank_of(step, slot, step.path[slot])
    return Values(
        unary=_cell(step.unary, slot, rank),
        score=_cell(step.walk_scores, slot, rank),
        q=_cell(step.q, slot, rank),
        p=_cell(step.p, slot, rank),
        logprob=_cell(step.logprobs, slot, rank),
    )


def _cell(grid: Grid | None, slot: int, rank: int | None) -> float | None:
    """A grid's figure for the candidate of this rank in a slot; None if it has none."""
    if rank is None or not grid or slot >= len(grid):
        return None
    return grid[slot][rank - 1]


def outcomes(trace: Trace, start: int = 0, end: int | None = None) -> list[Outcome]:
    """The outcome of each of a trace's steps, or of those from `start` to before `end`."""
    text = trace.text_ids
    return [_outcome(trace, index, text) for index in range(len(trace.steps))[start:end]]


def _outcome(trace: Trace, index: int, text: Sequence[int]) -> Outcome:
    step = trace.steps[index]
    wanted_position = step.position + 1 + step.accepted
    wanted = text[wanted_position] if wanted_position < len(text) else None
    rank = rank_of(step, step.accepted, wanted)
    accepted_rows = (step.candidates or [])[: step.accepted]
    rescues = tuple(slot for slot, row in enumerate(accepted_rows) if row[0] != step.path[slot])
    return Outcome(
        cause=_cause(trace, index, wanted, rank),
        length=step_length(trace, step),
        wanted=wanted,
        wanted_rank=rank,
        rescues=rescues,
        ahead=ahead_of(step, text),
    )


def _cause(trace: Trace, index: int, wanted: int | None, rank: int | None) -> Cause:
    step = trace.steps[index]
    if wanted is None or (trace.output.finish_reason and step is trace.steps[-1]):
        return "stopped"
    if not step.verified:
        return "plain"
    if step.accepted == step.verified:
        return "all accepted"
    if cause := cause_in_the_numbers(trace, index):
        return cause
    if not step.candidates:
        return "rejected"
    if rank is None:
        return "not a candidate"
    return "overruled" if rank == 1 and _has_transition_scores(trace, index) else "not picked"


def _has_transition_scores(trace: Trace, index: int) -> bool:
    """Whether such scores chose a step's drafts. A user's method may have them in some steps."""
    if not trace.run.is_own_method:
        return trace.run.selector
    if trace.redacted_steps is not None:
        return trace.redacted_steps[index].scored
    return bool(trace.steps[index].scores)


def cause_in_the_numbers(
    trace: Trace, index: int
) -> Literal["penalized", "lost the draw", "rejected"] | None:
    """Why a step's draft was rejected, if the probabilities decide that and not the ranks."""
    if trace.redacted_steps is not None:
        return trace.redacted_steps[index].cause
    step = trace.steps[index]
    if step.accepted == step.verified:
        return None
    values = pick_values(step, step.accepted)
    if step.unpenalized and _is_the_penaltys(values, step.unpenalized[step.accepted]):
        return "penalized"
    if trace.run.sampling.temperature > 0:
        if values.p is None and trace.kind == "run":
            return "rejected"
        if values.p is not None and values.p > 0:
            return "lost the draw"
    return None


def _is_the_penaltys(values: Values, unpenalized: float) -> bool:
    """Whether the penalties made more than half of the draft's chance of rejection."""
    if values.p is None:
        return False
    q = values.q or 1
    rejection_chance = 1 - min(1.0, values.p / q)
    without_penalties = 1 - min(1.0, unpenalized / q)
    return without_penalties < rejection_chance / 2


def acceptance_probability(values: Values) -> float | None:
    """The chance that a draft is accepted, min(1, p / q); None without p or a q above 0."""
    if values.p is None or not values.q:
        return None
    return min(1.0, values.p / values.q)
