"""Collecting from a real `llama-server`, which drafts for a tiny model with a noisy copy of it."""

import re
from copy import deepcopy
from importlib.util import find_spec

import pytest

from tests import llama_cpp, tiny
from tests.conftest import json_lines
from tests.features.servers.conftest import rows_in
from tracing.request.prompt_files import open_prompts

pytestmark = [
    pytest.mark.skipif(not llama_cpp.SERVER, reason="llama-server is not on the PATH."),
    pytest.mark.skipif(not find_spec("gguf"), reason="The package gguf is not installed."),
]

KEY = "a-key-for-this-test"
ASKED = {"role": "user", "content": "Hi"}
TOOL = {"function": {"parameters": {"type": "object"}, "name": "f"}, "type": "function"}
NEW_TOKENS = 24


@pytest.fixture(scope="module")
def target():
    """A model that writes only printable ASCII, since llama.cpp fails on broken UTF-8."""
    model = tiny.target(max_position_embeddings=1024)
    model.lm_head.weight[94:] = 0
    return model


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("llama")


@pytest.fixture(scope="module")
def server(target, place):
    tokenizer = tiny.tokenizer(tiny.AGENT_TEMPLATE)
    model = llama_cpp.write_gguf(target, tokenizer, place / "target.gguf")
    draft = llama_cpp.write_gguf(
        tiny.nearby(deepcopy(target), 0.005), tokenizer, place / "draft.gguf"
    )
    flags = f"""--api-key {KEY} --parallel 1 --ctx-size 1024 --flash-attn off --cache-type-k f32
        --cache-type-v f32 --spec-type draft-simple --spec-draft-n-max 3 --spec-draft-p-min 0
        --spec-draft-threads 1"""
    with llama_cpp.serving(model, place / "log", *flags.split(), "--model-draft", draft) as url:
        yield url


@pytest.fixture
def collect(server, cli, log, pauses, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY)

    def run(rows, status=0):
        file = json_lines(tmp_path / "prompts.jsonl", rows)
        words = ["--server", server, "--prompts", file, "--max-new-tokens", NEW_TOKENS]
        return cli("trace", *words, "--out", log, status=status)

    return run


def test_the_log_has_the_targets_answers_and_the_servers_counts(collect, target, place, log, cli):
    logged_before = len((place / "log").read_text())
    prompts = ["one", "two", "three"]
    collect([{"model": "m", "prompt": prompt, "max_tokens": 1} for prompt in prompts])
    tokenizer = tiny.tokenizer()
    for prompt, request in zip(prompts, open_prompts(log).answered(), strict=True):
        expected = tiny.reference(target, tokenizer.encode(prompt), NEW_TOKENS)
        assert request.logged.message.content == tokenizer.decode(expected)
    printed = (place / "log").read_text()[logged_before:]
    counts = re.findall(r"(\d+) accepted / +(\d+) generated", printed)
    accepted, drafted = (sum(map(int, column)) for column in zip(*counts, strict=True))
    shown = cli("show", log, "--json")
    assert (shown["accepted"], shown["drafted"]) == (accepted, drafted)
    assert 0 < accepted < drafted


def test_each_api_is_answered_at_its_own_route(collect, log):
    bodies = {
        "/v1/chat/completions": {"messages": [ASKED], "stream": True},
        "/v1/completions": {"prompt": "Hi", "max_tokens": 9},
        "/v1/messages": {"messages": [ASKED], "stop_sequences": ["END"], "max_tokens": 9},
        "/v1/responses": {"input": "Hi", "max_output_tokens": 9},
    }
    collect([body | {"model": "m"} for body in bodies.values()])
    assert [row["route"] for row in rows_in(log)] == list(bodies)
    chat, _, messages, responses = (row.logged.message for row in open_prompts(log).answered())
    assert chat.content == messages.content == responses.content != ""


def test_a_tool_needs_no_description_and_a_bad_row_stops_nothing(collect, log):
    null = TOOL | {"function": TOOL["function"] | {"description": None}}
    rows = [{"model": "m", "messages": [ASKED], "tools": [tool]} for tool in (null, TOOL)]
    error = collect(["long " * 300, *rows], status=2)
    assert re.search(r"Prompt 1 was refused: .*context.* \(status 400 ", error)
    assert re.search(r"Prompt 2 failed: .* \(status 500 ", error)
    assert len(open_prompts(log).answered()) == 1


def test_a_wrong_key_is_named(collect, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "wrong")
    error = collect(["one", "two"], status=2)
    assert "status 401" in error and "VLLM_API_KEY" in error and "Prompt 2" not in error
