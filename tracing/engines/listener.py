"""How a job reports to whoever started it, while it runs."""

from collections.abc import Callable
from dataclasses import dataclass

from tracing.engines.interface import Progress, silent
from tracing.format.trace import Trace

Watch = Callable[[Trace], bool | None]  # sees the trace after each step; True stops the run


def _ignore(message: object) -> None:
    """The callback of a caller that wants no messages."""


@dataclass(frozen=True, kw_only=True)
class Listener:
    """The callbacks of a job that may run for long, and so cannot keep its news for the end."""

    progress: Progress = silent
    tell: Callable[[str], object] = _ignore  # what was assumed, ignored or not honoured
    warn: Callable[[str], object] = _ignore  # what is left out of the result
    watch: Watch | None = None
    on_failure: Callable[[Exception], object] = _ignore  # the error that ended a failed run


NOBODY = Listener()
