"""Choosing the step of an example that is worth showing."""

from collections.abc import Callable
from typing import Any

from tracing.format.trace import Step, Trace
from tracing.runs.tables.outcomes import Outcome, outcomes


def best_step(trace: Trace, merit: Callable[[Step, Outcome], Any]) -> int:
    merits = [merit(*pair) for pair in zip(trace.steps, outcomes(trace), strict=True)]
    return merits.index(max(merits))


def telling_step(trace: Trace) -> int:
    """A step with a bit of everything: accepted drafts, a rescue, and a rejection to explain."""
    return best_step(
        trace,
        lambda step, o: (
            1 < step.accepted < step.verified - 1 and step.verified == trace.run.slots,
            bool(o.rescues),
            o.wanted_rank is not None and o.wanted_rank <= 6,
            step.accepted,
        ),
    )
