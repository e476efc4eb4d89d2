"""Which answers are worth predicting. Any drafter does well on a loop, so that shows nothing."""

from collections.abc import Sequence

from tracing.format.trace import Trace
from tracing.runs.tables.header import loops

ENOUGH_TOKENS = 32  # in an answer, for its acceptance to be more than luck
_REPEAT = 12  # tokens in a row that count as a repeat, as in `loops`
_MOST_REPEATED_IN_CONTROL = 0.25  # of its tokens


def can_be_scored(trace: Trace) -> bool:
    """Whether a user's answer says anything about a drafter: it is neither blank nor a loop."""
    return bool(trace.output.text.strip()) and not _is_loop(trace.output.token_ids)


def can_be_a_control(ids: Sequence[int], text: str) -> bool:
    """Whether an answer to a control prompt is worth predicting.

    A control clears a drafter, so it must be long enough, and repeat itself hardly at all.
    """
    if len(ids) < ENOUGH_TOKENS or not text.strip():
        return False
    return _repeated_tokens(ids) <= _MOST_REPEATED_IN_CONTROL * len(ids)


def _is_loop(ids: Sequence[int]) -> bool:
    """Whether an answer ends in a loop, or says little and then mostly repeats it.

    `loops` needs 48 repeated tokens at the end, which a short answer has no room for.
    """
    repeated = _repeated_tokens(ids)
    new = len(ids) - repeated
    return loops(ids) or new < min(repeated, ENOUGH_TOKENS)


def _repeated_tokens(ids: Sequence[int]) -> int:
    """How many tokens lie in a run that has occurred before in the answer."""
    earlier_runs = set()
    repeated: set[int] = set()
    for start in range(len(ids) - _REPEAT + 1):
        run = tuple(ids[start : start + _REPEAT])
        if run in earlier_runs:
            repeated.update(range(start, start + _REPEAT))
        earlier_runs.add(run)
    return len(repeated)
