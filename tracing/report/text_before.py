"""The text that leads up to a step, for its picture."""

from tracing.format.tokens import pieces, visible
from tracing.format.trace import Step, Trace

_MOST_CHARACTERS = 120


def text_before_anchor(trace: Trace, step: Step) -> str:
    """The end of the text before a step's anchor, on one line. A redacted trace has none.

    Early in an answer it reaches back into the prompt, as the target read that.
    """
    if trace.redacted:
        return ""
    anchor_place = max(0, step.position - len(trace.prompt.token_ids))
    first_place = max(0, anchor_place - 2 * _MOST_CHARACTERS)
    text = "".join(pieces(trace.output.token_ids[first_place:anchor_place], trace.tokens))
    if first_place == 0:
        text = trace.prompt.rendered[-2 * _MOST_CHARACTERS :] + text
    line = " ".join(visible(word) for word in text[-_MOST_CHARACTERS:].split(" "))
    is_cut = first_place > 0 or len(text) > _MOST_CHARACTERS
    return f"…{line}" if is_cut else line
