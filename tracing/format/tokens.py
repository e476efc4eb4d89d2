"""Tokens as text: as labels, and joined into running text."""

import codecs
import unicodedata
from collections.abc import Iterable, Mapping

from tracing.format.trace import Token

_VISIBLE = {" ": "␣", "\n": "↵", "\t": "⇥", "\r": "␍"}


def token_text(token: Token) -> str:
    """Its text, with any byte that is not a whole character as hex."""
    text = bytes.fromhex(token.bytes).decode("utf-8", "surrogateescape")
    return "".join(f"‹{ord(c) - 0xDC00:02X}›" if "\udc80" <= c <= "\udcff" else c for c in text)


def label(token_id: int, token: Token) -> str:
    """Its text with nothing invisible in it."""
    return visible(token_text(token)) or f"‹id {token_id}›"


def visible(text: str) -> str:
    return "".join(map(_visible, text))


def _visible(character: str) -> str:
    if character in _VISIBLE:
        return _VISIBLE[character]
    hidden = unicodedata.category(character) in ("Cc", "Cf", "Zs", "Zl", "Zp")
    return f"‹U+{ord(character):04X}›" if hidden else character


def pieces(ids: Iterable[int], tokens: Mapping[int, Token]) -> list[str]:
    """Each token's share of the running text. A split character goes to the token that ends it."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return [decoder.decode(bytes.fromhex(tokens[token].bytes)) for token in ids]
