"""Chat messages in OpenAI's and ShareGPT's forms, read as vLLM reads them."""

import re
from typing import Any

from tracing.format.trace import Message
from tracing.request.budget import Budget
from tracing.request.request import NoRequest
from tracing.request.values import by_key, key_of, unpacked

_ROLES = {
    "human": "user",
    "observation": "tool",
    "gpt": "assistant",
    "chatgpt": "assistant",
    "bard": "assistant",
    "bing": "assistant",
    "model": "assistant",
}
_SPEAKERS = {"role", "from"}
_BODIES = {"content", "value", "tool_calls"}
_TEXT_KEYS = ("text", "thinking", "refusal")
_NOT_PASSED = ("function_call", "audio", "images")
# How a chat begins as text, in JSON or as Python prints it.
CHAT_AS_TEXT = re.compile(r"""\s*(\{\s*["']messages["']: ?)?\[\s*\{\s*["'](role|content)["']:""")


def is_message(value: Any) -> bool:
    """Whether a value is an object with a speaker and something said."""
    if not isinstance(value, dict):
        return False
    keys = (_SPEAKERS | _BODIES).intersection(map(key_of, value))
    return bool(keys & _SPEAKERS and keys & _BODIES)


def is_chat(value: Any) -> bool:
    """Whether a value is a list of messages. Some of them may have only a speaker."""
    if not isinstance(value, list) or not any(map(is_message, value)):
        return False
    return all(is_message(turn) or (isinstance(turn, dict) and "role" in turn) for turn in value)


def message_from(value: dict[str, Any], lost: list[str], budget: Budget) -> Message:
    """A message from its object. What no chat template here can be given is named in `lost`."""
    fields = by_key(value, budget)
    role = fields.get("role", fields.get("from"))
    content = fields.get("content", fields.get("value"))
    if not isinstance(role, str) or not isinstance(content, str | list | None):
        raise NoRequest("has a message without a role and a text content")
    role = _ROLES.get(key_of(role), key_of(role))
    calls = fields.get("tool_calls") or []
    if role == "function_call":  # ShareGPT's form of a tool call
        role = "assistant"
        calls = [{"function": unpacked(content, budget)}]
        content = None
    if not isinstance(calls, list):
        raise NoRequest("has tool calls that are not a list")
    part_count = len(content) if isinstance(content, list) else 0
    budget.spend_on_parts(1 + part_count + len(calls))
    parts = _text_parts(content, lost, budget) if isinstance(content, list) else [content or ""]
    lost += [f"a message's {key}" for key in _NOT_PASSED if fields.get(key)]
    texts = {key: text for key, text in fields.items() if isinstance(text, str)}
    return Message(
        role=role,
        content="\n".join(part for part in parts if part),
        parts=parts if len(parts) > 1 else None,
        name=texts.get("name"),
        reasoning_content=texts.get("reasoning", texts.get("reasoning_content")),
        tool_calls=[_tool_call(call, lost, budget) for call in calls] or None,
        tool_call_id=texts.get("tool_call_id"),
    )


def _text_parts(content: list[Any], lost: list[str], budget: Budget) -> list[str]:
    """The texts among a message's parts. Any other part, such as an image, is named in `lost`."""
    parts = []
    for part in content:
        fields = by_key(part, budget) if isinstance(part, dict) else {"text": part}
        text = next((fields[key] for key in _TEXT_KEYS if isinstance(fields.get(key), str)), None)
        if text is not None:
            parts.append(text)
        else:
            kind = fields.get("type") or next(iter(fields), "unknown")
            lost.append(f"a content part of type {str(kind)[:40]}")
    return parts


def _tool_call(call: Any, lost: list[str], budget: Budget) -> dict[str, Any]:
    """A tool call in OpenAI's form, with its arguments as an object."""
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise NoRequest("has a tool call without a function's name")
    written = function.get("arguments", function.get("args"))  # the second is LangChain's name
    arguments = unpacked(written, budget) or {}
    if not isinstance(arguments, dict):
        lost.append("a tool call's arguments that are not a JSON object")
        arguments = {}
    tool_call: dict[str, Any] = {}
    if call.get("id") is not None:
        tool_call["id"] = call["id"]
    tool_call["function"] = {"arguments": arguments, "name": function["name"]}
    tool_call["type"] = "function"
    return tool_call
