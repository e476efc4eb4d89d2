"""Telling a server's answer from a response that only claims success."""

import json
from typing import Any

from tracing.engines.server import complaint_in
from tracing.features.servers.retries import NoAnswer
from tracing.request.budget import Budget
from tracing.request.request import LoggedAnswer, NoRequest
from tracing.request.responses import logged_answer

# A choice's `finish_reason`, or a response's `status`, when the server did not finish the answer.
_UNFINISHED = ("abort", "error", "failed", "cancelled", "queued", "in_progress")
_QUOTED_CHARACTERS = 100


def response_in(text: str) -> dict[str, Any]:
    """The response in a server's text. `NoAnswer` says what came instead, if it has no answer."""
    try:
        response = well_formed(json.loads(text))
    except (ValueError, RecursionError):
        response = None
    start = " ".join(text.split())[:_QUOTED_CHARACTERS]
    if not isinstance(response, dict):
        raise NoAnswer(f"the response is not a JSON object: “{start}”", is_json=False)
    if answer_in(response) is not None:
        return response
    if ending := _unfinished_ending(response):
        reason = f"the server ended the answer as “{ending}”"
    else:
        reason = f"the response holds no answer: “{start}”"
    raise NoAnswer(complaint_in(response) or reason, is_json=True)


def answer_in(response: dict[str, Any]) -> LoggedAnswer | None:
    """The answer in a response; None if it has none. An empty one counts if the model ended it."""
    if response.get("error") or _unfinished_ending(response):
        return None
    try:
        answer = logged_answer(response, [], Budget("The server's answer"))
    except NoRequest:
        return None
    if answer is None:
        return None
    message = answer.message
    is_written = message.content or message.tool_calls or message.reasoning_content
    return answer if is_written or answer.token_ids or answer.finish_reason else None


def well_formed(value: Any) -> Any:
    """A copy of a JSON value with U+FFFD for each lone surrogate, which readers of JSON refuse."""
    text = json.dumps(value, ensure_ascii=False)
    return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _unfinished_ending(response: dict[str, Any]) -> str | None:
    """The word with which a response says that its answer is not whole, if it has one."""
    endings = [response.get("status")]
    choices = response.get("choices")
    if isinstance(choices, list) and choices and isinstance(choices[0], dict):
        endings.append(choices[0].get("finish_reason"))
    return next((ending for ending in endings if ending in _UNFINISHED), None)
