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
from tracing.engines.asking import overridden, settings_for
from tracing.engines.listener import NOBODY, Listener
from tracing.engines.preflight import gathered
from tracing.engines.server import Refused, Server
from tracing.engines.vllm.protocol import ROUTE
from tracing.features.servers.counter_summary import CounterSummary, summarize_counters
from tracing.features.servers.growing_log import GrowingLog
from tracing.format.trace import Message
from tracing.request.flags import flag_of
from tracing.request.models import Models
from tracing.request.options import Options
from tracing.request.request import Request
from tracing.request.responses import logged_answer

_ONE_REQUESTS_FAULT = (400, 413, 422)
_METRICS_TRIES, _METRICS_PAUSE = 4, 0.1  # a server may count a request just after it answers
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
    answers: int
    refused: list[str]  # a sentence for each request that the server refused
    counters: CounterSummary | None  # None if the server gave none


def collect(
    requests: Sequence[Request], options: Options, log: Path, listener: Listener = NOBODY
) -> Collected:
    """Add a row to the log for each turn that it lacks."""
    for name, option in declared(Settings, Models).items():
        if name in options.chosen and (option.group == "Drafting" or name == "engine_args"):
            raise UserError(
                f"A running server keeps its own way of drafting. Drop {flag_of(name)}."
            )
    server = Server(options.models)
    model = _model(server, options.models.target)
    for notice in gathered(_notices(request, options) for request in requests):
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
                answer = logged_answer(response, [])
                if answer is None:
                    reason = response.get("error", "no answer")
                    refused.append(f"Prompt {index + 1} was refused: {reason}")
                    listener.warn(refused[-1])
                    break
                answers += 1
                request = request.next_turn(answer.message.content)
        rows.finish()
    if rows.retagged:
        listener.tell(f"Rows that {log} held already now have the file's new tags.")
    if not answers:
        raise UserError(f"The server answered no request. To try again, delete {log}.")
    return Collected(answers, refused, _counters(log, listener))


def _counters(log: Path, listener: Listener) -> CounterSummary | None:
    try:
        return summarize_counters(read_counters(log))
    except UserError:
        listener.warn(_NO_COUNTERS)
        return None


def _model(server: Server, target: str) -> str:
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
    """The server gets the fields that only it can honour, but a replay of its answer will not."""
    lost = [f"A replay of its answer will not honour: {name}." for name in request.not_honoured]
    return [*lost, *request.notices, *overridden(request, options)]


def _body(request: Request, options: Options, index: int) -> dict[str, Any]:
    """Every sampling option is sent, since each engine has defaults of its own."""
    settings = settings_for(request, options, index)
    body = {one.vllm or name: getattr(settings, name) for name, one in SAMPLING.items()}
    body |= {"top_k": settings.top_k or -1, "repeat_penalty": settings.repetition_penalty}
    body |= {"return_token_ids": True, "return_spec_tokens_details": True}
    if request.raw or options.raw:
        return {"prompt": request.text} | body | request.for_servers
    messages = request.for_servers.get("messages") or list(map(_as_sent, request.messages))
    if options.system:
        rest = (one for one in messages if one.get("role") not in ("system", "developer"))
        messages = [{"role": "system", "content": options.system}, *rest]
    arguments = request.template_args | options.template_args
    if word := (options.reasoning or "").lower():
        arguments.pop("reasoning_effort", None)
        arguments |= {"enable_thinking": word != "off"}
        arguments |= {} if word in ("on", "off") else {"reasoning_effort": word}
    own = ("add_generation_prompt", "continue_final_message", "documents")
    body |= {key: arguments.pop(key) for key in own if key in arguments}
    if body.get("continue_final_message"):
        body.setdefault("add_generation_prompt", False)
    body |= {"tools": request.tools} if request.tools else {}
    body |= {"chat_template_kwargs": arguments} if arguments else {}
    return body | request.for_servers | {"messages": messages}


def _as_sent(message: Message) -> dict[str, Any]:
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
    before = _counts(server)
    try:
        response = server.json(
            "/v1/completions" if "prompt" in body else "/v1/chat/completions", body
        )
    except Refused as refusal:
        if refusal.status not in _ONE_REQUESTS_FAULT:
            raise
        return {"error": str(refusal)}
    if before is not None and counters_of(response) is None:
        response |= _counted_meanwhile(server, before, logged_of(response).output_tokens)
    return response


def _counts(server: Server) -> Counter[str] | None:
    """None unless the server has vLLM's running counts."""
    try:
        dump = metrics.dumps_in(server.text("/metrics").splitlines())[0]
    except Refused:
        return None
    counts = metrics.totals({key: value for key, value in dump.items() if key[0] == VLLM})
    return counts if "steps" in counts else None


def _counted_meanwhile(server: Server, before: Counter[str], tokens: int | None) -> dict[str, Any]:
    """The rise of the counts is this request's only if the server wrote no other tokens."""
    for _ in range(_METRICS_TRIES):
        change = _counts(server) or Counter()
        change.subtract(before)
        if change["generated"] == tokens:
            reading = metrics.reading_of(change)
            alive = [change["steps"], *map(int, reading.survived or ()), 0]
            counts = {key: change[key] for key in ("steps", "drafted", "accepted")}
            by_slot = {"histogram": [a - b for a, b in pairwise(alive)], "slots": len(alive) - 2}
            return {FROM_METRICS: {"engine": VLLM} | counts | (by_slot if reading.survived else {})}
        if change["generated"] > (tokens or 0):
            break
        time.sleep(_METRICS_PAUSE)
    return {}
