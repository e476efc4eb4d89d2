"""A trace's tokens and text, as the lesson writes them."""

import re

from tracing.format.tokens import label, pieces
from tracing.format.trace import Trace


def text_before(trace: Trace, position: int) -> str:
    """The answer's text up to a position in prompt + output."""
    return "".join(pieces(trace.text_ids[len(trace.prompt.token_ids) : position], trace.tokens))


def word(trace: Trace, token: int) -> str:
    """A token's label, without the mark for the space that starts a word."""
    return re.sub("^␣(?=[^␣])", "", label(token, trace.tokens[token]))
