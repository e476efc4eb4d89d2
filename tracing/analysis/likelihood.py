"""How well a drafter's unary logits foresee the committed text: a finer measure than acceptance."""

import numpy as np

from tracing.format.trace import Trace
from tracing.tables.paths import log_softmax

_FLOOR = -7.0  # for a token that is not a candidate, and so that no one slot decides


def step_likelihoods(trace: Trace) -> list[float]:
    """Each step's log-probability of the text among its candidates; early slots count most."""
    text, found = trace.text_ids, []
    for step in trace.steps:
        ahead = np.array(text[step.position + 1 : step.position + 1 + step.verified])
        unary = np.array(step.unary or [[np.nan]])[: len(ahead)]
        values = np.full(len(ahead), _FLOOR)
        if step.candidates and len(ahead) and np.isfinite(unary).all():
            right = np.array(step.candidates)[: len(ahead)] == ahead[:, None]
            values = np.where(right, log_softmax(unary), _FLOOR).max(-1).clip(_FLOOR)
        weights = 0.7 ** np.arange(len(ahead))
        found.append(float(values @ weights / max(weights.sum(), 1)))
    return found
