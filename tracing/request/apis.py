"""Telling which API a request was written for, by its whole shape."""

from typing import Any

from tracing.request import messages_api, responses_api
from tracing.request.names import CONVERSATION_KEYS, prompt_key_of
from tracing.request.request import CHAT, COMPLETIONS, MESSAGES, RESPONSES, NoRequest
from tracing.request.values import Fields, as_object, as_text, objects_in, type_of

_ROUTE_ENDINGS = {
    "/chat/completions": CHAT,
    "/completions": COMPLETIONS,
    "/messages": MESSAGES,
    "/responses": RESPONSES,
}
_ANTHROPIC_ROLES = ("user", "assistant", "system")
_ANTHROPIC_BLOCKS = {"tool_use", "tool_result", "redacted_thinking"}
_ANTHROPIC_FIELDS = {"system", "stop_sequences", "output_config", "anthropic_version"}
_CHAT_FIELDS = {
    *("stop", "seed", "n", "response_format", "max_completion_tokens", "stream_options"),
    *("frequency_penalty", "presence_penalty", "reasoning_effort", "logprobs"),
}
_RESPONSES_FIELDS = {"instructions", "max_output_tokens", "previous_response_id"}
_RESPONSES_TYPES = {
    *("message", "reasoning", "function_call", "function_call_output", "item_reference"),
    *("input_text", "output_text", "input_image", "input_file"),
}
# With `model` and `input`, these make a whole request. Any other field makes it a data set's row.
_PLAIN_RESPONSES_FIELDS = {
    *("model", "input", "temperature", "top_p", "top_k", "seed", "stream", "store", "tools"),
    *("tool_choice", "parallel_tool_calls", "reasoning", "text", "include", "metadata", "user"),
    *("prompt", "conversation", "truncation", "service_tier", "prompt_cache_key"),
}


def route_in(address: Any) -> str | None:
    """The route of one of the four APIs, if a logged path or URL ends in it."""
    path = as_text(address).partition("?")[0].rstrip("/")
    return next((route for end, route in _ROUTE_ENDINGS.items() if path.endswith(end)), None)


def agent_api_of(fields: Fields, route: str | None, sent: bool, response: Any) -> str | None:
    """`MESSAGES` or `RESPONSES` if a request is of that API; None for a chat or a plain prompt.

    `route` is where a log says that it went, and `sent` is whether it went to a server at all.
    """
    if _is_responses(fields, route, sent, as_object(response)):
        return RESPONSES
    turns = fields.get(prompt_key_of(fields))
    if not isinstance(turns, list) or not turns or len(objects_in(turns)) < len(turns):
        return None
    tools = objects_in(fields.get("tools"))
    blocks = [block for turn in turns for block in objects_in(turn.get("content"))]
    is_anthropic = _has_anthropic_tools(blocks, tools)
    if _has_chat_structure(turns, blocks, tools) or route == CHAT:
        if is_anthropic:
            raise NoRequest("mixes the tools of Anthropic Messages into an OpenAI chat request")
        return None
    if is_anthropic or route == MESSAGES or _has_anthropic_content(fields, blocks):
        return MESSAGES
    # A chat of plain texts is valid in both APIs, so its other fields and its answer decide.
    if not {"messages", "max_tokens"} <= fields.keys() or fields.keys() & _CHAT_FIELDS:
        return None
    chooses_tools = type_of(fields.get("tool_choice")) in ("auto", "any", "tool", "none")
    has_anthropic_answer = messages_api.is_response(as_object(response))
    has_a_budget = "budget_tokens" in as_object(fields.get("thinking"))
    if fields.keys() & _ANTHROPIC_FIELDS or chooses_tools or has_a_budget or has_anthropic_answer:
        return MESSAGES
    return None


def _is_responses(fields: Fields, route: str | None, sent: bool, response: Fields) -> bool:
    if route == RESPONSES and "messages" not in fields:
        return True
    # Three names of prompts are also this API's own fields, where they hold no prompt.
    others = {
        key: value
        for key, value in fields.items()
        if key not in ("prompt", "text", "conversation") or not isinstance(value, dict)
    }
    if isinstance(others.get("conversation"), str) and "model" in fields:
        del others["conversation"]
    if prompt_key_of(others) != "input" or others.keys() & set(CONVERSATION_KEYS):
        return False
    items = objects_in(fields["input"])
    if not items and not isinstance(fields["input"], str):
        return False
    parts = [part for item in items for part in objects_in(item.get("content"))]
    if any(type_of(item) in _RESPONSES_TYPES for item in items + parts):
        return True
    if any(item.get("tool_calls") or item.get("role") == "tool" for item in items):
        return False
    if fields.keys() & _RESPONSES_FIELDS or responses_api.is_response(response):
        return True
    return "model" in fields and (sent or fields.keys() <= _PLAIN_RESPONSES_FIELDS)


def _has_anthropic_tools(blocks: list[Fields], tools: list[Fields]) -> bool:
    if any(type_of(block) in _ANTHROPIC_BLOCKS for block in blocks):
        return True
    return any(tool.get("name") and tool.get("input_schema") is not None for tool in tools)


def _has_anthropic_content(fields: Fields, blocks: list[Fields]) -> bool:
    """Whether the system prompt, the thinking or an image is written in Anthropic's blocks."""
    if objects_in(fields.get("system")):
        return True
    for block in blocks:
        if type_of(block) == "thinking" and isinstance(block.get("thinking"), str):
            return True
        if type_of(block) in ("image", "document") and block.get("source"):
            return True
    return False


def _has_chat_structure(turns: list[Fields], blocks: list[Fields], tools: list[Fields]) -> bool:
    """Whether the turns or the tools have something that only a chat request can have."""
    for turn in turns:
        if turn.get("role") not in _ANTHROPIC_ROLES:
            return True
        if any(turn.get(key) for key in ("tool_calls", "name", "reasoning", "reasoning_content")):
            return True
    has_chat_tools = any(tool.get("function") or tool.get("parameters") for tool in tools)
    return has_chat_tools or any(type_of(block) == "image_url" for block in blocks)
