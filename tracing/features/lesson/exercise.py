"""The exercise in which the class guesses the accept point."""

from tracing.bundled.gallery import example
from tracing.features.lesson.beats import beat, chapter
from tracing.features.lesson.words import text_before, word
from tracing.format.trace import Step, Trace
from tracing.report.view import ViewModel

# Each guessing round's example, and the drafts that its step should have accepted.
# No round shows the answer to another, nor one that the race has shown.
_ROUNDS = (("rescue", 3), ("prose", 1), ("code", 7), ("prose", 0), ("code", 4))
_MOST_MARKS = 2  # drafts of a round that are only punctuation or space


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
        readable = [step for step in unseen if _reads_as_words(trace, step)]
        step = min(readable, key=lambda step: abs(step.accepted - accepted))
        shown_up_to[name] = step.position + len(step.path)
        before = text_before(trace, step.position)
        rounds.append(
            {
                "question": trace.prompt.text,
                "before": before,
                "anchor": text_before(trace, step.position + 1).removeprefix(before),
                "drafts": [word(trace, token) for token in step.path],
                "accepted": step.accepted,
                "wanted": word(trace, step.emitted[-1]),
            }
        )
    return rounds


def _reads_as_words(trace: Trace, step: Step) -> bool:
    """Whether a step's drafts are mostly words, which a class can read from the back row."""
    marks = [token for token in step.path if not any(map(str.isalnum, word(trace, token)))]
    return len(marks) <= _MOST_MARKS
