"""Spelling out a function's `**options` for `help`, `inspect.signature` and a notebook.

Editors and type checkers read `__init__.pyi` instead, which `make docs` writes from the result.
"""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from dflash2.options import Option, declared, documented
from tracing.request.options import OPTIONS, Presets

Function = TypeVar("Function", bound=Callable[..., Any])

_DECLARED = OPTIONS | declared(Presets)
_TYPE_OF_KIND = {dict: "Mapping[str, Any]", tuple: "str | Iterable[str]"}
# Python can give these more than a flag or a field can.
_TYPE_OF_OPTION = {
    "target": "str | Path",
    "drafter": "str | Path | Method",
    "device": "str | torch.device",
    "dtype": "str | torch.dtype",
    "drafter_dtype": "str | torch.dtype",
    "reasoning": "str | bool",
}


def takes(
    *names: str, without: Iterable[str] = (), defaults: bool = True
) -> Callable[[Function], Function]:
    """Put these options, or groups of options, into a function's signature and its docstring.

    `defaults=False` leaves their defaults out of the docstring, for a function that takes what it
    is not given from a trace.
    """
    options = [
        option
        for name in names
        for option in _DECLARED.values()
        if name in (option.name, option.group) and option.name not in without
    ]

    def spell_out(function: Any) -> Any:
        signature = inspect.signature(function)
        *written, others = signature.parameters.values()
        parameters = [*written, *map(_parameter, options), others]
        function.__signature__ = signature.replace(parameters=parameters)
        function.__doc__ = documented(function, options, defaults)
        return function

    return spell_out


def _parameter(option: Option) -> inspect.Parameter:
    """An option as a parameter. Its default is None, which means "not given"."""
    annotation = f"{_type_of(option)} | None"
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _type_of(option: Option) -> str:
    if option.name in _TYPE_OF_OPTION:
        return _TYPE_OF_OPTION[option.name]
    if option.choices:
        choices = ", ".join(f'"{choice}"' for choice in option.choices)
        return f"Literal[{choices}]"
    return _TYPE_OF_KIND.get(option.kind, option.kind.__name__)
