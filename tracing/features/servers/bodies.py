"""What is sent for a request: its own body, with only what collecting needs added or changed."""

import json
from typing import Any

from dflash2.settings import SAMPLING, Settings
from tracing.engines.asking import settings_for
from tracing.format.trace import Message
from tracing.request.options import Options
from tracing.request.request import CHAT, COMPLETIONS, MESSAGES, RESPONSES, Request, Written
from tracing.request.values import as_object

Body = dict[str, Any]

# For each route, the field that takes a sampling option. An option that is absent has none.
_OPENAI_FIELDS = {name: option.vllm or name for name, option in SAMPLING.items()}
_SAMPLING_FIELDS = {
    CHAT: _OPENAI_FIELDS,
    COMPLETIONS: _OPENAI_FIELDS,
    RESPONSES: _OPENAI_FIELDS | {"max_new_tokens": "max_output_tokens"},
    MESSAGES: {
        "temperature": "temperature",
        "top_p": "top_p",
        "top_k": "top_k",
        "stop": "stop_sequences",
        "max_new_tokens": "max_tokens",
    },
}
# Other fields by which a request may set the same option.
_SYNONYMS = {
    "max_new_tokens": ("max_completion_tokens", "max_new_tokens", "n_predict"),
    "repetition_penalty": ("repeat_penalty",),
}
# These ask vLLM and SGLang for token ids, and SGLang for its counters.
_DETAILS = {"return_token_ids": True, "return_spec_tokens_details": True}
# Template arguments that a chat request has as fields of its own.
_TOP_LEVEL_ARGUMENTS = ("add_generation_prompt", "continue_final_message", "documents")
_INSTRUCTING_ROLES = ("system", "developer")


def to_send(request: Request, options: Options, index: int, model: str) -> Written:
    """The route and the body with which request number `index` is asked of `model`."""
    route = route_of(request, options)
    if request.written and request.written.route == route:
        body = dict(request.written.body)
    else:
        body = {"model": model} | _composed(request, route)
    body["model"] = model
    _ask_for_one_response(body)
    _set_sampling(body, route, settings_for(request, options, index), options.chosen)
    if route in (CHAT, COMPLETIONS):
        body |= _DETAILS
    if route != COMPLETIONS:
        _set_system_prompt(body, route, options.system)
        _set_template_arguments(body, route, options)
    return Written(route, body)


def route_of(request: Request, options: Options) -> str:
    """The route that a request is sent to."""
    if request.raw or options.raw:
        return COMPLETIONS
    return request.written.route if request.written else CHAT


def unsendable(request: Request, options: Options) -> list[str]:
    """The sampling options that the user chose, and for which the request's route has no field."""
    fields = _SAMPLING_FIELDS[route_of(request, options)]
    return [name for name in SAMPLING if name in options.chosen and name not in fields]


def _composed(request: Request, route: str) -> Body:
    """A body for a prompt that was not written as a request to this route."""
    if route == COMPLETIONS:
        return {"prompt": request.text} | request.for_servers
    body: Body = {"messages": list(map(_as_sent, request.messages))}
    if request.tools_as_written:
        body["tools"] = list(map(_as_chat_tool, request.tools_as_written))
    _add_template_arguments(body, CHAT, request.template_args)
    return body | request.for_servers


def _as_sent(message: Message) -> dict[str, Any]:
    """A message in the form that the chat API takes."""
    fields = message.model_dump(exclude={"parts", "tool_calls"})
    if message.parts:
        fields["content"] = [{"type": "text", "text": text} for text in message.parts]
    for number, call in enumerate(message.tool_calls or ()):
        function = call["function"] | {"arguments": json.dumps(call["function"]["arguments"])}
        fields.setdefault("tool_calls", []).append(
            {"id": f"call{number}"} | call | {"function": function}
        )
    return fields


def _as_chat_tool(tool: dict[str, Any]) -> dict[str, Any]:
    """A data set's tool in the chat API's form, with its keys in their order.

    A table writes null for a field that a tool lacks, and llama.cpp cannot read that.
    """
    if "function" not in tool:
        tool = {"type": "function", "function": {key: tool[key] for key in tool if key != "type"}}
    function = {key: value for key, value in tool["function"].items() if value is not None}
    return tool | {"type": "function", "function": function}


def _ask_for_one_response(body: Body) -> None:
    """Turn off what would make the answer come in pieces, or later."""
    for key in ("stream", "background"):
        if body.get(key):
            body[key] = False
    body.pop("stream_options", None)  # servers refuse it without a stream


def _set_sampling(body: Body, route: str, settings: Settings, chosen: frozenset[str]) -> None:
    """Write in the sampling options that the user chose, and those that the request leaves open.

    An open one would get the server's own default, which the log would then not hold.
    """
    for name, field in _SAMPLING_FIELDS[route].items():
        value = getattr(settings, name)
        if name == "top_k":
            value = value or -1  # every engine takes that for "off"
        given = [key for key in (field, *_SYNONYMS.get(name, ())) if body.get(key) is not None]
        if name in chosen or not given:
            body |= dict.fromkeys((field, *given), value)
    if route != MESSAGES and body.get("repeat_penalty") is None:  # llama.cpp's name for it
        body["repeat_penalty"] = body["repetition_penalty"]


def _set_system_prompt(body: Body, route: str, system: str | None) -> None:
    """Put the user's system prompt, if there is one, in place of the request's instructions."""
    if not system:
        return
    key = "input" if route == RESPONSES else "messages"
    if isinstance(body[key], list):
        body[key] = [turn for turn in body[key] if turn.get("role") not in _INSTRUCTING_ROLES]
    if route == CHAT:
        body[key].insert(0, {"role": "system", "content": system})
    else:
        body["instructions" if route == RESPONSES else "system"] = system


def _set_template_arguments(body: Body, route: str, options: Options) -> None:
    """Put the user's template arguments and reasoning in place of the request's own."""
    arguments = dict(options.template_args)
    if options.reasoning:
        _remove_reasoning(body)
        reasoning = options.reasoning.lower()
        arguments.pop("reasoning_effort", None)
        arguments["enable_thinking"] = reasoning != "off"
        if reasoning not in ("on", "off"):
            arguments["reasoning_effort"] = reasoning
    elif "reasoning_effort" in arguments:
        body.pop("reasoning_effort", None)  # a server would prefer it to the template's argument
    _add_template_arguments(body, route, arguments)


def _remove_reasoning(body: Body) -> None:
    """Remove the fields by which a request, in any of the APIs, says how much to reason."""
    for key in ("reasoning_effort", "reasoning", "thinking"):
        body.pop(key, None)
    for key, inner in (("chat_template_kwargs", "reasoning_effort"), ("output_config", "effort")):
        if isinstance(body.get(key), dict):
            body[key] = {name: value for name, value in body[key].items() if name != inner}


def _add_template_arguments(body: Body, route: str, arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        if route == CHAT and name in _TOP_LEVEL_ARGUMENTS:
            body[name] = value
        else:
            written = as_object(body.get("chat_template_kwargs"))
            body["chat_template_kwargs"] = written | {name: value}
    if route == CHAT and arguments.get("continue_final_message"):
        body.setdefault("add_generation_prompt", False)
