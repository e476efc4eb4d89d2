"""The chapter on when speculation pays."""

import numpy as np

from tracing.bundled import published
from tracing.bundled.gallery import example
from tracing.features.lesson.beats import beat, chapter
from tracing.report.view import ViewModel

_PUBLISHED_DRAFTS = 7


def chapters(costs: ViewModel) -> list[ViewModel]:
    def setting(batch: int, length: float, text: str, cheaper: int = 1) -> ViewModel:
        return beat("costs", text, batch=batch, length=length, cheaper=cheaper)

    lengths = published.POOLED_LENGTH  # by batch size, as are the speeds
    speeds = published.SPEED_UP
    prose = example("prose")
    hard = round((len(prose.output.token_ids) - 1) / len(prose.steps), 2)
    beats = [
        setting(
            1,
            lengths[1],
            "A GPU spends most of a pass fetching the target's weights, however many tokens it "
            "reads. So with one request, verifying a draft is almost free. The published "
            f"speed-up is {speeds[1]:.2f}×.",
        ),
        setting(
            32,
            lengths[32],
            "A server answers a batch of requests in each pass. They share the weights, but each "
            "has its own drafts to verify. At 32 requests that is no longer free, and the "
            f"published speed-up falls to {speeds[32]:.2f}×.",
        ),
        setting(
            32,
            lengths[32],
            "Suppose that a chip did its arithmetic four times faster on the drafts. Verifying "
            "would shrink again, and much of the speed-up would come back.",
            cheaper=4,
        ),
        setting(
            32,
            hard,
            f"On hard text few drafts are accepted: our small drafter gets {hard} tokens a pass on "
            "prose. The drafts cost as much as before, so here speculation loses. Move the "
            "sliders to find where it breaks even.",
        ),
    ]
    return [chapter("When it pays", "costs", beats)]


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
