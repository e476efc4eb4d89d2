"""Finding the token that completes a stop string."""

from collections.abc import Callable, Sequence

from dflash2.errors import UserError

Spelling = Callable[[int], bytes]  # what a token adds to the answer's text


class StopStrings:
    """The stop strings of one answer. One may span tokens and steps, or end inside a token."""

    def __init__(self, strings: Sequence[str], spelling: Spelling | None) -> None:
        if strings and spelling is None:
            raise UserError("Stop strings need the tokens' text. Give `generate` a `spelling`.")
        self._strings = [text.encode(errors="surrogatepass") for text in strings]
        self._spelling = spelling
        self._tail = b""  # the end of the answer so far

    def end(self, tokens: Sequence[int]) -> int | None:
        """Take the answer's next tokens. If one completes a string, say how many to keep."""
        if not self._strings or self._spelling is None:
            return None
        longest = max(map(len, self._strings))
        for count, token in enumerate(tokens, 1):
            self._tail = self._tail[-longest:] + self._spelling(token)
            if any(string in self._tail for string in self._strings):
                return count
        return None


def cut_at_stop(text: str, strings: Sequence[str]) -> tuple[str, str | None]:
    """The text before the stop string that is complete first, and that string."""
    present = [string for string in strings if string in text]
    if not present:
        return text, None
    first = min(present, key=lambda string: text.index(string) + len(string))
    return text[: text.index(first)], first
