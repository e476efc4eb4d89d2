"""Writing the requests of some traces as a prompt file."""

import json
from collections.abc import Iterable
from typing import Any

from dflash2.errors import UserError
from tracing.format.trace import Message, Trace


def prompt_file(traces: Iterable[Trace]) -> bytes:
    """The traces' requests as JSON Lines, with messages, tools, template arguments and tags."""
    lines = (json.dumps(_entry(trace), ensure_ascii=False) + "\n" for trace in traces)
    return "".join(lines).encode()


def _entry(trace: Trace) -> dict[str, Any]:
    prompt = trace.prompt
    if trace.redacted:
        raise UserError("A redacted trace has no prompt to save.")
    if not prompt.messages:  # the body of a request with no messages is read as raw text
        return prompt.tags | {"request": {"prompt": prompt.text}}
    request: dict[str, Any] = {"messages": [_as_saved(message) for message in prompt.messages]}
    if prompt.tools:
        request["tools"] = prompt.tools
    if prompt.template_args:
        request["chat_template_kwargs"] = prompt.template_args
    return prompt.tags | {"request": request}


def _as_saved(message: Message) -> dict[str, Any]:
    fields = message.model_dump(exclude={"parts"})
    if message.parts:
        fields["content"] = [{"type": "text", "text": text} for text in message.parts]
    return fields
