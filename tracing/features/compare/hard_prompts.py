"""Writing the requests of some traces as a prompt file."""

import json
from collections.abc import Iterable
from typing import Any

from dflash2.errors import UserError
from tracing.format.trace import Trace


def prompt_file(traces: Iterable[Trace]) -> bytes:
    """JSON Lines, with each request's messages, tools, template arguments and tags."""
    return "".join(
        json.dumps(_entry(trace), ensure_ascii=False) + "\n" for trace in traces
    ).encode()


def _entry(trace: Trace) -> dict[str, Any]:
    prompt = trace.prompt
    if trace.redacted:
        raise UserError("A redacted trace has no prompt to save.")
    if not prompt.messages:  # the body of a request with no messages is read as raw text
        return prompt.tags | {"request": {"prompt": prompt.text}}
    messages = [
        one.model_dump(exclude={"parts"})
        | ({"content": [{"type": "text", "text": x} for x in one.parts]} if one.parts else {})
        for one in prompt.messages
    ]
    more = {"tools": prompt.tools, "chat_template_kwargs": prompt.template_args}
    return prompt.tags | {"request": {"messages": messages} | {k: x for k, x in more.items() if x}}
