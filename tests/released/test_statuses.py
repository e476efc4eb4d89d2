"""Scripts branch on exit statuses: 1 for a failed gate, 2 for a refusal, and 130 for Ctrl-C."""

import json
from pathlib import Path

import pytest

import tracing
from tests.released.commands import FLAGS, INTERRUPTED, JOBS, MODELS, PAIR, ctrl_c_when, status_of
from tests.released.releases import ROOT
from tests.released.stock_server import responses_in, stock_server

TRACE = "whole-tagged-set/0000.json"

SUCCESSES = (
    "--help",
    "runs",
    f"show {TRACE}",
    f"show {TRACE} --fail-below 1.1",
    "show counters/vllm.log --fail-below 2",
    "doctor counters/falling.log",
    "doctor counters/falling.log --fail-on error",
    "doctor counters/vllm.log --fail-on warning",
    f"whatif {TRACE}",
    f"whatif {TRACE} --exact",
    f"check {TRACE}",
    "compare whole-tagged-set no-selector-set --save-hard hard.jsonl",
    "compare whole-tagged-set whole-tagged-set --fail-on-drop 0",
    f"replay {TRACE} --block-size 3 --out new.json",
    f"replay {MODELS} --prompt one --completion answer --out new.json",
    f"trace {FLAGS} --prompt one --draft-sampling greedy --engine transformers --out new.json",
    f"inside {TRACE} --step 0",
    f"export {TRACE} --out new.html",
    f"export {TRACE} --steps 0 --out new.svg",
    f"export {TRACE} --table slots --out new.parquet",
    "fetch --target target --drafter drafter",
)
FAILED_GATES = (
    f"show {TRACE} --fail-below 4.1",
    "show counters/vllm.log --fail-below 3",
    "doctor counters/falling.log --fail-on warning",
    "doctor no-selector-set --fail-on warning",
)
REFUSALS = (
    "no-such-command",
    f"show {TRACE} --no-such-flag",
    "show missing.json",
    "show prompts.txt",
    f"show {TRACE} --fail-below 0.5",
    "doctor counters/vllm.log --probe",
    f"whatif {TRACE} --policy no-such-policy",
    f"whatif {TRACE} --costs nonsense",
    "check sampled.json",
    "compare whole-tagged-set --fail-on-drop 5",
    "replay redacted.json --out new.json",
    f"replay {TRACE} --out {TRACE}",
    f"trace {FLAGS} --out new.json",
    f"trace {FLAGS} --prompt one --temperature -1 --out new.json",
    f"trace {FLAGS} --prompts prompts.txt --out tagged-set",
    f"{JOBS['prompt-folder']} --out prompt-folder --seed 1",
    f"inside {TRACE}",
    f"export {TRACE} --out new.docx",
    f"{JOBS['bench']} --concurrency 8 --out new",
    "train --target target --out new",
    f"{JOBS['fine-tune']} --out drafter",
    "selftest --dtype no-such-precision",
)


@pytest.mark.parametrize("line", SUCCESSES)
def test_a_success_exits_with_0(line, stored):
    assert status_of(line) == 0


@pytest.mark.parametrize("line", FAILED_GATES)
def test_a_failed_gate_exits_with_1(line, stored):
    assert status_of(line) == 1


@pytest.mark.parametrize("line", REFUSALS)
def test_a_refusal_exits_with_2(line, stored):
    assert status_of(line) == 2


def test_an_error_of_the_doctors_fails_its_strictest_gate():
    assert status_of("doctor --fail-on error", ROOT / "tests/fixtures/v1/non-finite.json") == 1


def test_a_clear_drop_fails_the_gate_of_compare(stored):
    tracing.record_many("prompts.txt", "worse", **PAIR | {"drafter": "probed-drafter"})
    assert status_of("compare whole-prompt-folder worse --fail-on-drop 10") == 1
    assert status_of("compare whole-prompt-folder worse --fail-on-drop 90") == 0


def test_a_mismatch_fails_the_check(stored):
    trace = tracing.load(TRACE)
    trace.prompt.token_ids.reverse()
    assert status_of("check", trace.save("mismatch.json")) == 1


def test_the_app_refuses_a_port_that_is_taken(stored):
    with stock_server({}) as server:
        assert status_of("serve --view-only --port", server.server_port) == 2


@pytest.mark.parametrize("command", [f"trace {FLAGS}", f"replay {MODELS}", f"bench {FLAGS}"])
def test_a_prompt_that_is_too_long_gives_2_unless_that_is_accepted(command, stored):
    chats = [
        [{"role": "user", "content": prompt}, {"role": "assistant", "content": "An answer."}]
        for prompt in ("one", "long " * 200)
    ]
    Path("long.jsonl").write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    line = f"{command} --prompts long.jsonl --out new"
    assert status_of(line) == 2
    assert len(list(Path("new").glob("*.json"))) == 1
    assert status_of(line, "--skip-long") == 0


def test_a_request_that_a_server_refuses_gives_2_unless_that_is_accepted(stored):
    responses = responses_in(stored / "served.jsonl")
    del responses["two"]
    with stock_server(responses, failure=400) as server:
        line = f"{JOBS['collection']} --server {server.url} --out new"
        assert status_of(line) == 2
        assert status_of(line, "--skip-long") == 0


@pytest.mark.parametrize(
    "line",
    [
        f"trace {FLAGS} --prompt one --out new.json",
        f"check {TRACE}",
        f"doctor {TRACE} --probe",
        *(f"{JOBS[job]} --out new" for job in ("tagged-set", "replayed-log", "bench", "fine-tune")),
    ],
)
def test_ctrl_c_exits_with_130(line, stored):
    with ctrl_c_when(lambda: True):
        assert status_of(line) == INTERRUPTED
