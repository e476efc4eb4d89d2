"""Finding what followed the last few tokens before. It needs no torch."""

from collections.abc import Iterable, Iterator


class Lookup:
    """The longest match of `fewest` to `most` tokens wins, and of those the latest."""

    def __init__(self, fewest: int, most: int) -> None:
        self._sizes = range(most, fewest - 1, -1)
        self._text: list[int] = []
        self._follows: dict[tuple[int, ...], int] = {}  # the position after each n-gram's latest

    def __len__(self) -> int:
        return len(self._text)

    def extend(self, tokens: Iterable[int]) -> None:
        for token in tokens:
            self._follows.update(dict.fromkeys(self._ngrams(token), len(self._text) + 1))
            self._text.append(token)

    def after(self, anchor: int, slots: int) -> list[int]:
        """At most `slots` drafts, if the anchor came next. With no match there are none."""
        start = next((self._follows[x] for x in self._ngrams(anchor) if x in self._follows), None)
        return [] if start is None else [*self._text[start : start + slots], anchor][:slots]

    def _ngrams(self, last: int) -> Iterator[tuple[int, ...]]:
        end = len(self._text) + 1
        return ((*self._text[end - size :], last) for size in self._sizes if size <= end)
