"""Finding the token that completes a stop string."""

from collections.abc import Callable, Sequence

from dflash2.errors import UserError

Spelling = Callable[[int], bytes]  # what a token adds to the answer's text


class StopStrings:
    """Follows one answer. A string may span tokens and steps, and may end inside a token."""

    def __init__(self, strings: Sequence[str], spelling: Spelling | None) -> None:
        if strings and spelling is None:
            raise UserError("Stop strings need the tokens' text. Give `generate` a `spelling`.")
        self._strings = [text.encode(errors="surrogatepass") for text in strings]
        self._spelling, self._tail = spelling, b""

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
    found = [string for string in strings if string in text]
    first = min(found, key=lambda string: text.index(string) + len(string), default=None)
    return (text, None) if first is None else (text[: text.index(first)], first)
