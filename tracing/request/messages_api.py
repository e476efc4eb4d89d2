"""Anthropic's Messages API, put into the form of a chat completion as vLLM puts it."""

from typing import Any

from tracing.request.budget import Budget
from tracing.request.names import prompt_key_of
from tracing.request.request import NoRequest
from tracing.request.values import Fields, as_object, as_text, objects_in, type_of

_BILLING_HEADER = "x-anthropic-billing-header"  # Claude Code puts it before its system prompt
_HARMLESS = ("anthropic_version", "anthropic_beta", "betas", "cache_control", "inference_geo")
_TOOL_CHOICES = {"auto": "auto", "none": "none", "any": "required"}
_TEXT_BLOCKS = ("text", "thinking")
ENDINGS = {
    "end_turn": "stop",
    "tool_use": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}


def as_chat(body: Fields, lost: list[str], notices: list[str], budget: Budget) -> Fields:
    """The fields of the chat request that an engine makes of a Messages request."""
    fields = {key: value for key, value in body.items() if key not in _HARMLESS}
    key = prompt_key_of(fields)
    fields[key] = _messages(fields.pop("system", None), fields[key], lost, notices, budget)
    if "stop_sequences" in fields:
        fields["stop"] = fields.pop("stop_sequences")
    if isinstance(fields.get("tools"), list):
        fields["tools"] = _tools(fields["tools"], lost, budget)
    if choice := _TOOL_CHOICES.get(type_of(fields.get("tool_choice"))):
        fields["tool_choice"] = choice
    _convert_reasoning(fields, lost)
    # A saved chat also ends with the assistant, but has no limit on tokens.
    is_api_request = "max_tokens" in body and body.keys() & {"model", "anthropic_version"}
    if is_api_request and fields[key] and fields[key][-1]["role"] == "assistant":
        fields["continue_final_message"] = True
        notices.append(
            "The assistant's last message is continued, as the Messages API defines. "
            "vLLM starts a new message after it."
        )
    return fields


def is_response(value: Fields) -> bool:
    """Whether an object is a Messages response, or an assistant's message in its blocks."""
    if value.get("role") != "assistant" or not isinstance(value.get("content"), list):
        return False
    return "stop_reason" in value or are_blocks(value["content"])


def are_blocks(value: Any) -> bool:
    """Whether a value is the content of a Messages response."""
    blocks = objects_in(value)
    if any(type_of(block) == "tool_use" for block in blocks):
        return True
    has_text = [type_of(block) in _TEXT_BLOCKS and type_of(block) in block for block in blocks]
    return any(has_text)


def as_completion(response: Fields, lost: list[str], budget: Budget) -> Fields:
    """A Messages response in the form of a chat completion."""
    message = _turn("assistant", response["content"], lost, budget)[-1]
    texts = [part["text"] for part in message["content"]]  # the model wrote no break between them
    choice = {
        "message": message | {"content": "".join(texts)},
        "finish_reason": ENDINGS.get(as_text(response.get("stop_reason"))),
        "stop_reason": response.get("stop_sequence"),
    }
    return response | {"choices": [choice]}


def _messages(
    system: Any, turns: list[Fields], lost: list[str], notices: list[str], budget: Budget
) -> list[Fields]:
    """The chat's messages. System messages among the turns join the system prompt."""
    system_texts = _texts(system, lost, budget)
    messages = []
    for turn in turns:
        if turn["role"] == "system":
            system_texts += _texts(turn.get("content"), lost, budget)
        else:
            messages += _turn(turn["role"], turn.get("content"), lost, budget)
    if any(turn["role"] == "system" for turn in turns[1:]):
        notices.append(
            "System messages among the turns are moved into the system prompt. A recent vLLM "
            "leaves them in place if the chat template allows that."
        )
    instructions = [text for text in system_texts if not text.startswith(_BILLING_HEADER)]
    if len(instructions) < len(system_texts):
        notices.append("The billing header is left out of the system prompt, as vLLM leaves it.")
    if any(instructions):
        messages.insert(0, {"role": "system", "content": "".join(instructions)})
    return messages


def _turn(role: str, content: Any, lost: list[str], budget: Budget) -> list[Fields]:
    """The messages that one turn becomes: each of its tool results, and then the rest."""
    results = []
    parts = []
    thoughts = []
    calls = []
    for block in _blocks(content, budget):
        kind = type_of(block)
        if kind == "text":
            if text := as_text(block.get("text")):
                parts.append({"type": "text", "text": text})
        elif kind == "thinking":
            thoughts.append(as_text(block.get("thinking")))
        elif kind == "tool_use":
            function = {"name": block.get("name"), "arguments": block.get("input")}
            calls.append({"id": block.get("id"), "function": function})
        elif kind == "tool_result":
            text = "\n".join(_texts(block.get("content"), lost, budget))
            results.append(
                {"role": "tool", "tool_call_id": block.get("tool_use_id"), "content": text}
            )
        else:
            lost.append(f"a content part of type {kind or 'unknown'}")
    if results and role == "user" and not parts:
        return results
    message = {"role": role, "content": parts, "tool_calls": calls}
    if thoughts:
        message["reasoning"] = "".join(thoughts)
    return [*results, message]


def _blocks(content: Any, budget: Budget) -> list[Fields]:
    """A content as a list of blocks."""
    if content is None:
        return []
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if not isinstance(content, list) or not all(isinstance(block, dict) for block in content):
        raise NoRequest(
            "is an Anthropic Messages request whose content is neither a text nor blocks"
        )
    budget.spend_on_parts(len(content))
    return content


def _texts(content: Any, lost: list[str], budget: Budget) -> list[str]:
    """The texts of a system prompt or a tool's result. Any other block is named in `lost`."""
    texts = []
    for block in _blocks(content, budget):
        if type_of(block) == "text":
            texts.append(as_text(block.get("text")))
        else:
            lost.append(f"a content part of type {type_of(block) or 'unknown'}")
    return texts


def _tools(tools: list[Any], lost: list[str], budget: Budget) -> list[Any]:
    """The client's own tools. One that Anthropic defines has no schema, and is named in `lost`."""
    budget.spend_on_parts(len(tools))
    functions = []
    for tool in map(as_object, tools):
        schema = tool.get("input_schema")
        if isinstance(schema, dict):
            parameters = schema if "type" in schema else schema | {"type": "object"}
            functions.append({"function": tool | {"parameters": parameters}})
        else:
            lost.append(f"a tool of type {type_of(tool) or 'unknown'}, which has no input_schema")
    return functions


def _convert_reasoning(fields: Fields, lost: list[str]) -> None:
    """Replace `thinking` and `output_config` by the fields that a chat request has for them."""
    config = dict(as_object(fields.pop("output_config", None)))
    if effort := config.pop("effort", None):
        fields["reasoning_effort"] = effort
    lost += [f"output_config.{key[:40]}" for key, value in config.items() if value]
    kind = type_of(fields.get("thinking"))
    if kind not in ("enabled", "adaptive", "disabled"):
        return
    if fields.pop("thinking").get("budget_tokens"):
        lost.append("thinking.budget_tokens")
    arguments = fields.get("chat_template_kwargs", {})
    if isinstance(arguments, dict):
        fields["chat_template_kwargs"] = {"enable_thinking": kind != "disabled"} | arguments
