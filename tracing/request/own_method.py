"""A drafting method that the user wrote, as the value of the option `drafter`.

Only an `OwnMethod` is ever run, and only `with_own_method` makes one from a text. The command line
and the Python API call it on what their user typed. The texts of a trace or of the page stay plain
strings, so whatever they spell, they cannot cause a file to be run.
"""

import re
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import Any

_IN_A_FILE = re.compile(r"(?P<file>.+\.py):(?P<name>[^:/\\]*)", re.IGNORECASE)
_AN_OBJECT = re.compile(r"[^/\\]+\(\)")


class OwnMethod(str):
    """A method that its user has asked to run. As a text it is its name, which holds no folder.

    That name is `FILE.py:NAME` for a method in a file, and `NAME()` for a Python object.
    """

    file: Path | None = None
    value: Any = None  # the object, if there is no file

    @classmethod
    def in_file(cls, file: str, name: str) -> "OwnMethod":
        method = cls(f"{PureWindowsPath(file).name}:{name}")  # which splits at both slashes
        method.file = Path(file).expanduser().absolute()
        return method

    @classmethod
    def of_object(cls, value: Any) -> "OwnMethod":
        named = value.func if isinstance(value, partial) else value
        name = getattr(named, "__name__", type(named).__name__)
        method = cls(name.strip("<>") + "()")
        method.value = value
        return method

    def __deepcopy__(self, memo: object) -> "OwnMethod":
        return self  # options are copied freely, and the object may hold a model


def with_own_method(given: Mapping[str, Any]) -> dict[str, Any]:
    """A user's options, in which a `drafter` that is an object or `FILE.py:NAME` may be run.

    Never call this on what came from a trace or from the page.
    """
    drafter = given.get("drafter")
    if drafter is None or isinstance(drafter, OwnMethod):
        return dict(given)
    if not isinstance(drafter, str | PathLike):
        return {**given, "drafter": OwnMethod.of_object(drafter)}
    text = str(drafter).strip()
    if match := _IN_A_FILE.fullmatch(text):
        return {**given, "drafter": OwnMethod.in_file(match["file"], match["name"])}
    if text.endswith(".py") and not Path(text).expanduser().is_dir():
        return {**given, "drafter": OwnMethod.in_file(text, "")}  # loading it lists its names
    return dict(given)


def names_a_method(drafter: str) -> bool:
    """Whether a drafter's name is spelt as an own method's, whether or not it may be run."""
    return bool(_IN_A_FILE.fullmatch(drafter) or _AN_OBJECT.fullmatch(drafter))
