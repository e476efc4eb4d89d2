"""A real `vllm serve`: how it renders Messages and Responses, and what it answers and streams."""

import json
import re
import sys
import time

import pytest

from tests import tiny
from tests.request.agent_requests import ASKED, MESSAGES, RESPONSES
from tests.vllm.serving import post, serving
from tracing.engines.chat import Chat
from tracing.engines.vllm.arguments import vllm_version
from tracing.request.entries import entry_request

BODIES = [("/v1/messages", name, body) for name, body in MESSAGES.items()]
BODIES += [("/v1/responses", name, body) for name, body in RESPONSES.items()]
LIMITS = {
    "/v1/chat/completions": "max_tokens",
    "/v1/completions": "max_tokens",
    "/v1/messages": "max_tokens",
    "/v1/responses": "max_output_tokens",
}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("agents")


@pytest.fixture(scope="module")
def server(models, place):
    """A server that logs each prompt's ids, since neither API returns them."""
    tiny.tokenizer(tiny.AGENT_TEMPLATE).save_pretrained(place / "tokenizer")
    flags = "--enable-auto-tool-choice --tool-call-parser pythonic --enable-log-requests"
    flags += " --served-model-name demo"
    words = [*flags.split(), "--tokenizer", str(place / "tokenizer")]
    logging = {"VLLM_LOGGING_LEVEL": "DEBUG"}
    with serving(sys.executable, models, place, *words, tapped=False, **logging) as url:
        yield url


def prompt_ids_logged(log, start):
    for _ in range(50):
        if ids := re.search(rb"prompt_token_ids: (\[[\d, ]+\])", log.read_bytes()[start:]):
            return json.loads(ids[1])
        time.sleep(0.1)
    raise AssertionError("The server logged no prompt.")


@pytest.mark.parametrize(("route", "name", "body"), BODIES, ids=[x[0][4:] + x[1] for x in BODIES])
def test_a_request_has_the_token_ids_that_vllm_gives_it(route, name, body, server, place):
    body = body | {LIMITS[route]: 1}
    start = (place / "log").stat().st_size
    response = json.load(post(server + route, body))
    theirs = prompt_ids_logged(place / "log", start)

    request = entry_request(body)
    tokenizer = tiny.tokenizer(tiny.AGENT_TEMPLATE)
    ours = Chat(tokenizer).render(
        request.messages, template_args=request.template_args, tools=request.tools
    )
    if name == "as Claude Code sends" and vllm_version() >= (0, 34):
        # It leaves a system message among the turns, where we move it up and say so.
        assert any("leaves them in place" in notice for notice in request.notices)
        moved_up = tokenizer.decode(theirs).replace("<s>system:Plan first.</s>", "")
        assert ours.rendered == moved_up.replace("Be brief.", "Be brief.Plan first.")
    else:
        assert (ours.rendered, ours.token_ids) == (tokenizer.decode(theirs), theirs)
    assert (request.written.route, request.written.body) == (route, body)
    logged = entry_request({"request": body, "response": response}).logged
    assert (logged.record.prompt_tokens, logged.record.output_tokens) == (len(theirs), 1)


@pytest.mark.parametrize("route", LIMITS)
def test_a_saved_stream_gives_the_answer_of_the_whole_response(route, server):
    body = {"model": "demo", "temperature": 0, LIMITS[route]: 8}
    if route == "/v1/responses":
        body["input"] = "Hi"
    elif route == "/v1/completions":
        body["prompt"] = "Hi"
    else:
        body["messages"] = [ASKED]
    streaming = {"stream": True}
    if route.endswith("completions"):
        body["return_token_ids"] = True
        streaming["stream_options"] = {"include_usage": True}
    whole = json.load(post(server + route, body))
    stream = post(server + route, body | streaming).read().decode()

    answers = [
        entry_request({"route": route, "request": body, "response": response}).logged
        for response in (whole, stream)
    ]
    assert answers[0] == answers[1]
    assert answers[0].message.content and answers[0].finish_reason == "length"
