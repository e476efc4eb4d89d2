"""The opening race: one answer, written with and without a drafter."""

from itertools import accumulate

from tracing.bundled.gallery import example
from tracing.features.lesson.beats import beat, chapter
from tracing.format.tokens import pieces
from tracing.format.trace import Trace
from tracing.report.view import ViewModel


def chapters(race: ViewModel) -> list[ViewModel]:
    plain_lane, drafted_lane = race["lanes"]
    plain_passes = len(plain_lane["steps"])
    drafted_passes = len(drafted_lane["steps"])
    beats = [
        beat(
            "real",
            "One language model writes the same answer twice, at the speeds recorded on a CPU. In "
            "the second, a small drafter guesses ahead. Blue marks the guesses that were right.",
        ),
        beat(
            "slow",
            "Again, four times slower. A token is a word or a piece of one. Plain decoding gets "
            "one token from each pass of the model. With a drafter a pass gives several, so "
            f"{drafted_passes} passes do the work of {plain_passes}. We will follow one of them.",
        ),
    ]
    return [chapter("A race", "race", beats)]


def scene() -> ViewModel:
    """One answer written twice, plainly and with a drafter, at the recorded speeds."""
    plain = example("plain")
    drafted = example("arithmetic")
    lanes = [_lane("Plain", plain), _lane("With a drafter", drafted)]
    return {"question": plain.prompt.text, "lanes": lanes}


def _lane(name: str, trace: Trace) -> ViewModel:
    """A trace's steps, each with the second at which it ends and the texts that it adds."""
    answer_pieces = iter(pieces(trace.output.token_ids, trace.tokens))
    first = next(answer_pieces)
    ends = accumulate(sum((step.timings or {}).values()) for step in trace.steps)
    steps = []
    for step, end in zip(trace.steps, ends, strict=True):
        texts = []
        for token in step.emitted:
            piece = next(answer_pieces)
            texts.append("" if trace.tokens[token].special else piece)
        steps.append({"at": round(end, 4), "accepted": step.accepted, "texts": texts})
    return {"name": name, "first": first, "steps": steps}
