"""Chat messages in OpenAI's and ShareGPT's forms, read as vLLM reads them."""

from typing import Any

from pydantic_core import from_json

from tracing.format.trace import Message
from tracing.request.request import NoRequest, by_key, key_of

_ROLES = {"human": "user", "observation": "tool"} | dict.fromkeys(
    ("gpt", "chatgpt", "bard", "bing", "model"), "assistant"
)
_BODIES = {"content", "value", "tool_calls"}
_TEXT_KEYS = ("text", "thinking", "refusal")
_NOT_PASSED = ("function_call", "audio", "images")


def is_message(value: Any) -> bool:
    keys = set(map(key_of, value)) if isinstance(value, dict) else set()
    return bool(keys & {"role", "from"} and keys & _BODIES)


def message_from(value: dict[str, Any], lost: list[str]) -> Message:
    """What of it no chat template here can be given is added to `lost`."""
    fields = by_key(value)
    role, content = (
        fields.get("role", fields.get("from")),
        fields.get("content", fields.get("value")),
    )
    if not isinstance(role, str) or not isinstance(content, str | list | None):
        raise NoRequest("has a message without a role and a text content")
    role = _ROLES.get(key_of(role), key_of(role))
    calls = fields.get("tool_calls") or []
    if role == "function_call":  # ShareGPT's form of one
        role, calls, content = "assistant", [{"function": unpacked(content)}], None
    if not isinstance(calls, list):
        raise NoRequest("has tool calls that are not a list")
    parts = _text_parts(content, lost) if isinstance(content, list) else [content or ""]
    lost += [f"a message's {key}" for key in _NOT_PASSED if fields.get(key)]
    texts = {key: fields[key] for key in fields if isinstance(fields[key], str)}
    return Message(
        role=role,
        content="\n".join(filter(None, parts)),
        parts=parts if len(parts) > 1 else None,
        name=texts.get("name"),
        reasoning_content=texts.get("reasoning", texts.get("reasoning_content")),
        tool_calls=[_tool_call(call, lost) for call in calls] or None,
        tool_call_id=texts.get("tool_call_id"),
    )


def tools_from(value: Any) -> list[dict[str, Any]]:
    """With the keys that vLLM gives a template, in its order: templates print them as JSON."""
    tools = unpacked(value) or []
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise NoRequest("has tools that are not a list of objects")
    found = []
    for function in (tool.get("function", tool) for tool in tools):
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise NoRequest("has a tool that is not a named function")
        own = {key: function.get(key) for key in ("name", "description", "parameters")}
        own |= {"strict": function["strict"]} if function.get("strict") is not None else {}
        found.append({"type": "function", "function": own})
    return found


def unpacked(value: Any) -> Any:
    """A cell, or a log's field, may hold JSON as text."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    try:
        return from_json(value)
    except ValueError:
        return value


def _text_parts(content: list[Any], lost: list[str]) -> list[str]:
    parts = []
    for part in content:
        fields = by_key(part) if isinstance(part, dict) else {"text": part}
        text = next((fields[key] for key in _TEXT_KEYS if isinstance(fields.get(key), str)), None)
        if text is not None:
            parts.append(text)
        else:
            kind = fields.get("type") or next(iter(fields), "unknown")
            lost.append(f"a content part of type {str(kind)[:40]}")
    return parts


def _tool_call(call: Any, lost: list[str]) -> dict[str, Any]:
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise NoRequest("has a tool call without a function's name")
    arguments = unpacked(function.get("arguments")) or {}
    if not isinstance(arguments, dict):
        lost.append("a tool call's arguments that are not a JSON object")
        arguments = {}
    named = {"id": call["id"]} if call.get("id") is not None else {}
    return named | {
        "function": {"arguments": arguments, "name": function["name"]},
        "type": "function",
    }
