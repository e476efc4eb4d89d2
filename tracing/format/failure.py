"""The error of a run that broke off after its first token."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line imports this file before it prints its help
    from tracing.format.trace import Trace


class RunFailed(RuntimeError):
    """A run ended in an error. `trace` holds its steps so far."""

    def __init__(self, trace: "Trace") -> None:
        super().__init__(trace.run.error)
        self.trace = trace

    @property
    def message(self) -> str:
        """What to tell a user for whom the trace has been saved."""
        return "The run failed, and its steps so far are saved. " + (self.trace.run.error or "")


def raise_if_failed(trace: "Trace", cause: BaseException | None = None) -> None:
    """Raise `RunFailed` if the trace's run ended in an error. Its traceback shows `cause` too."""
    if trace.status == "failed":
        raise RunFailed(trace) from cause
