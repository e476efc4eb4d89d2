"""How Python's users hear of what was assumed or left out: as warnings."""

from collections.abc import Iterable

from dflash2.warning import warn
from tracing.engines.interface import Progress
from tracing.engines.listener import Listener


class SetWarning(UserWarning):
    """A result leaves out a file or a prompt, or pools unlike runs."""


class RequestWarning(UserWarning):
    """Part of a request or of its file was not honoured, was assumed, or was skipped."""


def warn_of_set(messages: Iterable[str]) -> None:
    """Give a `SetWarning` for each message."""
    for message in messages:
        warn(message, SetWarning)


def warn_of_request(notice: str) -> None:
    """Give a `RequestWarning`."""
    warn(notice, RequestWarning)


def listener_with(progress: Progress) -> Listener:
    """A listener that turns a job's notices into warnings."""
    return Listener(
        progress=progress, tell=warn_of_request, warn=lambda message: warn_of_set([message])
    )
