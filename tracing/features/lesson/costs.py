"""The chapter on when speculation pays.

The page works out the model's times, so it also words them: see assets/viewer/learn/cost_words.js.
"""

from statistics import fmean

import numpy as np

from tracing.bundled import published
from tracing.bundled.gallery import example
from tracing.features.lesson.beats import beat, chapter
from tracing.report.view import ViewModel

_PUBLISHED_DRAFTS = 7
_FASTER_CHIP = 4  # times as fast at verifying


def chapters(costs: ViewModel) -> list[ViewModel]:
    """After the two published settings, each press moves one slider and leaves the others."""
    idle, busy = (point["sliders"] for point in costs["published"])
    prose_length = fmean(len(step.emitted) for step in example("prose").steps)
    hard = busy | {"length": round(prose_length, 2)}
    faster = hard | {"verify": round(hard["verify"] / _FASTER_CHIP, 3)}
    beats = [
        beat("idle", sliders=idle),
        beat("busy", sliders=busy, moved="batch"),
        beat("hard", sliders=hard, moved="length"),
        beat("faster", sliders=faster, moved="verify"),
    ]
    return [chapter("When it pays", "costs", beats)]


def scene() -> ViewModel:
    """The cost model, and each published speed-up with the sliders' settings for it."""
    model = cost_model()
    verify = round(model["verify"], 3)  # as its slider shows it
    points = []
    for batch, speed in published.SPEED_UP.items():
        sliders = {"batch": batch, "length": published.POOLED_LENGTH[batch], "verify": verify}
        points.append({"sliders": sliders, "speed": speed})
    return model | {"published": points}


def cost_model() -> ViewModel:
    """The four constants of a step's cost in ms, solved from the published figures.

    A plain pass takes weights + batch * request. A speculative step also takes drafting, and
    batch * drafts * verify. Each of the two published batch sizes gives those two equations.
    """
    coefficients = []
    times = []
    for batch, step_ms in published.STEP_MS.items():
        plain_ms = step_ms * published.SPEED_UP[batch] / published.POOLED_LENGTH[batch]
        coefficients += [(1, batch, 0, 0), (1, batch, 1, batch * _PUBLISHED_DRAFTS)]
        times += [plain_ms, step_ms]
    names = ("weights", "request", "drafting", "verify")
    solved = dict(zip(names, np.linalg.solve(coefficients, times).tolist(), strict=True))
    return solved | {"drafts": _PUBLISHED_DRAFTS}
