"""The chapter on the convolution."""

from tracing.bundled.gallery import example
from tracing.features.lesson import step
from tracing.features.lesson.beats import beat, chapter
from tracing.report.view import ViewModel


def chapters(convolution: ViewModel) -> list[ViewModel]:
    whole = len(example("arithmetic").steps)
    ablated = len(example("ablated").steps)
    beats = [
        beat(
            "convolution",
            "DFlash2's first idea: in every layer, each slot mixes in a little of its left "
            "neighbour. The pink arrows are that convolution, and each figure is the share "
            "that the slot took from its neighbour in this step.",
        ),
        beat(
            "convolution",
            f"With the arrows switched off, this answer takes {ablated} passes instead of "
            f"{whole}, so this drafter has learned to lean on them. Yet a drafter this small "
            "does about as well if it is trained without them.",
        ),
    ]
    return [chapter("The convolution", "convolution", beats)]


def scene() -> ViewModel:
    return step.scene()
