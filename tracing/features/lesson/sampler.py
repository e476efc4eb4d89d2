"""The chapter on why sampling with a drafter leaves the text's chances as they were."""

import numpy as np

from tracing.bundled.gallery import example
from tracing.features.lesson.beats import beat, chapter
from tracing.features.lesson.words import text_before, word
from tracing.format.trace import Step
from tracing.report.telling import best_step
from tracing.report.view import ViewModel
from tracing.runs.tables.outcomes import Outcome

_SHOWN = 5  # tokens that have a bar of their own
_LEAST_SHOWN_P = 0.85  # the share of p that the shown candidates of a sampled slot should hold


def chapters(draws: ViewModel) -> list[ViewModel]:
    beats = [
        beat(
            "start",
            "So far the target always took its likeliest token. It may instead draw one at random, "
            "with the orange chances, p. The drafter has other chances, q, in grey. Won't its "
            "drafts change the text?",
        ),
        beat("drafted", story="accepted"),
        beat("judged", story="accepted"),
        beat("drafted", story="rejected"),
        beat("judged", story="rejected"),
        beat("replaced", story="rejected"),
        beat("many", count=100),
        beat("many", count=10_000),
    ]
    return [chapter("Why the text stays the same", "sampler", beats)]


def scene() -> ViewModel:
    """The p and q of a slot 0 that partly agree. The last entry is all other tokens."""

    def merit(step: Step, outcome: Outcome) -> tuple[bool, float]:
        """Best is a slot whose p is in view, agrees with q by half, and has no sure token."""
        p = np.array(step.p[0] if step.p else [0])
        q = np.array(step.q[0] if step.q else [0])
        shown = np.argsort(-np.maximum(p, q))[:_SHOWN]
        shared = np.minimum(p, q).sum()
        return bool(p[shown].sum() > _LEAST_SHOWN_P), float(shared * (1 - shared) * (1 - p.max()))

    trace = example("sampling")
    step = trace.steps[best_step(trace, merit)]
    assert step.p and step.q and step.candidates
    rows = list(zip(step.candidates[0], step.p[0], step.q[0], strict=True))
    rows.sort(key=lambda row: -max(row[1:]))  # by the larger of p and q
    ids, p, q = zip(*rows, strict=True)
    return {
        "before": text_before(trace, step.position + 1),
        "tokens": [word(trace, token) for token in ids],
        "p": [*p, max(0.0, 1 - sum(p))],
        "q": [*q, max(0.0, 1 - sum(q))],
        "shown": _SHOWN,
    }
