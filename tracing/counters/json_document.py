"""Reading a JSON list an entry at a time, however long it is."""

import json
import re
from collections.abc import Iterator
from typing import Any

_DECODER = json.JSONDecoder()
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_LONGEST_TOKEN = 32  # other than a string: what ends this near the end of the text may be cut


class NotADocument(Exception):
    """The text is not one JSON document."""


class BrokenList(NotADocument):
    """The text begins as a JSON list, and does not go on as one."""


class EntryTooLong(Exception):
    """An entry has more characters than may be held."""


def entries(pieces: Iterator[str], longest: int) -> Iterator[Any]:
    """Yield the entries of a JSON list, or the whole of any other JSON document.

    Text that is no document raises as soon as that shows, which may be after some entries.
    """
    window = _Window(pieces, longest)
    if not window.skip("["):
        yield window.value()
    else:
        try:
            yield from _rest_of_list(window)
        except NotADocument:
            raise BrokenList from None
    if window.next_character():
        raise NotADocument


def _rest_of_list(window: "_Window") -> Iterator[Any]:
    if window.skip("]"):
        return
    yield window.value()
    while window.skip(","):
        yield window.value()
    if not window.skip("]"):
        raise NotADocument


class _Window:
    """The part of a text that has been fetched and not yet parsed."""

    def __init__(self, pieces: Iterator[str], longest: int) -> None:
        self._pieces = pieces
        self._longest = longest
        self._text = ""
        self._position = 0

    def next_character(self) -> str:
        """Pass over any spaces, and return what follows them; empty at the end."""
        while not (match := _NOT_SPACE.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._fetch():
                return ""
        self._position = match.start()
        return match[0]

    def skip(self, character: str) -> bool:
        """Pass over a character if it comes next, and return whether it did."""
        if self.next_character() != character:
            return False
        self._position += 1
        return True

    def value(self) -> Any:
        """Parse the next value, and fetch as much text as that needs."""
        self.next_character()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                cut = self._near_end(error.pos) or error.msg.startswith("Unterminated string")
                if cut and self._fetch():
                    continue
                raise NotADocument from None
            except (RecursionError, ValueError):  # too deep, or a number of too many digits
                raise NotADocument from None
            if not (self._near_end(end) and self._fetch()):
                self._position = end
                return value

    def _near_end(self, position: int) -> bool:
        return len(self._text) - position < _LONGEST_TOKEN

    def _fetch(self) -> bool:
        """Add more text, and return whether there was any.

        What is held doubles each time, so that a long value is parsed only a few times.
        """
        held = len(self._text) - self._position
        if held > self._longest:
            raise EntryTooLong
        fetched = []
        size = held
        for piece in self._pieces:
            fetched.append(piece)
            size += len(piece)
            if size > min(2 * held, self._longest):
                break
        if size == held:
            return False
        self._text = "".join([self._text[self._position :], *fetched])
        self._position = 0
        return True
