"""Advice that names an option, so that each way into the program can use its own name for it.

`Advice("Add ", Use("engine", "vllm"), ".")` reads "Add `engine='vllm'`." in Python, and "Add
--engine vllm." on the command line. Only the mentions change: the text around them, which may be
a user's or a model's, is never searched or rewritten.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any


class Mention:
    """Something that advice tells its reader to use. `str` gives its name in Python."""


Naming = Callable[[Mention], str]


@dataclass(frozen=True)
class Use(Mention):
    """An option, with the value to give it if the advice has one in mind."""

    option: str
    value: Any = None

    def __str__(self) -> str:
        if self.value is None:
            return f"`{self.option}`"
        return f"`{self.option}={self.value!r}`"


class Drop(Mention):
    """The instruction to leave some options at their defaults. It begins a sentence."""

    def __init__(self, *options: str) -> None:
        self.options = options

    def __str__(self) -> str:
        return "Drop " + " and ".join(f"`{option}`" for option in self.options)


class Advice(str):
    """A text in Python's wording, which remembers the mentions in it.

    `+` and `join_advice` keep them. An f-string or `str.join` makes plain text, which stays in
    Python's wording.
    """

    parts: tuple[str | Mention, ...]

    def __new__(cls, *parts: str | Mention) -> "Advice":
        advice = super().__new__(cls, "".join(map(str, parts)))
        advice.parts = parts
        return advice

    def __add__(self, other: str) -> "Advice":
        return Advice(self, other)

    def __radd__(self, other: str) -> "Advice":
        return Advice(other, self)


def join_advice(separator: str, items: Iterable[str | Mention]) -> Advice:
    """The items with the separator between them. Unlike `str.join`, this keeps their mentions."""
    parts: list[str | Mention] = []
    for item in items:
        if parts:
            parts.append(separator)
        parts.append(item)
    return Advice(*parts)


def with_values(options: Mapping[str, Any]) -> Advice:
    """A mention of each of these options with its value, joined by "and"."""
    return join_advice(" and ", (Use(name, value) for name, value in options.items()))


def worded(value: Any, name_of: Naming) -> Any:
    """A copy of a text or a report in which `name_of` names every mention.

    Tuples become lists and dataclasses become dicts, as they would in JSON.
    """
    if isinstance(value, Mention):
        return name_of(value)
    if isinstance(value, Advice):
        return "".join(worded(part, name_of) for part in value.parts)
    if isinstance(value, dict):
        return {key: worded(part, name_of) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [worded(part, name_of) for part in value]
    if is_dataclass(value):
        return {field.name: worded(getattr(value, field.name), name_of) for field in fields(value)}
    return value
