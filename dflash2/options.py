"""Declaring an option once, as a dataclass field.

Its flag, its field in the page, its check, its place in a trace and its name in vLLM all follow.
"""

import inspect
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from dflash2.advice import Advice, Use
from dflash2.english import in_a_sentence, quoted
from dflash2.errors import UserError

_DOCSTRING_WIDTH = 92


@dataclass(frozen=True)
class Option:
    """One option's help, limits and names, from which its flag and its field are made."""

    group: str
    help: str  # for both the flag and the field, so it names neither
    label: str | None = None  # in the page; None keeps it out of the page
    flag: str | None = None  # if it is not the name
    least: float | None = None
    above: float | None = None
    most: float | None = None
    step: float = 1  # of its field in the page
    unset: str = ""  # what the page shows while it has no value
    suggestions: tuple[str, ...] = ()
    vllm: str | None = None  # its name in vLLM's `SamplingParams`
    # These come from the field.
    name: str = ""
    kind: Any = None  # bool, int, float, str, dict, or tuple for several texts
    choices: tuple[str, ...] = ()
    default: Any = None

    def check(self, value: Any, typed: str | None = None) -> None:
        """Refuse a value that is not among the choices, or lies outside the range.

        The refusal quotes `typed`, if that is the text from which the value was read.
        """
        if value is None and self.default is None:
            return
        if self.choices:
            holds = value in self.choices
            rule = in_a_sentence(self.choices, "or")
        elif self.most is None:
            return
        elif isinstance(value, str):
            problem = f" must be a number, not the text {quoted(value)}."
            raise UserError(Advice(Use(self.name), problem))
        elif self.above is not None:
            holds = self.above < value <= self.most
            rule = f"above {self.above:,} and at most {self.most:,}"
        else:
            holds = self.least <= value <= self.most
            rule = f"from {self.least:,} to {self.most:,}"
        if not holds:
            raise must_be(self.name, rule, str(value) if typed is None else typed)

    def number_in(self, text: str) -> Any:
        """The int or the float that was typed for this option."""
        try:
            return self.kind(text)
        except ValueError:
            rule = "a whole number" if self.kind is int else "a number, such as 0.7"
            raise must_be(self.name, rule, text) from None


def must_be(name: str, rule: str, typed: str) -> UserError:
    """The refusal of what was typed for an option. `rule` is worded to follow "must be"."""
    if not typed.strip():
        return UserError(Advice(Use(name), f" is empty. It must be {rule}."))
    return UserError(Advice(Use(name), f" must be {rule}, not {quoted(typed.strip())}."))


def option(default: Any, group: str, help: str, **details: Any) -> Any:
    """A dataclass field that declares an option. `details` are further fields of `Option`."""
    declaration = {"option": Option(group, help, **details)}
    if default == {}:
        return field(default_factory=dict, metadata=declaration)
    return field(default=default, metadata=declaration)


def declared(*owners: Any) -> dict[str, Option]:
    """The options of some dataclasses, by name."""
    options = {}
    for owner in owners:
        for declaration in fields(owner):
            if "option" in declaration.metadata:
                options[declaration.name] = _completed(declaration)
    return options


def _completed(declaration: Field[Any]) -> Option:
    """A field's option, with the name, kind, choices and default that the field gives it."""
    annotation: Any = declaration.type
    if isinstance(annotation, UnionType):  # such as `int | None`
        (annotation,) = (part for part in get_args(annotation) if part is not NoneType)
    kind: Any
    if get_origin(annotation) is Literal:
        kind = str
        choices = get_args(annotation)
    elif get_origin(annotation) is Sequence:
        kind = tuple
        choices = ()
    else:
        kind = get_origin(annotation) or annotation
        choices = ()
    return replace(
        declaration.metadata["option"],
        name=declaration.name,
        kind=kind,
        choices=choices,
        default={} if declaration.default is MISSING else declaration.default,
    )


def documented(owner: object, options: Iterable[Option], defaults: bool = True) -> str:
    """The docstring of a function or a class, followed by the help of the options that it takes."""
    entries = "\n".join(_entry(option, defaults) for option in options)
    return f"{inspect.getdoc(owner)}\n\nKeyword Args:\n{entries}"


def _entry(option: Option, with_default: bool) -> str:
    """An option's lines in a docstring."""
    text = f"{option.name}: {option.help}"
    if option.kind is dict:
        text += " Give one or more, as a dict."
    elif option.kind is tuple:
        text += " Give one, or several."
    elif with_default and option.default is not None:
        text += f" Default: {option.default!r}."
    return textwrap.fill(
        text,
        _DOCSTRING_WIDTH,
        initial_indent=" " * 4,
        subsequent_indent=" " * 8,
        break_on_hyphens=False,
    )
