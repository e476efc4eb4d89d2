"""Declaring an option once, as a dataclass field.

Its flag, its field in the page, its check, its place in a trace and its name in vLLM all follow.
"""

from dataclasses import MISSING, dataclass, field, fields, replace
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from dflash2.errors import UserError


@dataclass(frozen=True)
class Option:
    group: str
    help: str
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

    def check(self, value: Any) -> None:
        if value is None and self.default is None:
            return
        if self.choices:
            holds, rule = value in self.choices, " or ".join(self.choices)
        elif self.most is None:
            return
        elif self.above is not None:
            holds, rule = self.above < value <= self.most, f"above {self.above:,} and at most "
        else:
            holds, rule = self.least <= value <= self.most, f"from {self.least:,} to "
        if not holds:
            most = "" if self.most is None else f"{self.most:,}"
            raise UserError(f"{self.name.replace('_', '-')} must be {rule}{most}, not {value}.")


def option(default: Any, group: str, help: str, **more: Any) -> Any:
    """A field with this default. `more` are fields of `Option`."""
    declaration = {"option": Option(group, help, **more)}
    if default == {}:
        return field(default_factory=dict, metadata=declaration)
    return field(default=default, metadata=declaration)


def declared(*owners: Any) -> dict[str, Option]:
    """The options of some dataclasses, by name."""
    found = {}
    for one in (f for owner in owners for f in fields(owner) if "option" in f.metadata):
        kind: Any = one.type
        if isinstance(kind, UnionType):
            (kind,) = (part for part in get_args(kind) if part is not NoneType)
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        found[one.name] = replace(
            one.metadata["option"],
            name=one.name,
            kind=str if choices else get_origin(kind) or kind,
            choices=choices,
            default={} if one.default is MISSING else one.default,
        )
    return found
