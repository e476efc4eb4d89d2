"""Choosing the step of an example that is worth showing."""

from collections.abc import Callable
from typing import Any

from tracing.format.trace import Step, Trace
from tracing.runs.tables.outcomes import Outcome, outcomes

_NEAR_MISS_RANK = 6  # a wanted token this high among the candidates was nearly drafted


def best_step(trace: Trace, merit: Callable[[Step, Outcome], Any]) -> int:
    """The index of the first step with the highest merit."""
    steps = zip(trace.steps, outcomes(trace), strict=True)
    merits = [merit(step, outcome) for step, outcome in steps]
    return merits.index(max(merits))


def telling_step(trace: Trace) -> int:
    """A step with a bit of everything: accepted drafts, a rescue, and a rejection to explain."""

    def merit(step: Step, outcome: Outcome) -> tuple[bool, bool, bool, int]:
        whole_block = step.verified == trace.run.slots
        ends_midway = 1 < step.accepted < step.verified - 1
        near_miss = outcome.wanted_rank is not None and outcome.wanted_rank <= _NEAR_MISS_RANK
        return (ends_midway and whole_block, bool(outcome.rescues), near_miss, step.accepted)

    return best_step(trace, merit)
