"""The chapter on why sampling with a drafter leaves the text's chances as they were.

The page makes the draws, so it also words them: see assets/viewer/learn/sampler_words.js.
"""

import numpy as np

from tracing.bundled.gallery import example
from tracing.features.lesson.beats import beat, chapter
from tracing.features.lesson.words import text_before, word
from tracing.format.trace import Step
from tracing.report.telling import best_step
from tracing.report.view import ViewModel
from tracing.runs.tables.outcomes import Outcome

_SHOWN = 4  # tokens that have a column of their own
_STORED_PRECISION = 1e-3  # a trace keeps four digits of each probability
_STAGES = ("chances", "sure", "accepted", "rejected", "replaced", "average", "many")


def chapters() -> list[ViewModel]:
    return [chapter("Why the text stays the same", "sampler", [beat(stage) for stage in _STAGES])]


def scene() -> ViewModel:
    """The p and q of a recorded slot 0. Their last entries are for all other tokens together."""
    trace = example("sampling")
    step = trace.steps[best_step(trace, _merit)]
    assert step.candidates
    shown, p, q = _likeliest(step)
    return {
        "before": text_before(trace, step.position + 1),
        "tokens": [word(trace, step.candidates[0][rank]) for rank in shown],
        "p": [*p.tolist(), max(0.0, 1 - float(p.sum()))],
        "q": [*q.tolist(), max(0.0, 1 - float(q.sum()))],
    }


def _likeliest(step: Step) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ranks of the candidates in slot 0 that the target likes best, and their p and q."""
    p = np.array(step.p[0] if step.p else [0])
    q = np.array(step.q[0] if step.q else [0])
    shown = np.argsort(-p)[:_SHOWN]
    return shown, p[shown], q[shown]


def _merit(step: Step, outcome: Outcome) -> tuple[bool, float]:
    """Best is a slot whose p is all in view, agrees with q by half, and has no sure token.

    With all of p in view, every other token is always rejected, so one column can stand for them.
    """
    _, p, q = _likeliest(step)
    is_all_in_view = bool(p.sum() > 1 - _STORED_PRECISION)
    shared = np.minimum(p, q).sum()
    return is_all_in_view, float(shared * (1 - shared) * (1 - p.max()))
