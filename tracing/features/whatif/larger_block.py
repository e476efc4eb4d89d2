"""When a larger block is worth trying: a step that accepts every draft might have gone on."""

import numpy as np

from tracing.runs.tables.trace_set import TraceSet, cached_per_set

_MANY = 0.1  # of the steps


@cached_per_set
def share_accepting_all(traces: TraceSet) -> float:
    """The share of the recorded steps that accepted a whole block."""
    steps = traces.steps("accepted")
    slots = np.array([header.run.slots for header in traces.headers])
    return float((steps.accepted >= slots[steps["trace"]]).mean())


def is_worth_trying(traces: TraceSet, own_drafter: bool) -> bool:
    """Whether many steps accept a whole block. With another drafter that is unknown, so it may."""
    return not own_drafter or share_accepting_all(traces) >= _MANY
