"""A real `vllm serve` on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tracing
from tests.servers import free_port, wait_for
from tests.vllm.conftest import ARGUMENTS, LEARNED, UNSEEN
from tests.vllm.test_offline import assert_close
from tracing.engines.interface import silent
from tracing.engines.vllm import open_engine, protocol
from tracing.format.questions import Question
from tracing.runner.options import resolve
from tracing.runner.recording import record_prompt

KEY = "a-key-for-this-test"


@pytest.fixture(scope="module")
def server(models, tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("server") / "log"
    speculative = {
        "method": "dflash",
        "model": str(models / "dflash2"),
        "num_speculative_tokens": 3,
    }
    words = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", str(models / "target")]
    words += ["--host", "127.0.0.1", "--port", str(port), "--api-key", KEY, "--dtype", "float32"]
    words += [
        "--worker-extension-cls",
        protocol.WORKER_EXTENSION,
        "--middleware",
        protocol.MIDDLEWARE,
    ]
    for key, value in (ARGUMENTS | {"speculative_config": speculative}).items():
        if value is not False:
            text = value if isinstance(value, str) else json.dumps(value)
            words += [f"--{key.replace('_', '-')}", *([] if value is True else [text])]
    environment = os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "VLLM_ENABLE_V1_MULTIPROCESSING": "1",
    }
    with log.open("w") as file:
        process = subprocess.Popen(
            words, env=environment, stdout=file, stderr=file, start_new_session=True
        )
    try:
        wait_for(port, process, log, seconds=600)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY)


def post(url, body, **headers):
    headers |= {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    return urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))


def trace_from(server, text, watch=None, **changes):
    """With an engine of its own, as a separate client would have."""
    options = resolve({"server": server, "max_new_tokens": 10} | changes)
    engine = open_engine(options.models, options.settings, silent)
    return record_prompt(
        engine, engine.chat.render(Question.of(text).messages), options.settings, watch
    )


def test_each_client_gets_its_own_trace_from_a_shared_batch(server, on_torch):
    texts = ["one", UNSEEN, LEARNED[-1]]
    with ThreadPoolExecutor(4) as pool:
        body = {"prompt": "not traced", "max_tokens": 24, "temperature": 0, "ignore_eos": True}
        other = pool.submit(lambda: json.load(post(f"{server}/v1/completions", body)))
        traces = list(pool.map(lambda text: trace_from(server, text), texts))
    assert other.result()["usage"]["completion_tokens"] == 24
    for text, theirs in zip(texts, traces, strict=True):
        ours = tracing.record(text, **on_torch | {"max_new_tokens": 16})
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


def test_the_route_stands_behind_the_api_key(server, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("VLLM_API_KEY", "wrong")
    tracing.free_models()
    assert "API key" in cli(
        "trace", "--server", server, "--prompt", "one", "--out", tmp_path / "t", status=2
    )


def test_a_bad_request_is_refused_and_dev_mode_is_off(server):
    for path, body, code in (
        (protocol.ROUTE, {"token_ids": []}, 400),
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
