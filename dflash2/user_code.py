"""Calling code that a user wrote, so that whatever goes wrong points at their line."""

import inspect
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from dflash2.errors import UserError, first_line

OUR_PACKAGES = ("dflash2", "tracing")
_OUR_FOLDERS = [Path(__file__).parents[1] / package for package in OUR_PACKAGES]
_LIBRARY_FOLDERS = (
    *_OUR_FOLDERS,
    *(Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")),
)


class UserCodeError(UserError):
    """A user's method or hook raised an error, or gave something that cannot be used."""


@contextmanager
def running(subject: str, function: object = None) -> Iterator[None]:
    """Turn any error in the block into a `UserCodeError` that begins with `subject`.

    If none of the user's lines was running, as in a call with the wrong arguments, it points at
    the definition of `function`.
    """
    try:
        yield
    except UserCodeError:
        raise
    except (Exception, SystemExit) as error:
        place = _where_raised(error, code_of(function)) or where_defined(function)
        raise UserCodeError(f"{subject} failed{place}: " + _described(error)) from error


def call(function: Callable[..., Any], *arguments: object) -> tuple[Any, str]:
    """Call a function. Returns its result, and where it returned, as in " at line 3 of a.py"."""
    code = code_of(function)
    frames: list[FrameType] = []

    def keep_frame(frame: FrameType, event: str, argument: object) -> None:
        if frame.f_code is code:
            frames.append(frame)
            sys.setprofile(None)  # at once, so that the function runs at full speed

    if code is None or sys.getprofile() is not None:  # a profiler that is running is left alone
        return function(*arguments), where_defined(function)
    sys.setprofile(keep_frame)
    try:
        result = function(*arguments)
    finally:
        sys.setprofile(None)
    if not frames:
        return result, where_defined(function)
    return result, _place(code.co_filename, frames.pop().f_lineno)


def code_of(function: Any) -> CodeType | None:
    """The code that runs when a function, a class or a callable object is called, if it has any."""
    while isinstance(function, partial):
        function = function.func
    if inspect.isclass(function):
        function = function.__init__
    elif callable(function) and not inspect.isroutine(inspect.unwrap(function)):
        function = getattr(function, "forward", type(function).__call__)  # a PyTorch module's
    return getattr(inspect.unwrap(function), "__code__", None)


def where_defined(function: object) -> str:
    """Where the user defined a function, as in " at line 3 of a.py". Empty if it is unknown."""
    code = code_of(function)
    if code is None or _is_our_file(code.co_filename):
        return ""
    return _place(code.co_filename, code.co_firstlineno)


def is_library_file(filename: str) -> bool:
    """Whether a file belongs to Python, to an installed package or to this project."""
    if filename.startswith("<frozen "):
        return True
    return any(Path(filename).is_relative_to(folder) for folder in _LIBRARY_FOLDERS)


def _is_our_file(filename: str) -> bool:
    return any(Path(filename).is_relative_to(folder) for folder in _OUR_FOLDERS)


def _where_raised(error: BaseException, called: CodeType | None) -> str:
    """The last of the user's own lines that ran before an error. Empty if there is none.

    The file of the code that was `called` counts as the user's, even in an installed package.
    """
    called_file = called.co_filename if called and not _is_our_file(called.co_filename) else None
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return _place(error.filename, error.lineno)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == called_file or not is_library_file(frame.filename):
            return _place(frame.filename, frame.lineno)
    return ""


def _place(filename: str, line: int | None) -> str:
    file = Path(filename)
    if filename.startswith("<ipython-input") or file.parent.name.startswith("ipykernel_"):
        return f" at line {line} of its notebook cell"
    return f" at line {line} of {file.name}"  # a failed run's trace keeps this, so no folder


def _described(error: BaseException) -> str:
    if isinstance(error, UserError):
        return error.message
    kind = type(error).__name__
    if isinstance(error, SyntaxError):
        return f"{kind}: {error.msg}."
    return f"{kind}: {first_line(error)}." if str(error).strip() else f"{kind}."
