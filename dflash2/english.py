"""Counts, lists and quotations, as they are written in a sentence."""

from collections.abc import Iterable


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun: "1 token", "1,200 tokens". `plural` is for an irregular noun."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def in_a_sentence(items: Iterable[object], last_word: str = "and") -> str:
    """The items in their order, as in "a, b and c"."""
    texts = [str(item) for item in items]
    if len(texts) < 2:
        return "".join(texts)
    return f"{', '.join(texts[:-1])} {last_word} {texts[-1]}"


def quoted(text: str, longest: int = 60) -> str:
    """A user's or a model's text in quotation marks, on one line, and cut if it is long."""
    if len(text) > longest:
        text = text[: longest - 1] + "…"
    return f"“{''.join(map(_visible, text))}”"


def value_in_words(value: object) -> str:
    """A setting's value as a reader would write it: a list has no brackets, and quotes texts."""
    if value is None or value in ([], (), {}):
        return "none"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        return ", ".join(f"{key}={value_in_words(inner)}" for key, inner in value.items())
    if isinstance(value, list | tuple):
        return in_a_sentence(
            quoted(item) if isinstance(item, str) else value_in_words(item) for item in value
        )
    return str(value)


def _visible(character: str) -> str:
    r"""The character itself, or its escape, such as `\n`, if it cannot be printed."""
    if character.isprintable():
        return character
    return character.encode("unicode_escape").decode()
