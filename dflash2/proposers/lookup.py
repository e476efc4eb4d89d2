"""Finding what followed the last few tokens before. It needs no torch."""

from collections.abc import Iterable, Iterator


class Lookup:
    """An index of a growing text's n-grams, of `fewest` to `most` tokens.

    The longest match wins, and of those the latest, or else the `earliest`.
    """

    def __init__(self, fewest: int, most: int, earliest: bool = False) -> None:
        self._sizes = range(most, fewest - 1, -1)
        self._earliest = earliest
        self._text: list[int] = []
        # For each n-gram, the position after the occurrence that wins.
        self._follows: dict[tuple[int, ...], int] = {}

    def __len__(self) -> int:
        return len(self._text)

    def extend(self, tokens: Iterable[int]) -> None:
        """Add tokens to the text."""
        for token in tokens:
            for ngram in self._ngrams(token):
                if not (self._earliest and ngram in self._follows):
                    self._follows[ngram] = len(self._text) + 1
            self._text.append(token)

    def after(self, anchor: int, slots: int) -> list[int]:
        """Return at most `slots` drafts, if the anchor came next. With no match there are none."""
        for ngram in self._ngrams(anchor):
            if ngram in self._follows:
                start = self._follows[ngram]
                return [*self._text[start : start + slots], anchor][:slots]
        return []

    def _ngrams(self, last: int) -> Iterator[tuple[int, ...]]:
        """The n-grams that would end the text if `last` came next, longest first."""
        end = len(self._text) + 1
        return ((*self._text[end - size :], last) for size in self._sizes if size <= end)
