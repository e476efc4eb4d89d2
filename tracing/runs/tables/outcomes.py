"""Why each step ended. docs/terms.md gives the definitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tracing.format.trace import Step, Trace, Values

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
    cause: Cause
    length: int  # what the step adds to the acceptance length
    wanted: int | None  # the committed token at the accept point: the correction or the bonus
    wanted_rank: int | None  # among that slot's candidates, from 1
    rescues: tuple[int, ...]  # slots whose accepted pick was not the unary top 1
    ahead: Sequence[int]  # the committed text at the slots, as far as it goes


def step_length(trace: Trace, step: Step) -> int:
    return step.accepted + 1 if trace.kind == "replay" else len(step.emitted)


def rank_of(step: Step, slot: int, token: int | None) -> int | None:
    if token is None or not step.candidates or slot >= len(step.candidates):
        return None
    row = step.candidates[slot]
    return row.index(token) + 1 if token in row else None


def ahead_of(step: Step, text: Sequence[int]) -> Sequence[int]:
    return text[step.position + 1 : step.position + 1 + len(step.path)]


def pick_values(step: Step, slot: int) -> Values:
    """The figures of the path's token in a slot."""
    if step.picks:
        return step.picks[slot]
    rank = rank_of(step, slot, step.path[slot])
    grids = (step.unary, step.walk_scores, step.q, step.p, step.logprobs)
    found = [g[slot][rank - 1] if rank and g and slot < len(g) else None for g in grids]
    return Values(**dict(zip(Values.model_fields, found, strict=True)))


def outcomes(trace: Trace, start: int = 0, end: int | None = None) -> list[Outcome]:
    text, found = trace.text_ids, []
    for step in trace.steps[start:end]:
        after, slot = step.position + 1, step.accepted
        wanted = text[after + slot] if after + slot < len(text) else None
        rank = rank_of(step, slot, wanted)
        firsts = [row[0] for row in (step.candidates or ())[:slot]]
        found.append(
            Outcome(
                _cause(trace, step, wanted, rank),
                step_length(trace, step),
                wanted,
                rank,
                tuple(i for i, first in enumerate(firsts) if first != step.path[i]),
                ahead_of(step, text),
            )
        )
    return found


def _cause(trace: Trace, step: Step, wanted: int | None, rank: int | None) -> Cause:
    if wanted is None or (trace.output.finish_reason and step is trace.steps[-1]):
        return "stopped"
    if not step.verified:
        return "plain"
    if step.accepted == step.verified:
        return "all accepted"
    values = pick_values(step, step.accepted)
    if step.unpenalized and _is_the_penaltys(values, step.unpenalized[step.accepted]):
        return "penalized"
    if trace.run.sampling.temperature > 0:
        if values.p is None and trace.kind == "run":
            return "rejected"
        if values.p is not None and values.p > 0:
            return "lost the draw"
    if not step.candidates:
        return "rejected"
    if rank is None:
        return "not a candidate"
    return "overruled" if rank == 1 and trace.run.selector else "not picked"


def _is_the_penaltys(values: Values, unpenalized: float) -> bool:
    """Whether the penalties made more than half of the draft's chance of rejection."""
    if values.p is None:
        return False
    now, without = (1 - min(1.0, p / (values.q or 1)) for p in (values.p, unpenalized))
    return without < now / 2


def acceptance_probability(values: Values) -> float | None:
    """min(1, p / q)."""
    return min(1.0, values.p / values.q) if values.p is not None and values.q else None
