"""What sort of text each token of a trace is."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import get_args

from tracing.format.trace import Token, TokenType, Trace

TOKEN_TYPES: tuple[TokenType, ...] = get_args(TokenType)


def token_types(trace: Trace, ids: Sequence[int]) -> list[str | None]:
    """The type of each of these tokens. Of redacted traces, only the older form knows any."""
    if trace.redacted is None:
        return [token_type(trace.tokens[token]) for token in ids]
    if trace.redacted.types is None:
        return [None] * len(ids)
    kept = dict(zip(trace.output.token_ids, trace.redacted.types, strict=True))
    return [kept[token] if kept.get(token) in TOKEN_TYPES else "special" for token in ids]


def token_type(token: Token) -> str:
    """Which of `TOKEN_TYPES` a token is."""
    return "special" if token.special or not token.bytes else _type_of(token.bytes)


@lru_cache(maxsize=1 << 12)  # a key may be 8 KiB long
def _type_of(hex_bytes: str) -> str:
    text = bytes.fromhex(hex_bytes).decode("utf-8", "replace")
    letters = [character for character in text if character.isalpha()]
    all_latin = all(unicodedata.name(letter, "").startswith("LATIN") for letter in letters)
    if "\ufffd" in text or not all_latin:
        return "other script"  # with the lone bytes that small vocabularies spell scripts in
    if letters:
        return "word"
    if any(character.isdigit() for character in text):
        return "number"
    return "space" if text.isspace() else "punctuation"
