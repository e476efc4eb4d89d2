"""Chat messages in OpenAI's and ShareGPT's forms, read as vLLM reads them."""

from typing import Any

from pydantic_core import from_json

from tracing.format.trace import Message
from tracing.request.budget import MESSAGE_BYTES, Budget
from tracing.request.request import NoRequest, by_key, key_of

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


def is_message(value: Any) -> bool:
    """Whether a value is an object with a speaker and something said."""
    if not isinstance(value, dict):
        return False
    keys = (_SPEAKERS | _BODIES).intersection(map(key_of, value))
    return bool(keys & _SPEAKERS and keys & _BODIES)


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
    budget.spend(
        (1 + part_count + len(calls)) * MESSAGE_BYTES, "the number of its messages and their parts"
    )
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


def tools_from(value: Any, budget: Budget) -> list[dict[str, Any]]:
    """A request's tools, with the keys that vLLM gives a chat template and in its order.

    The order matters because templates print the tools as JSON.
    """
    written = unpacked(value, budget) or []
    if not isinstance(written, list) or not all(isinstance(tool, dict) for tool in written):
        raise NoRequest("has tools that are not a list of objects")
    budget.spend(len(written) * MESSAGE_BYTES, "the number of its tools")
    tools = []
    for tool in written:
        function = tool.get("function", tool)
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise NoRequest("has a tool that is not a named function")
        definition = {key: function.get(key) for key in ("name", "description", "parameters")}
        if function.get("strict") is not None:
            definition["strict"] = function["strict"]
        tools.append({"type": "function", "function": definition})
    return tools


def unpacked(value: Any, budget: Budget) -> Any:
    """The list or object that a cell or a log's field holds as JSON text, or else the value."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    budget.spend_on_json(value.encode(), "the number of JSON values that its texts hold")
    try:
        return from_json(value)
    except ValueError:
        return value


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
    arguments = unpacked(function.get("arguments"), budget) or {}
    if not isinstance(arguments, dict):
        lost.append("a tool call's arguments that are not a JSON object")
        arguments = {}
    tool_call: dict[str, Any] = {}
    if call.get("id") is not None:
        tool_call["id"] = call["id"]
    tool_call["function"] = {"arguments": arguments, "name": function["name"]}
    tool_call["type"] = "function"
    return tool_call
