"""The lesson's chapters in order. Every figure is read from a bundled run, or is published."""

from functools import cache

from tracing.features.lesson import convolution, costs, exercise, race, sampler, step, story
from tracing.report.view import ViewModel


@cache
def lesson_view() -> ViewModel:
    """The lesson as a `Lesson` of assets/viewer/types/lesson.d.ts.

    Each module gives the numbers behind its pictures, and words its chapters from those numbers.
    """
    lanes = race.scene()
    followed = step.scene()
    mixing = convolution.scene()
    rounds = exercise.scene()
    draws = sampler.scene()
    cost_model = costs.scene()
    return {
        "chapters": [
            *race.chapters(lanes),
            story.opening_chapter(followed),
            *story.drafting_chapters(followed),
            *convolution.chapters(mixing),
            *story.selecting_chapters(followed),
            *exercise.chapters(rounds),
            *sampler.chapters(),
            *costs.chapters(cost_model),
            story.closing_chapter(),
        ],
        "race": lanes,
        "step": followed,
        "convolution": mixing,
        "rounds": rounds,
        "draws": draws,
        "costs": cost_model,
    }
