"""What the functions take as prompts, as traces and as a drafting method."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from dflash2.errors import UserError
from tracing.api.notices import warn_of_set
from tracing.format.trace import Message, Trace
from tracing.request.entries import request_from
from tracing.request.request import EMPTY_PROMPT, Request
from tracing.runs import library
from tracing.runs.tables.trace_set import TraceSet, open_set
from tracing.stats.pooling import set_warnings

Conversation = str | Iterable[Mapping[str, Any] | Message] | Mapping[str, Any]
"""A text, a list of chat messages, or the body of an OpenAI request."""
Traces = Trace | str | Path | Iterable[Trace | str | Path]
"""A trace, a file, a folder or a run's id, or several of them."""


class Starts(Protocol):
    """A proposer of your own. Of `dflash2.Proposer`, it needs only `start`."""

    def start(self, *arguments: Any, **keywords: Any) -> Any: ...


Method = Starts | Callable[..., Any]
"""A drafting method of your own: a proposer, or a function of `tokens` and `slots`."""


def request_of(prompt: Conversation) -> Request:
    """The request that asks for an answer to this prompt."""
    if isinstance(prompt, Mapping):
        return request_from({"request": dict(prompt)}, "The request")
    plain = prompt if isinstance(prompt, str) else [dict(message) for message in prompt]
    if not plain or (isinstance(plain, str) and not plain.strip()):
        raise UserError(EMPTY_PROMPT)
    request = request_from(plain, "The prompt")
    if request.logged:
        raise UserError("The conversation ends with the assistant. End it with a user message.")
    return request


def sources_of(traces: Traces) -> list[Trace | Path]:
    """A list of traces and paths, with each run's id turned into its path."""
    return library.resolved(traces if isinstance(traces, Trace | str | Path) else list(traces))


def open_traces(traces: Traces, notes: Callable[[TraceSet], list[str]] = set_warnings) -> TraceSet:
    """Open some traces, and warn of what `notes` finds in them."""
    opened = open_set(sources_of(traces))
    warn_of_set(notes(opened))
    return opened
