"""Warnings that name the user's line, from whatever depth they are given."""

import inspect
import warnings
from types import FrameType

# Our packages, and those that stand between our functions, or that show a trace for a user.
_NOT_THE_CALLER = {
    "dflash2",
    "tracing",
    "contextlib",
    "functools",
    "torch",
    "transformers",
    "IPython",
}


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into this project, or that asked its generator for more."""
    frame = inspect.currentframe()
    level = 1
    while frame is not None and _package_of(frame) in _NOT_THE_CALLER:
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)  # noqa: TID251 (the one place that may)


def _package_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]
