"""What sort of text each token of a trace is."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate

from tracing.format.tokens import pieces
from tracing.format.trace import Token, Trace

TOKEN_TYPES = ("word", "number", "punctuation", "space", "other script", "special")
_OPEN, _CLOSE = "<think>", "</think>"


def token_types(trace: Trace, ids: Iterable[int]) -> list[str]:
    if trace.redacted is None:
        return [token_type(trace.tokens[token]) for token in ids]
    kept = dict(zip(trace.output.token_ids, trace.redacted.types, strict=True))
    return [kept[token] if kept.get(token) in TOKEN_TYPES else "special" for token in ids]


def token_type(token: Token) -> str:
    return "special" if token.special or not token.bytes else _type_of(token.bytes)


@lru_cache(maxsize=1 << 16)
def _type_of(hex_bytes: str) -> str:
    text = bytes.fromhex(hex_bytes).decode("utf-8", "replace")
    letters = [c for c in text if c.isalpha()]
    if "\ufffd" in text or any(not unicodedata.name(c, "").startswith("LATIN") for c in letters):
        return "other script"  # with the lone bytes that small vocabularies spell scripts in
    if letters:
        return "word"
    if any(c.isdigit() for c in text):
        return "number"
    return "space" if text.isspace() else "punctuation"


def thinking(trace: Trace) -> list[bool]:
    """For each token of prompt + output, whether a think block is open after it."""
    if trace.redacted:
        return [False] * len(trace.prompt.token_ids) + trace.redacted.thinking
    parts = pieces(trace.text_ids, trace.tokens)
    text, flags, inside, start = "".join(parts), [], False, 0
    if _OPEN not in text:
        return [False] * len(parts)
    for end in accumulate(map(len, parts)):
        opened = text.rfind(_OPEN, max(0, start - len(_OPEN) + 1), end)
        closed = text.rfind(_CLOSE, max(0, start - len(_CLOSE) + 1), end)
        inside = inside if opened == closed else opened > closed
        flags.append(inside)
        start = end
    return flags
