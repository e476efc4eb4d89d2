"""A logged response: OpenAI's chat and completion forms, and SGLang's and llama.cpp's own."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from tracing.counters.responses import body_of, logged_of
from tracing.format.trace import Count, Message
from tracing.request.budget import Budget
from tracing.request.messages import is_message, message_from
from tracing.request.request import LoggedAnswer

_IDS = TypeAdapter(list[Count])
# A trace's finish reason, by the engines' words for it.
_ENDINGS = {
    "length": "length",
    "limit": "length",
    "stop": "stop",
    "tool_calls": "stop",
    "eos": "stop",
    "word": "stop",
}


def logged_answer(response: Any, lost: list[str], budget: Budget) -> LoggedAnswer | None:
    """The answer in a response; None for an error, or for a form that holds no whole answer."""
    if isinstance(response, str):
        return LoggedAnswer(Message(role="assistant", content=response), from_response=True)
    if isinstance(response, list) and len(response) == 1 and is_message(response[0]):
        response = response[0]
    if not isinstance(response, dict):
        return None
    if is_message(response):
        return LoggedAnswer(message_from(response, lost, budget), from_response=True)
    body = body_of(response)
    choices = body.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else body
    if not isinstance(choice, dict):
        return None
    text = choice.get("text", choice.get("content"))
    if isinstance(choice.get("message"), dict):
        message = message_from(choice["message"] | {"role": "assistant"}, lost, budget)
    elif isinstance(text, str):
        message = Message(role="assistant", content=text)
    else:
        return None
    ending, matched = _ending(choice)
    return LoggedAnswer(
        message,
        from_response=True,
        finish_reason=_ENDINGS.get(str(ending)),
        stop_string=matched if isinstance(matched, str) and matched else None,
        token_ids=_ids(choice.get("token_ids")),
        prompt_ids=_ids(body.get("prompt_token_ids") or choice.get("prompt_token_ids")),
        record=logged_of(body),
    )


def _ending(choice: dict[str, Any]) -> tuple[Any, Any]:
    """Why an answer ended, and the stop string or token that matched."""
    meta = choice.get("meta_info")
    if isinstance(meta, dict) and isinstance(meta.get("finish_reason"), dict):
        finish = meta["finish_reason"]
        return finish.get("type"), finish.get("matched")
    reason = choice.get("finish_reason", choice.get("stop_type"))
    for key in ("stop_reason", "matched_stop", "stopping_word"):
        if choice.get(key):
            return reason, choice[key]
    return reason, None


def _ids(value: Any) -> list[int] | None:
    """The value, if it is a list of one or more token ids; else None."""
    try:
        return _IDS.validate_python(value) or None
    except ValidationError:
        return None
