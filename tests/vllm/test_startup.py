"""The default path: the engine in a process of its own, with no limit set by the user."""

import os
import subprocess
import sys
from pathlib import Path

import tracing
from tests.lattices import assert_close
from tests.vllm.conftest import SMALL_MACHINE, engine_words

ENVIRONMENT = {key: x for key, x in os.environ.items() if key != "VLLM_ENABLE_V1_MULTIPROCESSING"}
ENVIRONMENT |= {"PYTHONPATH": str(Path(__file__).parents[2]), "HF_HUB_OFFLINE": "1"}


def run(*words):
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=900)


def test_a_hybrid_whose_context_does_not_fit_starts_from_a_bare_script(hybrid, tmp_path):
    """The script has no `if __name__ == "__main__"`, so it must not be run again in a child."""
    options = hybrid | {"engine": "vllm", "dtype": "fp32", "engine_args": SMALL_MACHINE}
    (tmp_path / "script.py").write_text(
        f"""import psutil, time, tracing
print("the script began")
def attempt(text):
    try:
        tracing.record(text, **{options!r}).save({str(tmp_path / "t.json")!r})
    except tracing.UserError as error:
        print(error)
def engines():
    own = psutil.Process().children(recursive=True)
    return [x for x in own if x.status() != "zombie" and "VLLM" in "".join(x.cmdline())]
attempt("x" * 100_000)
killed = [x.kill() for x in engines()]
time.sleep(5)  # for vLLM's client to notice
attempt("three")
attempt("one")
print(tracing.check({str(tmp_path / "t.json")!r}))
print(bool(killed), len(engines()))
"""
    )
    done = run(tmp_path / "script.py")
    assert (done.returncode, done.stdout.count("the script began")) == (0, 1), done.stderr[-4000:]
    assert "but vLLM's context limit is" in done.stdout  # the one that fits, not the model's
    assert done.stdout.count("vLLM's engine failed") == 1  # and the run after it started a new one
    assert done.stdout.endswith("True 0\n")  # whose processes ended when the models were switched
    assert "Identical" in done.stdout  # the other engine still loads the target in that process

    theirs = tracing.load(tmp_path / "t.json")
    ours = tracing.record("one", **hybrid | {"dtype": "float32", "max_new_tokens": 24})
    assert theirs.output.token_ids == ours.output.token_ids[:20]
    assert (theirs.run.dtype, theirs.run.dropped) == ("float32", 0)
    assert (theirs.run.checkpoint_settings, theirs.run.assumed_settings) == ({}, {})
    assert theirs.run.drafter_settings == ours.run.drafter_settings
    assert len({step.accepted for step in theirs.steps}) > 1
    for a, b in zip(theirs.steps, ours.steps, strict=False):
        assert (a.path, a.accepted) == (b.path, b.accepted)
        assert_close(a, b, "unary", "scores", "logprobs")


def test_the_cause_of_a_failed_start_is_in_the_message(hybrid, tmp_path):
    """The start fails at the context length that vLLM itself would choose."""
    words = ["--target", hybrid["target"], "--drafter", hybrid["drafter"], "--dtype", "float32"]
    words += engine_words(SMALL_MACHINE | {"max_model_len": None})
    words += ["--engine", "vllm", "--prompt", "one", "--out", tmp_path / "t.json"]
    done = run("-m", "tracing.cli", "trace", *words)
    message = done.stderr.splitlines()[-1]
    assert done.returncode == 2, done.stderr[-4000:]
    assert message.startswith("vLLM did not start: ValueError: ")
    assert "262144" in message and "KV cache" in message and "max_model_len" in message
