"""Collecting a log of requests, answers and counters from a stock server. It needs no model."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from dflash2.errors import UserError
from dflash2.options import declared
from dflash2.settings import SAMPLING, Settings
from tracing.counters import metrics
from tracing.counters.files import read_counters
from tracing.counters.readings import VLLM
from tracing.counters.responses import FROM_METRICS, counters_of, logged_of
from tracing.engines.asking import override_notices, settings_for
from tracing.engines.listener import NOBODY, Listener
from tracing.engines.preflight import notice_lines
from tracing.engines.server import Refused, Server
from tracing.engines.vllm.protocol import ROUTE
from tracing.features.servers.counter_summary import CounterSummary, summarize_counters
from tracing.features.servers.growing_log import GrowingLog
from tracing.format.trace import Message
from tracing.request.budget import Budget
from tracing.request.flags import flag_of
from tracing.request.models import Models
from tracing.request.options import Options
from tracing.request.request import Request
from tracing.request.responses import logged_answer

_BAD_REQUEST_STATUSES = (400, 413, 422)  # these refuse one request, and the others may still work
_METRICS_TRIES = 4  # a server may count a request just after it answers
_METRICS_PAUSE = 0.1  # seconds
# Template arguments that a chat request has as fields of its own.
_TOP_LEVEL_ARGUMENTS = ("add_generation_prompt", "continue_final_message", "documents")
_NO_COUNTERS = (
    "The server gave no counters, so a replay will show the drafter but cannot judge the engine. "
    "Check that the server drafts. vLLM needs to be otherwise idle, or from 0.35 on "
    "--per-request-spec-decode-metrics summary."
)


def is_stock(models: Models) -> bool:
    """Whether the server lacks the tracing route."""
    try:
        Server(models).text(ROUTE)
    except Refused as refusal:
        if refusal.status != 404:
            raise
        return True
    return False


@dataclass(frozen=True)
class Collected:
    """What a finished collection holds."""

    answers: int
    refused: list[str]  # a sentence for each request that the server refused
    counters: CounterSummary | None  # None if the server gave none


def collect(
    requests: Sequence[Request], options: Options, log: Path, listener: Listener = NOBODY
) -> Collected:
    """Add a row to the log for each turn that it lacks."""
    _refuse_drafting_options(options)
    server = Server(options.models)
    model = _model(server, options.models.target)
    for notice in notice_lines(_notices(request, options) for request in requests):
        listener.tell(notice)
    answers = 0
    refused = []
    with GrowingLog(log) as rows:
        for index, first_turn in enumerate(requests):
            listener.progress(f"Prompt {index + 1} of {len(requests)}", index / len(requests))
            request: Request | None = first_turn
            while request is not None:
                body = {"model": model} | _body(request, options, index)
                response = rows.held(body, request.tags)
                if response is None:
                    response = rows.add(body, _answer(server, body), request.tags)
                answer = logged_answer(response, [], Budget("The server's answer"))
                if answer is None:
                    reason = response.get("error", "no answer")
                    refused.append(f"Prompt {index + 1} was refused: {reason}")
                    listener.warn(refused[-1])
                    break
                answers += 1
                request = request.next_turn(answer.message.content)
        rows.finish()
    if rows.retagged:
        listener.tell(f"The finished rows in {log} were given the file's new tags.")
    if not answers:
        raise UserError(f"The server answered no request. To try again, delete {log}.")
    return Collected(answers, refused, _counters(log, listener))


def _refuse_drafting_options(options: Options) -> None:
    for name, option in declared(Settings, Models).items():
        if name in options.chosen and (option.group == "Drafting" or name == "engine_args"):
            raise UserError(
                f"A running server keeps its own way of drafting. Drop {flag_of(name)}."
            )


def _counters(log: Path, listener: Listener) -> CounterSummary | None:
    try:
        return summarize_counters(read_counters(log))
    except UserError:
        listener.warn(_NO_COUNTERS)
        return None


def _model(server: Server, target: str) -> str:
    """The name of the server's model that requests should ask for."""
    try:
        names = [str(model["id"]) for model in server.json("/v1/models")["data"]]
    except (Refused, KeyError, TypeError):
        names = []
    if not names:
        raise UserError(f"{server.url} has no tracing route, and lists no model at /v1/models.")
    if target not in names and len(names) > 1:
        raise UserError(f"The server has several models: {', '.join(names)}. Name one as --target.")
    return target if target in names else names[0]


def _notices(request: Request, options: Options) -> list[str]:
    """What to tell the user about a request before it is sent.

    The server gets the fields that only it can honour, but a replay of its answer will not.
    """
    lost = [f"A replay of its answer will not honour: {name}." for name in request.not_honoured]
    return [*lost, *request.notices, *override_notices(request, options)]


def _body(request: Request, options: Options, index: int) -> dict[str, Any]:
    """A request's body. It has every sampling option, since each engine has defaults of its own."""
    settings = settings_for(request, options, index)
    body = {option.vllm or name: getattr(settings, name) for name, option in SAMPLING.items()}
    body |= {"top_k": settings.top_k or -1, "repeat_penalty": settings.repetition_penalty}
    body |= {"return_token_ids": True, "return_spec_tokens_details": True}
    if request.raw or options.raw:
        return {"prompt": request.text} | body | request.for_servers
    messages = _messages(request, options)
    arguments = _template_arguments(request, options)
    for key in _TOP_LEVEL_ARGUMENTS:
        if key in arguments:
            body[key] = arguments.pop(key)
    if body.get("continue_final_message"):
        body.setdefault("add_generation_prompt", False)
    if request.tools:
        body["tools"] = request.tools
    if arguments:
        body["chat_template_kwargs"] = arguments
    return body | request.for_servers | {"messages": messages}


def _messages(request: Request, options: Options) -> list[dict[str, Any]]:
    """The messages to send. The option `system` replaces the request's own instructions."""
    messages = request.for_servers.get("messages") or list(map(_as_sent, request.messages))
    if not options.system:
        return messages
    turns = [message for message in messages if message.get("role") not in ("system", "developer")]
    return [{"role": "system", "content": options.system}, *turns]


def _template_arguments(request: Request, options: Options) -> dict[str, Any]:
    arguments = request.template_args | options.template_args
    if options.reasoning:
        reasoning = options.reasoning.lower()
        arguments.pop("reasoning_effort", None)
        arguments["enable_thinking"] = reasoning != "off"
        if reasoning not in ("on", "off"):
            arguments["reasoning_effort"] = reasoning
    return arguments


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


def _answer(server: Server, body: dict[str, Any]) -> dict[str, Any]:
    """Send one request. The response gains counters from /metrics if it has none of its own."""
    before = _counts(server)
    route = "/v1/completions" if "prompt" in body else "/v1/chat/completions"
    try:
        response = server.json(route, body)
    except Refused as refusal:
        if refusal.status not in _BAD_REQUEST_STATUSES:
            raise
        return {"error": str(refusal)}
    if before is not None and counters_of(response) is None:
        response |= _counted_meanwhile(server, before, logged_of(response).output_tokens)
    return response


def _counts(server: Server) -> Counter[str] | None:
    """The server's running counts; None unless it has vLLM's."""
    try:
        dump = metrics.first_dump(server.text("/metrics").splitlines())
    except Refused:
        return None
    counts = metrics.totals({key: value for key, value in dump.items() if key[0] == VLLM})
    return counts if "steps" in counts else None


def _counted_meanwhile(server: Server, before: Counter[str], tokens: int | None) -> dict[str, Any]:
    """The rise of the counts since `before`, as a field for the response; empty if unknown.

    The rise is this request's only if the server wrote no other tokens.
    """
    for _ in range(_METRICS_TRIES):
        change = _counts(server) or Counter()
        change.subtract(before)
        if change["generated"] == tokens:
            return {FROM_METRICS: _as_logged(change)}
        if change["generated"] > (tokens or 0):
            break
        time.sleep(_METRICS_PAUSE)
    return {}


def _as_logged(change: Counter[str]) -> dict[str, Any]:
    """One request's counters, in the form that the log keeps."""
    counters: dict[str, Any] = {"engine": VLLM}
    for key in ("steps", "drafted", "accepted"):
        counters[key] = change[key]
    survived = metrics.reading_of(change).survived
    if survived:
        at_least = [
            change["steps"],
            *map(int, survived),
            0,
        ]  # steps that accepted 0, 1, ... or more
        counters["histogram"] = [steps - longer for steps, longer in pairwise(at_least)]
        counters["slots"] = len(survived)
    return counters
