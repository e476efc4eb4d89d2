"""The exercise in which the class guesses the accept point."""

from tracing.bundled.gallery import example
from tracing.features.lesson.beats import beat, chapter
from tracing.features.lesson.words import text_before, word
from tracing.report.view import ViewModel

# Each guessing round's example, and the drafts that its step should have accepted.
# No round shows the answer to another, nor one that the race has shown.
_ROUNDS = (("rescue", 3), ("prose", 1), ("code", 7), ("prose", 0), ("code", 2))


def chapters(rounds: list[ViewModel]) -> list[ViewModel]:
    beats = []
    for number in range(len(rounds)):
        beats.append(beat("ask", round=number))
        beats.append(beat("tell", round=number))
    return [chapter("Your turn: guess the accept point", "guess", beats)]


def scene() -> list[ViewModel]:
    """The steps whose accept points the class is to guess."""
    rounds = []
    shown_up_to: dict[str, int] = {}  # a position in each example
    for name, accepted in _ROUNDS:
        trace = example(name)
        unseen = [step for step in trace.steps[:-1] if step.position > shown_up_to.get(name, 0)]
        step = min(unseen, key=lambda step: abs(step.accepted - accepted))
        shown_up_to[name] = step.position + len(step.path)
        rounds.append(
            {
                "question": trace.prompt.text,
                "before": text_before(trace, step.position + 1),
                "drafts": [word(trace, token) for token in step.path],
                "accepted": step.accepted,
                "wanted": word(trace, step.emitted[-1]),
            }
        )
    return rounds
