"""A trace's tokens and text, as the lesson writes them."""

import re

from tracing.format.tokens import label, pieces
from tracing.format.trace import Trace


def text_before(trace: Trace, position: int) -> str:
    return "".join(pieces(trace.text_ids[len(trace.prompt.token_ids) : position], trace.tokens))


def word(trace: Trace, token: int) -> str:
    return plain(label(token, trace.tokens[token]))


def plain(name: str) -> str:
    """A token's label without the mark for the space that starts a word."""
    return re.sub("^␣(?=[^␣])", "", name)
