"""A real `vllm serve` without the tap: how it renders requests, and its counters."""

import json
import sys
import time
import urllib.request
from importlib.metadata import version

import pytest
from packaging.version import Version

import tracing
from tests import tiny
from tests.conftest import INPUTS, json_lines
from tests.vllm.conftest import LEARNED, UNSEEN
from tests.vllm.serving import KEY, post, serving
from tracing.engines.chat import Chat
from tracing.request.entries import entry_request

PER_REQUEST = Version(version("vllm")) >= Version("0.35")
# Like Qwen3.5's, it walks a message's parts. This one takes only a text.
TEXT_TEMPLATE = tiny.AGENT_TEMPLATE.replace(
    "{% else %}{% for part in m.content %}{{ part.text }}{% endfor %}", ""
)
LOGGING = {"VLLM_LOG_STATS_INTERVAL": "2", "VLLM_LOGGING_LEVEL": "INFO"}
PARTS = [{"type": "text", "text": "One."}, {"type": "text", "text": "Two."}]
ASKED = {"role": "user", "content": "Hi"}
TOOL = {"function": {"parameters": {"z": 1, "a": "é<"}, "name": "f"}, "type": "function"}
CALL = {"function": {"arguments": "", "name": "f"}, "type": "function", "id": "c"}
BODIES = {
    name: json.loads((INPUTS / f"{name}.jsonl").read_text())
    for name in ("tool-call", "reasoning", "request-options")
} | {
    "parts": {"messages": [{"role": "system", "content": PARTS}, ASKED | {"content": PARTS}]},
    "developer": {"messages": [{"role": "developer", "content": "Be brief."}, ASKED]},
    "named": {"messages": [ASKED | {"name": "Ada"}]},
    "keys in another order": {"messages": [ASKED], "tools": [TOOL]},
    "tools that may not be used": {"messages": [ASKED], "tools": [TOOL], "tool_choice": "none"},
    "a call with no arguments": {
        "messages": [
            ASKED,
            {"role": "assistant", "reasoning": "Call.", "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c", "content": PARTS},
        ]
    },
    "continued": {
        "messages": [ASKED, {"role": "assistant", "content": "Well,"}],
        "continue_final_message": True,
        "add_generation_prompt": False,
    },
}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("stock")


@pytest.fixture(scope="module")
def stock(models, place):
    flags = "--trust-request-chat-template --enable-auto-tool-choice --tool-call-parser pythonic"
    flags += " --per-request-spec-decode-metrics summary" * PER_REQUEST
    with serving(sys.executable, models, place, *flags.split(), tapped=False, **LOGGING) as url:
        yield url


@pytest.mark.parametrize("template", [tiny.AGENT_TEMPLATE, TEXT_TEMPLATE], ids=["parts", "text"])
@pytest.mark.parametrize("name", BODIES)
def test_a_request_has_the_token_ids_that_vllm_gives_it(name, template, stock):
    body = {k: v for k, v in BODIES[name].items() if k not in ("model", "response_format")}
    asked = body | {"chat_template": template, "max_completion_tokens": 1, "return_token_ids": True}
    theirs = json.load(post(f"{stock}/v1/chat/completions", asked))["prompt_token_ids"]
    request = entry_request(body)
    tokenizer = tiny.tokenizer(template)
    ours = Chat(tokenizer).render(
        request.messages, template_args=request.template_args, tools=request.tools
    )
    assert (ours.rendered, ours.token_ids) == (tokenizer.decode(theirs), theirs)


def test_from_a_stock_server_to_a_verdict(stock, models, place, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY)
    prompts = json_lines(tmp_path / "prompts.jsonl", [*LEARNED, UNSEEN, *"6789abcde"])
    words = ["--server", stock, "--prompts", prompts, "--max-new-tokens", 24]
    assert "replay --prompts" in cli("trace", *words, "--out", tmp_path / "o")
    log = tmp_path / "o" / "log.jsonl"
    assert ("speculative_decoding" in log.read_text()) == PER_REQUEST

    def counts(path):
        shown = cli("show", path, "--json")
        figures = shown["engine_length"], shown["acceptance_rate"], *shown["survival"]
        return pytest.approx((shown["drafted"], shown["accepted"], *figures), abs=0.01)

    urllib.request.urlretrieve(f"{stock}/metrics", tmp_path / "metrics.txt")
    time.sleep(5)  # the server logs every two seconds
    assert counts(tmp_path / "metrics.txt") == counts(log).expected == counts(place / "log")

    def verdict(drafter):
        pair = {"target": models / "target", "drafter": models / drafter, "dtype": "float32"}
        paths = tracing.replay_many(log, tmp_path / drafter, **pair)
        return tracing.doctor(paths).query("code.str.contains('engine|tell')").iloc[0]

    assert verdict("dflash2").code == "engines-agree", verdict("dflash2").evidence


def test_each_api_is_collected_as_written_and_replayed(stock, models, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY)
    first = {"role": "user", "content": "one"}
    third = {"role": "user", "content": "three"}
    bodies = {
        "/v1/chat/completions": {"messages": [first], "max_completion_tokens": 12, "stream": True},
        "/v1/completions": {"prompt": "one", "max_tokens": 12},
        "/v1/messages": {"messages": [third], "stop_sequences": ["END"], "max_tokens": 12},
        "/v1/responses": {"input": [first], "max_output_tokens": 12},
    }
    too_long = {"model": "m", "prompt": "one", "max_tokens": 10**5}
    rows = [too_long, *({"model": "m"} | body for body in bodies.values())]
    log = tmp_path / "log.jsonl"
    words = ["--server", stock, "--prompts", json_lines(tmp_path / "requests.jsonl", rows)]
    error = cli("trace", *words, "--out", log, status=2)
    assert "Prompt 1 was refused" in error and "status 400 from /v1/completions" in error
    answered = [json.loads(line) for line in log.read_text().splitlines()[1:]]
    assert [row["route"] for row in answered] == list(bodies)

    pair = {"target": models / "target", "drafter": models / "dflash2", "dtype": "float32"}
    traces = map(tracing.load, tracing.replay_many(log, tmp_path / "replayed", **pair))
    for row, trace in zip(answered, traces, strict=True):
        usage = row["response"]["usage"]
        assert len(trace.prompt.token_ids) == usage.get("prompt_tokens", usage.get("input_tokens"))
        assert not trace.prompt.not_honoured
        assert trace.logged.counters.engine == "vLLM" and trace.logged.counters.drafted > 0
