"""Print tracing/api/__init__.pyi, in which editors and type checkers see each option."""

import inspect
import subprocess
import sys
import textwrap
from typing import Any

import tracing.api

_OPENING = """# Made by `make docs`, from this folder's functions and the declared options.

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import plotly.graph_objects as go
import torch

from dflash2.hooks import Hooks
from tracing.api.arguments import Conversation, Method, Traces
from tracing.api.comparing import Runs
from tracing.engines.interface import Progress
from tracing.features.doctor import Check
from tracing.features.whatif.own_policy import OwnPolicy
from tracing.format.trace import Trace
"""


def stub() -> str:
    """The whole file.

    A function that takes options is written out. Every other name is imported from its module.
    """
    imports = []
    functions = []
    for name in tracing.api.__all__:
        value = getattr(tracing.api, name)
        if hasattr(value, "__signature__"):
            functions.append(_written_out(value))
        else:
            imports.append(f"from {value.__module__} import {name}\n")
    names = f"__all__ = {tracing.api.__all__}\n"
    text = "\n".join([_OPENING + "".join(imports), names, *functions])
    with_sorted_imports = _ruff(text, "check", "--fix-only")
    return _ruff(with_sorted_imports, "format")


def _ruff(text: str, *words: str) -> str:
    command = [sys.executable, "-m", "ruff", *words, "--quiet", "--stdin-filename", "stub.pyi"]
    return subprocess.check_output(command, input=text, encoding="utf-8")


def _written_out(function: Any) -> str:
    """A function's definition without `**options`, so that any other keyword is an error."""
    signature = inspect.signature(function)
    by_place = _of_kind(signature, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    by_name = _of_kind(signature, inspect.Parameter.KEYWORD_ONLY)
    starred = "*" + "".join(_of_kind(signature, inspect.Parameter.VAR_POSITIONAL))
    listed = ", ".join([*by_place, starred, *by_name])
    docstring = textwrap.indent(f'r"""{function.__doc__}\n"""', " " * 4)
    return f"def {function.__name__}({listed}) -> {signature.return_annotation}:\n{docstring}\n"


def _of_kind(signature: inspect.Signature, kind: int) -> list[str]:
    parameters = signature.parameters.values()
    return [_parameter(parameter) for parameter in parameters if parameter.kind == kind]


def _parameter(parameter: inspect.Parameter) -> str:
    annotated = f"{parameter.name}: {parameter.annotation}"
    if parameter.default is parameter.empty:
        return annotated
    if callable(parameter.default):
        return f"{annotated} = ..."
    return f"{annotated} = {parameter.default!r}"


if __name__ == "__main__":
    print(stub(), end="")
