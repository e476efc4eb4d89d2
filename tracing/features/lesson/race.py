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
            "A language model writes the same answer twice, at speeds recorded on a CPU. The "
            "second time, a small drafter guesses ahead, and the model checks its guesses. That is "
            "speculative decoding. Blue marks the guesses that were right.",
        ),
        beat(
            "slow",
            "Again, four times slower. Each green mark is one pass through the model. A plain pass "
            "gives one token, which is a word or a piece of one. A pass that checks guesses can "
            f"give several, so {drafted_passes} passes do the work of {plain_passes}.",
        ),
    ]
    return [chapter("Speculative decoding", "race", beats)]


def scene() -> ViewModel:
    """One answer written twice, plainly and with a drafter, at the recorded speeds."""
    plain = example("plain")
    drafted = example("arithmetic")
    lanes = [_lane("Plain", plain), _lane("Speculative", drafted)]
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
