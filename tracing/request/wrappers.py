"""Taking a request and its response out of what a log has wrapped them in."""

import re
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json

from tracing.format.trace import Logged
from tracing.request.budget import Budget
from tracing.request.messages import CHAT_AS_TEXT, is_chat
from tracing.request.names import BODY_KEYS, RESPONSE_KEYS, prompt_key_of
from tracing.request.request import NoRequest
from tracing.request.responses import is_response, response_in
from tracing.request.streams import is_stream
from tracing.request.values import (
    Fields,
    as_object,
    as_text,
    filled,
    key_of,
    objects_in,
    take,
    type_of,
    unpacked,
)

_ADDRESS_KEYS = ("route", "url", "path", "endpoint")
# Of all that a gateway logs beside a call, these tell calls apart. The rest is costs, times, and
# the keys and addresses of users, which do not belong in a trace.
_GATEWAY_TAGS = ("id", "request_id", "trace_id", "traceid", "session_id", "sessionid", "name")
_LITELLM_FIELDS = {
    *("model_parameters", "optional_params", "proxy_server_request", "litellm_params"),
    *("response_cost", "spend", "starttime"),
}
_LITELLM_CALLS = ("completion", "text_completion", "anthropic_messages", "responses")
_ADDED_BY_LITELLM = (
    *("litellm_", "user_api_key", "metadata", "proxy_server_request", "secret_fields"),
    *("provider_specific_header", "headers", "api_"),
)
_OBSERVATIONS = (
    *("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR"),
    *("EMBEDDING", "GUARDRAIL"),
)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?")
_NO_LIMIT = ("inf", "Infinity", float("inf"))  # Langfuse's `max_tokens` for a request without one


@dataclass
class Entry:
    """A request as a file has it, and what the file says beside it."""

    body: Fields
    response: Any = None
    sent: bool = False  # to a server, which any of its fields may then have steered
    address: str = ""  # the path or URL that it was sent to
    envelope: Fields = field(default_factory=dict)  # the log's own fields, which become tags
    counts: Logged | None = None  # if the log has them outside the response
    lost: list[str] = field(default_factory=list)


def unwrapped(value: Any, budget: Budget) -> Entry:
    """The request and the response in an entry of a file."""
    if not isinstance(value, dict):
        return Entry({"prompt": value})
    fields = filled(value, budget)
    if isinstance(fields.get("standard_logging_object"), dict):
        fields = filled(fields["standard_logging_object"], budget)
    if "call_type" in fields and fields.keys() & _LITELLM_FIELDS:
        return _from_litellm(fields, budget)
    if is_observation(fields):
        return _from_langfuse(fields, budget)

    response_key = _response_key(fields)
    response = None
    answer_keys = []
    if response_key:
        response = response_in(fields.pop(response_key), budget)
        answer_keys = [response_key]
    elif is_response(value):  # one object has the request's fields and the response's
        response = value
        answer_keys = ["choices", "usage", "object"]
    body = _take_body(fields, budget)
    if body is None:
        row = {key: item for key, item in value.items() if key_of(key) not in answer_keys}
        is_a_data_sets_row = "model" not in fields  # whose `url` is no server's
        return Entry(row, response, address="" if is_a_data_sets_row else _address(fields))
    address = _address(fields)
    # A proxy logs the HTTP request, whose own body is the API's request.
    http = filled(body, budget)
    if not prompt_key_of(http) and (inner := _take_body(http, budget)) is not None:
        body = inner
        address = _address(http) or address
    envelope = {key: item for key, item in fields.items() if key not in ("method", "url", "route")}
    return Entry(body, response, sent=True, address=address, envelope=envelope)


def is_observation(fields: Fields) -> bool:
    """Whether an entry's fields, by their keys in lower case, are of a Langfuse observation."""
    is_traced = bool(fields.keys() & {"trace_id", "traceid", "start_time", "starttime"})
    has_parameters = bool(fields.keys() & {"model_parameters", "modelparameters"})
    if type_of(fields) in _OBSERVATIONS:
        return is_traced or has_parameters or {"input", "output", "model"} <= fields.keys()
    return "input" in fields and has_parameters and is_traced


def _address(fields: Fields) -> str:
    return next((fields[key] for key in _ADDRESS_KEYS if as_text(fields.get(key))), "")


def _response_key(fields: Fields) -> str:
    """The key of the field that has a response's usual name, or else a response's shape."""
    for key in RESPONSE_KEYS:
        if key in fields:
            return key
    prompt_key = prompt_key_of(fields)
    for key, value in fields.items():
        if key != prompt_key and (is_response(value) or is_stream(value)):
            return key
    return ""


def _take_body(fields: Fields, budget: Budget) -> Fields | None:
    """Remove and return the body that was sent to a server, if a field holds one."""
    is_batch_row = "custom_id" in fields and not prompt_key_of(fields)
    for key in (*BODY_KEYS, "params") if is_batch_row else BODY_KEYS:
        body = unpacked(fields.get(key), budget)
        if isinstance(body, dict):
            del fields[key]
            return body
    return None


def _gateway_tags(fields: Fields) -> Fields:
    return {key: fields[key] for key in _GATEWAY_TAGS if key in fields}


def _from_litellm(fields: Fields, budget: Budget) -> Entry:
    """An entry of LiteLLM's logging payload, or a row of its spend logs."""
    call = as_text(fields["call_type"])
    if call not in _LITELLM_CALLS and call.removeprefix("a") not in _LITELLM_CALLS:
        raise NoRequest(f"is LiteLLM's record of a call of type {call[:40]}, which is not read")
    received = as_object(unpacked(fields.get("proxy_server_request"), budget))
    body = as_object(received.get("body")) or received or _litellm_body(fields, call, budget)
    budget.check_width(len(body))
    body = {key: value for key, value in body.items() if not key.startswith(_ADDED_BY_LITELLM)}
    response = unpacked(fields.get("response"), budget) or None
    if isinstance(fields.get("response"), str) and response:
        response = response_in(fields["response"], budget)
    logged = to_json([body, response], serialize_unknown=True, bytes_mode="hex")
    if b'"redacted-by-litellm"' in logged:
        raise NoRequest("is a LiteLLM record whose messages LiteLLM redacted")
    if b"(litellm_truncated skipped " in logged:
        raise NoRequest("is a LiteLLM record in which LiteLLM cut a long text short")
    return Entry(body, response, sent=True, envelope=_gateway_tags(fields))


def _litellm_body(fields: Fields, call: str, budget: Budget) -> Fields:
    """The request whose messages and options LiteLLM logged apart."""
    prompt = _chat_or_text(fields.get("messages"), budget)
    if not prompt or prompt == "{}":
        raise NoRequest(
            "is a LiteLLM record without its messages, which store_prompts_in_spend_logs keeps"
        )
    parameters = take(fields, ("model_parameters", "optional_params"))
    body = {"model": fields.get("model")} | as_object(unpacked(parameters, budget))
    turns = objects_in(prompt)
    if call.endswith("responses"):
        return body | {"input": prompt}
    if call.endswith("text_completion"):
        return body | {"prompt": turns[0].get("content") if turns else prompt}
    if turns and turns[0].get("role") == "system":
        body.pop("system", None)  # LiteLLM has put it among the messages too
    return body | {"messages": prompt if turns else [{"role": "user", "content": prompt}]}


def _from_langfuse(fields: Fields, budget: Budget) -> Entry:
    """An observation that Langfuse exported, or that its API gave."""
    if fields.get("type", "GENERATION") != "GENERATION":
        raise NoRequest(f"is a Langfuse {type_of(fields).lower()}, and not a call to a model")
    if "input" not in fields:
        raise NoRequest("is a Langfuse generation that was exported without its input")
    lost: list[str] = []
    model = take(fields, ("model", "provided_model_name", "providedmodelname"))
    parameters = _langfuse_parameters(fields, lost, budget)
    body = {"model": model} | parameters | _langfuse_input(_unquoted(fields["input"]), budget)
    response = None
    if "output" in fields and fields.get("level") != "ERROR":
        response = response_in(_unquoted(fields["output"]), budget)
    return Entry(
        body,
        response,
        sent=True,
        envelope=_gateway_tags(fields),
        counts=_langfuse_counts(fields, budget),
        lost=lost,
    )


def _unquoted(value: Any) -> Any:
    """The text in a JSON string. An export writes even a text, or JSON text, as JSON."""
    if not as_text(value).startswith(('"[', '"{')):
        return value
    try:
        return from_json(value)
    except ValueError:
        return value


def _chat_or_text(value: Any, budget: Budget) -> Any:
    """A logged prompt: the list of messages or items that it holds as JSON, or else itself."""
    inner = unpacked(value, budget)
    is_a_chat = any(item.keys() & {"role", "type"} for item in objects_in(inner))
    return inner if is_a_chat else value


def _langfuse_input(value: Any, budget: Budget) -> Fields:
    """The request's fields in a generation's input: its messages, and any tools."""
    inner = unpacked(value, budget)
    if as_object(inner).keys() & {"messages", "input", "contents", "prompt"}:
        return dict(inner)
    if is_chat([inner]):
        return {"messages": [inner]}
    turns = objects_in(inner)
    if not any(turn.keys() & {"role", "type"} for turn in turns):
        if not isinstance(value, str):
            raise NoRequest(
                "is a Langfuse generation whose input is not a text, a chat or a request"
            )
        if CHAT_AS_TEXT.match(value):
            raise NoRequest("is a Langfuse generation whose messages are cut short or not JSON")
        return {"messages": [{"role": "user", "content": value}]}
    parts = [part for turn in turns for part in objects_in(turn.get("content"))]
    if not is_chat(turns) or any(type_of(part) == "input_text" for part in parts):
        return {"input": inner}
    # The integration with LangChain logs each tool's definition as a message.
    messages = []
    tools = []
    for turn in turns:
        if turn.get("role") == "tool" and "function" in as_object(turn.get("content")):
            tools.append(turn["content"])
        else:
            messages.append(turn)
    return {"messages": messages, "tools": tools} if tools else {"messages": messages}


def _langfuse_parameters(fields: Fields, lost: list[str], budget: Budget) -> Fields:
    """A generation's options. Langfuse may keep a number, a list or an object as a text."""
    logged = unpacked(_unquoted(take(fields, ("model_parameters", "modelparameters"))), budget)
    if logged and not isinstance(logged, dict):
        raise NoRequest("is a Langfuse generation whose model parameters are not valid JSON")
    parameters = {}
    for name, written in filled(logged or {}, budget).items():
        value = unpacked(written, budget)
        if name != "stop" and _NUMBER.fullmatch(as_text(value)):
            value = from_json(value)
        if as_text(value).startswith(("['", "{'")):
            lost.append(f"{name[:40]}, which is logged in Python's notation")
        elif value not in _NO_LIMIT and name != "reasoning_summary":
            parameters[name] = value
    return parameters


def _langfuse_counts(fields: Fields, budget: Budget) -> Logged | None:
    """A generation's counts of tokens. Langfuse counts cached and reasoning tokens apart."""
    usage = as_object(unpacked(take(fields, ("usage_details", "usagedetails", "usage")), budget))
    counts = {key: count for key, count in usage.items() if type(count) is int and count > 0}
    prompt = sum(count for key, count in counts.items() if "input" in key)
    output = sum(count for key, count in counts.items() if "output" in key)
    if max(prompt, output) >= 2**31:
        return None
    return Logged(prompt_tokens=prompt or None, output_tokens=output or None)
