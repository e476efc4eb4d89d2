"""Tokens as text: as labels, and joined into running text."""

import codecs
import unicodedata
from collections.abc import Callable, Iterable, Mapping

from tracing.format.trace import Token

_VISIBLE = {" ": "␣", "\n": "↵", "\t": "⇥", "\r": "␍"}
_INVISIBLE_CATEGORIES = ("Cc", "Cf", "Zs", "Zl", "Zp")  # Unicode's controls, formats and spaces


def token_text(token: Token) -> str:
    """A token's text, with any byte that is not part of a whole character shown as hex."""
    text = bytes.fromhex(token.bytes).decode("utf-8", "surrogateescape")
    return _replaced(text, _stray_byte_as_hex)


def _stray_byte_as_hex(character: str) -> str:
    # "surrogateescape" stands U+DC00 + the byte in for each byte that it cannot decode.
    if "\udc80" <= character <= "\udcff":
        return f"‹{ord(character) - 0xDC00:02X}›"
    return character


def label(token_id: int, token: Token) -> str:
    """A token's text with nothing invisible in it, or its id if it has no text."""
    return visible(token_text(token)) or f"‹id {token_id}›"


def visible(text: str) -> str:
    """A text with a symbol or a code point in place of each invisible character."""
    return _replaced(text, _visible)


def _visible(character: str) -> str:
    if character in _VISIBLE:
        return _VISIBLE[character]
    hidden = unicodedata.category(character) in _INVISIBLE_CATEGORIES
    return f"‹U+{ord(character):04X}›" if hidden else character


def _replaced(text: str, replace: Callable[[str], str]) -> str:
    """A text with each character put through `replace`, which is asked once for each kind."""
    if text.isprintable() and " " not in text:  # nothing in it is stray or invisible
        return text
    return text.translate({ord(character): replace(character) for character in set(text)})


def pieces(ids: Iterable[int], tokens: Mapping[int, Token]) -> list[str]:
    """Each token's share of the running text. A split character goes to the token that ends it."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return [decoder.decode(bytes.fromhex(tokens[token].bytes)) for token in ids]
