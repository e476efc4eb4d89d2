"""A real `vllm serve` on loopback."""

import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

import tracing
from tests.lattices import assert_close
from tests.vllm.conftest import LEARNED, MIN_P, UNSEEN, assert_p_has_min_p
from tests.vllm.serving import KEY, ROOT, documented, post, serving
from tracing.engines.interface import silent
from tracing.engines.recording import record_prompt
from tracing.engines.vllm import open_engine, protocol
from tracing.request.options import resolve
from tracing.request.request import Request


@pytest.fixture(scope="module")
def python():
    """Return the Python that runs the server.

    Under `make test-tap` it is that of a venv with vLLM alone, after the documented install.
    """
    if "TAP_VENV" not in os.environ:
        return sys.executable
    tap_python = str(ROOT / os.environ["TAP_VENV"] / "bin" / "python")

    def others():
        listed = subprocess.check_output(
            [tap_python, "-m", "pip", "list", "--format=freeze"], text=True
        )
        return [line for line in listed.split() if not line.startswith("dflash2")]

    before = others()
    subprocess.run([tap_python, *documented("python -m pip")[1:]], cwd=ROOT, check=True)
    assert others() == before and not [line for line in before if line.startswith("gradio")]
    return tap_python


@pytest.fixture(scope="module")
def server(python, models, tmp_path_factory):
    with serving(python, models, tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY)


def trace_from(server, text, watch=None, **changes):
    """Trace a prompt on the server through a new engine, as a separate client would."""
    options = resolve({"server": server, "max_new_tokens": 10} | changes)
    engine = open_engine(options.models, options.settings, silent)
    return record_prompt(
        engine, engine.chat.render(Request.of(text).messages), options.settings, watch
    )


def test_each_client_gets_its_own_trace_from_a_shared_batch(server, on_torch):
    texts = ["one", UNSEEN, LEARNED[-1] * 2]  # the last is prefilled in two chunks
    with ThreadPoolExecutor(4) as pool:
        body = {"prompt": "not traced", "max_tokens": 24, "temperature": 0, "ignore_eos": True}
        other = pool.submit(lambda: json.load(post(f"{server}/v1/completions", body)))
        traces = list(pool.map(lambda text: trace_from(server, text), texts))
    assert other.result()["usage"]["completion_tokens"] == 24
    for text, theirs in zip(texts, traces, strict=True):
        ours = tracing.record(text, **on_torch | {"max_new_tokens": 16})
        assert theirs.run.drafter_settings == ours.run.drafter_settings
        assert theirs.run.drafter.hash == ours.run.drafter.hash
        assert (theirs.status, theirs.output.token_ids) == ("complete", ours.output.token_ids[:10])
        for a, b in zip(theirs.steps, ours.steps, strict=False):
            assert (a.path, a.accepted) == (b.path, b.accepted)
            assert_close(a, b, "scores", "logprobs")


def test_the_command_line_traces_a_server_and_sees_its_greedy_drafts(server, cli, tmp_path):
    words = [
        "--prompt",
        "one",
        "--temperature",
        1,
        "--max-new-tokens",
        6,
        "--out",
        tmp_path / "t.json",
    ]
    cli("trace", "--server", server, *words)
    trace = tracing.load(tmp_path / "t.json")
    assert (trace.run.engine, trace.run.draft_sampling) == ("vllm", "greedy")
    assert {pick.q for step in trace.steps for pick in step.picks} == {1}
    assert "greedy-drafts" in set(tracing.doctor(trace).code)


def test_min_p_follows_the_servers_own_version(server, on_torch):
    try:
        post(f"{server}/v1/completions", {"prompt": "one", "max_tokens": 1} | MIN_P)
    except urllib.error.HTTPError as refusal:
        assert b"min_p" in refusal.read()
        with pytest.raises(tracing.UserError, match=r"Before version 0\.35.*Drop `min_p`"):
            trace_from(server, "one", **MIN_P)
    else:
        assert_p_has_min_p(trace_from(server, "one", **MIN_P), on_torch["target"])


def test_the_route_stands_behind_the_api_key(server, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("VLLM_API_KEY", "wrong")
    tracing.free_models()
    assert "API key" in cli(
        "trace", "--server", server, "--prompt", "one", "--out", tmp_path / "t", status=2
    )


def test_a_bad_request_is_refused_and_dev_mode_is_off(server):
    for path, body, code in (
        (protocol.ROUTE, {"token_ids": []}, 400),
        (protocol.ROUTE, {"token_ids": [1], "settings": {"min_q": 0.1}}, 400),
        ("/collective_rpc", {}, 404),
    ):
        with pytest.raises(urllib.error.HTTPError) as refused:
            post(server + path, body)
        assert refused.value.code == code


def test_hanging_up_ends_the_request_and_keeps_the_steps(server):
    trace = trace_from(server, UNSEEN, lambda trace: len(trace.steps) >= 1, max_new_tokens=200)
    assert (trace.status, len(trace.steps)) == ("cancelled", 1)
    for _ in range(30):
        lines = urllib.request.urlopen(f"{server}/metrics").read().decode().split("\n")
        if all(
            line.endswith(" 0.0") for line in lines if line.startswith("vllm:num_requests_running")
        ):
            break
        time.sleep(1)
    else:
        pytest.fail("the server is still answering")
    assert trace_from(server, "one", max_new_tokens=3).status == "complete"


def test_penalties_and_stop_strings_reach_the_server(server, on_torch):
    options = {"frequency_penalty": 1.5, "repetition_penalty": 1.3, "max_new_tokens": 10}
    ours = tracing.record("one", **on_torch | options)
    assert trace_from(server, "one", **options).output == ours.output
    options["stop"] = [next(x for x in ours.output.text[1:] if x.isascii() and x != "\0")]
    stopped = tracing.record("one", **on_torch | options).output
    assert trace_from(server, "one", **options).output == stopped != ours.output
