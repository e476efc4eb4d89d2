"""OpenAI's Responses API, put into the form of a chat completion as vLLM puts it."""

from typing import Any

from tracing.format.trace import Message
from tracing.request.budget import Budget
from tracing.request.request import NoRequest
from tracing.request.values import Fields, as_object, as_text, objects_in, type_of

_HARMLESS = ("include", "background", "truncation", "max_tool_calls", "client_metadata")
_KEPT_ON_THE_SERVER = ("previous_response_id", "conversation", "prompt")
_UNFINISHED = ("in_progress", "incomplete")
_OUTPUT_ITEMS = ("message", "reasoning", "function_call", "custom_tool_call")
_HIDDEN_REASONING = "reasoning that the log has only encrypted or in summary"


def as_chat(body: Fields, lost: list[str], budget: Budget) -> Fields:
    """The fields of the chat request that an engine makes of a Responses request."""
    for key in _KEPT_ON_THE_SERVER:
        if body.get(key):
            raise NoRequest(
                f"is an OpenAI Responses request whose {key} stands for text that only "
                "its server has"
            )
    fields = {key: value for key, value in body.items() if key not in _HARMLESS}
    items = fields.pop("input", [])
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise NoRequest(
            "is an OpenAI Responses request whose input is neither a text nor a list of items"
        )
    messages = _messages(items, lost, budget)
    if instructions := fields.pop("instructions", None):
        messages.insert(0, {"role": "system", "content": instructions})
    fields["messages"] = messages
    if items and items[-1].get("role") == "assistant" and items[-1].get("status") in _UNFINISHED:
        fields["continue_final_message"] = True
    if isinstance(fields.get("tools"), list):
        fields["tools"] = _tools(fields["tools"], lost, budget)
    _convert_settings(fields, lost)
    return fields


def put_names_first(messages: tuple[Message, ...]) -> None:
    """Put each call's name before its arguments, as vLLM does for this API alone.

    The order matters to a template that prints a call as JSON.
    """
    for message in messages:
        for call in message.tool_calls or ():
            call["function"] = {key: call["function"][key] for key in ("name", "arguments")}


def is_response(value: Fields) -> bool:
    """Whether an object is a response of this API."""
    output = value.get("output")
    return isinstance(output, list) and (value.get("object") == "response" or are_items(output))


def are_items(value: Any) -> bool:
    """Whether a value is the output of a response."""
    for item in objects_in(value):
        has_its_body = item.keys() & {"content", "summary", "call_id", "arguments"}
        if type_of(item) in _OUTPUT_ITEMS and has_its_body and "stop_reason" not in item:
            return True
    return False


def as_completion(response: Fields, lost: list[str], budget: Budget) -> Fields:
    """A response of this API in the form of a chat completion."""
    items = objects_in(response["output"])
    if any(type_of(item) == "reasoning" and not _text(item.get("content")) for item in items):
        lost.append(_HIDDEN_REASONING)
    written = [item | {"summary": None, "encrypted_content": None} for item in items]
    messages = _messages(written, lost, budget)
    answer = {
        "content": "".join(as_text(message.get("content")) for message in messages),
        "reasoning": "".join(as_text(message.get("reasoning")) for message in messages) or None,
        "tool_calls": [call for message in messages for call in message.get("tool_calls", ())],
    }
    return response | {"choices": [{"message": answer, "finish_reason": _ending(response)}]}


def _ending(response: Fields) -> str | None:
    if response.get("status") == "completed":
        return "stop"
    reason = as_object(response.get("incomplete_details")).get("reason")
    if response.get("status") == "incomplete" and reason in (None, "max_output_tokens"):
        return "length"
    return None


def _messages(items: list[Fields], lost: list[str], budget: Budget) -> list[Fields]:
    """The chat's messages. An assistant's reasoning, text and calls are items of one message."""
    budget.spend_on_parts(len(items))
    messages: list[Fields] = []
    for item in items:
        kind = type_of(item) or "message"
        if kind == "message" and item.get("role") == "assistant":
            _open_answer(messages, "content")["content"] = _text(item.get("content"))
        elif kind == "message":
            messages.append({"role": item.get("role"), "content": item.get("content") or ""})
        elif kind == "reasoning":
            reasoning = _text(item.get("content")) or _text(item.get("summary"))
            if item.get("encrypted_content") and not _text(item.get("content")):
                lost.append(_HIDDEN_REASONING)
            _open_answer(messages, "reasoning")["reasoning"] = reasoning
        elif kind == "function_call":
            name = _full_name(item.get("namespace"), item.get("name"))
            function = {"name": name, "arguments": item.get("arguments")}
            calls = _open_answer(messages).setdefault("tool_calls", [])
            calls.append({"id": item.get("call_id"), "function": function})
        elif kind == "function_call_output":
            output = item.get("output") or ""
            messages.append(
                {"role": "tool", "tool_call_id": item.get("call_id"), "content": output}
            )
        else:
            lost.append(f"an item of type {kind}")
    return messages


def _open_answer(messages: list[Fields], lacking: str = "") -> Fields:
    """The last message if it is the assistant's and lacks that field; else a new one, added."""
    if not messages or messages[-1]["role"] != "assistant" or messages[-1].get(lacking) is not None:
        messages.append({"role": "assistant", "content": None})
    return messages[-1]


def _text(content: Any) -> str:
    """The text of what the model wrote, which may be in parts."""
    if isinstance(content, str):
        return content
    return "".join(as_text(part.get("text") or part.get("refusal")) for part in objects_in(content))


def _full_name(namespace: Any, name: Any) -> Any:
    return f"{namespace}__{name}" if namespace and name else name


def _tools(tools: list[Any], lost: list[str], budget: Budget) -> list[Fields]:
    """The functions among the tools. An engine gives a template no others, so those are named."""
    budget.spend_on_parts(len(tools))
    functions = []
    for tool in map(as_object, tools):
        namespace = as_text(tool.get("name")) if type_of(tool) == "namespace" else ""
        members = objects_in(tool.get("tools")) if namespace else [tool]
        budget.spend(len(members) * len(namespace), "the number of its tools")
        for member in members:
            if type_of(member) not in ("function", ""):
                lost.append(f"a tool of type {type_of(member)}")
            elif namespace:
                functions.append(member | {"name": _full_name(namespace, member.get("name"))})
            else:
                functions.append(member)
    return functions


def _convert_settings(fields: Fields, lost: list[str]) -> None:
    """Replace `reasoning` and `text` by the fields that a chat request has for them."""
    if effort := as_object(fields.get("reasoning")).get("effort"):
        fields["reasoning_effort"] = effort
    if isinstance(fields.get("reasoning"), dict):
        del fields["reasoning"]  # its other fields shape only the response
    text = as_object(fields.pop("text", None))
    if type_of(text.get("format")) not in ("text", ""):
        lost.append("text.format")
    if text.get("verbosity") not in ("medium", None):
        lost.append("text.verbosity")
