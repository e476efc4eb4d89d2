import errno
import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import tracing
from tests import servers
from tracing.bundled.gallery import EXAMPLES

COMMAND = [sys.executable, "-m", "tracing.cli"]


def test_every_command_on_one_trace(cli, flags, folders, tmp_path):
    a, b = tmp_path / "new" / "a.json.gz", tmp_path / "b.json"
    cli("trace", *flags, "--prompt", "Hello", "--out", a)
    shown = cli("show", a, "--json")
    assert (
        shown["steps"] * shown["acceptance_length"]
        == shown["steps"] * shown["acceptance_length_per_request"]
        == 11
    )
    assert "Last step" in cli("show", a, "--breakdown", "--steps")
    assert "selector off" in cli("whatif", a)
    assert len(cli("whatif", a, "--calibrate", "--json")["blocks"]) == 7
    assert "transformers engine on cpu" in " ".join(cli("whatif", a, "--calibrate").split())
    assert cli("check", a).startswith("Identical")
    assert "drafts differ" in cli("replay", a, "--drafter", folders / "dspark", "--out", b)
    assert cli("compare", a, b, "--json")["settings"]["method"] == ["dflash2", "dspark"]
    assert set(cli("doctor", a, "--probe", "--json")["findings"][0]) == {
        "code",
        "severity",
        "evidence",
        "advice",
    }
    cli("export", a, b, "--out", tmp_path / "x.csv")
    assert len(pd.read_csv(tmp_path / "x.csv")) == 2 * shown["steps"]
    cli("replay", *flags[:-2], "--prompt", "Hi", "--completion", "From a log", "--out", b)
    assert tracing.load(b).output.text == "From a log"
    assert "is ready" in cli("fetch", *flags[:4])


def test_a_prompt_file_gives_ordered_seeded_traces(cli, flags, pair, prompts, tmp_path):
    cli(
        "trace",
        *flags,
        "--prompts",
        prompts,
        "--temperature",
        1,
        "--seed",
        7,
        "--out",
        tmp_path / "set",
    )
    traces = [tracing.load(path) for path in sorted((tmp_path / "set").glob("*.json"))]
    assert [(t.prompt.text, t.run.seed) for t in traces] == [("one", 7), ("two", 8), ("one", 9)]
    assert (
        traces[2].output
        == tracing.record("one", **pair, temperature=1, seed=9).output
        != traces[0].output
    )
    error = cli(
        "trace", *flags, "--prompts", prompts, "--seed", 7, "--out", tmp_path / "set", status=2
    )
    assert "other settings (--temperature)" in error
    printed = cli("replay", tmp_path / "set", "--no-selector", "--out", tmp_path / "again")
    assert "On the same 3 prompts" in printed


def test_a_prompt_file_may_be_mended_past_the_prompts_that_are_done(cli, flags, prompts, tmp_path):
    def attempt(text, status=2):
        prompts.write_text(text)
        return cli("trace", *flags, "--prompts", prompts, "--out", tmp_path / "set", status=status)

    assert "prompt 2 (6" in attempt("one\n" + "x" * 600)
    assert "Saved 2 traces" in attempt("one\ntwo", status=0)
    assert "answers another prompt" in attempt("one\nthree")
    assert "traces of other prompts" in attempt("one")


def test_later_turns_see_the_earlier_answers(cli, flags, tmp_path):
    (tmp_path / "talk.jsonl").write_text('{"turns": ["a", "b"]}\n{"turns": ["c"]}')
    cli("trace", *flags, "--prompts", tmp_path / "talk.jsonl", "--out", tmp_path / "set")
    first, second, third = (
        tracing.load(path) for path in sorted((tmp_path / "set").glob("*.json"))
    )
    assert [m.content for m in second.prompt.messages] == ["a", first.output.text, "b"]
    (tmp_path / "m.json").write_text(json.dumps([m.model_dump() for m in second.prompt.messages]))
    cli("trace", *flags, "--messages", tmp_path / "m.json", "--out", tmp_path / "m.out")
    assert (tracing.load(tmp_path / "m.out").output, third.prompt.text) == (second.output, "c")


@pytest.mark.slow
def test_a_killed_batch_loses_no_finished_trace_and_resumes(cli, flags, tmp_path):
    (tmp_path / "p.txt").write_text("\n".join(map(str, range(30))))
    words = ["trace", *map(str, flags), "--prompts", tmp_path / "p.txt", "--out", tmp_path / "set"]
    process = subprocess.Popen([*COMMAND, *words])
    while process.poll() is None and not (tmp_path / "set" / "0001.json").exists():
        time.sleep(0.005)
    process.send_signal(signal.SIGKILL)
    process.wait()
    before = {path: path.read_bytes() for path in (tmp_path / "set").glob("*.json")}
    assert 2 <= len(before) < 30
    cli(*words)
    assert all(path.read_bytes() == data for path, data in before.items())
    assert cli("show", tmp_path / "set", "--json")["traces"] == 30


def test_a_full_disk_ends_a_batch_that_then_resumes(cli, flags, prompts, tmp_path, monkeypatch):
    def fsync(descriptor):
        if (tmp_path / "set" / "0000.json").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    words = ["trace", *flags, "--prompts", prompts, "--out", tmp_path / "set"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in cli(*words, status=2)
    assert sorted(path.name for path in (tmp_path / "set").iterdir()) == [".settings", "0000.json"]
    assert "Saved 3 traces" in cli(*words)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--prompt", "  "], "prompt is empty"),
        (["--prompt", "x" * 600], "context limit is 512"),
        (["--target", "./nowhere"], "no model folder"),
        (["--target", "not a name"], "neither a folder nor a hub id"),
        (["--drafter", "demo"], "does not fit the target: its hidden size"),
        (["--set", "target_layer_ids=0,9"], "reads layer 9"),
        (["--set", "layers=1"], "no setting “layers”"),
        (["--set", "oops"], "KEY=VALUE"),
        (["--temperature", "-1"], "temperature must be from 0"),
        (["--top-p", "nan"], "top-p must be"),
        (["--block-size", "1"], "no slot to draft"),
        (["--device", "cuda:99"], "no device cuda:99"),
        (["--dtype", "int3"], "--dtype must be auto,"),
        (["--engine", "other"], "--engine must be transformers or vllm, not “other”"),
        (["--engine", "vllm"], "vLLM is not installed"),
        (["--drafter", "mtp"], "Only vLLM runs a target's MTP head"),
        (["--server", "localhost"], "--server must be a URL"),
        (["--raw", "--system", "s"], "takes no system prompt"),
        (["--prompts", "p.txt"], "either --prompt"),
    ],
)
def test_a_mistake_gets_a_short_message_and_status_2(words, message, cli, flags, tmp_path):
    error = cli("trace", *flags, "--prompt", "Hi", "--out", tmp_path / "t.json", *words, status=2)
    assert message in error and error.count("\n") == 1
    assert not (tmp_path / "t.json").exists()


def test_other_commands_mistakes(cli, tmp_path):
    assert "no file" in cli("show", tmp_path / "absent.json", status=2)
    assert "holds no" in cli("doctor", tmp_path, status=2)
    assert "must end in" in cli("export", EXAMPLES[0].path, "--out", tmp_path / "x.pdf", status=2)
    assert "overwrite the source" in cli(
        "replay", EXAMPLES[0].path, "--out", EXAMPLES[0].path, status=2
    )
    assert "needs a password" in cli("--host", "0.0.0.0", status=2)
    assert "Use --engine vllm" in cli("bench", "--concurrency", "8", "--out", tmp_path, status=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("listening", "message"), [(True, "not found on the hub"), (False, "cannot be reached")]
)
def test_an_unknown_model_and_no_network(listening, message, tmp_path):
    with servers.hub({}) as address:
        endpoint = address if listening else f"http://127.0.0.1:{servers.free_port()}"
        environment = os.environ | {"HF_ENDPOINT": endpoint, "HF_HUB_CACHE": str(tmp_path)}
        done = subprocess.run([*COMMAND, "fetch"], env=environment, capture_output=True, text=True)
    assert (done.returncode, message in done.stderr, done.stderr.count("\n")) == (2, True, 1), (
        done.stderr
    )


def test_an_option_that_is_newer_than_a_folder_does_not_stop_it_resuming(
    cli, flags, prompts, tmp_path
):
    words = ["bench", *flags, "--prompts", prompts, "--limit", 1, "--out", tmp_path / "b"]
    cli(*words)
    manifest = tmp_path / "b" / ".settings"
    held = json.loads(manifest.read_text())
    del held["hub_kernels"]
    manifest.write_text(json.dumps(held))
    assert "Saved" in cli(*words)
    assert "other settings (--hub-kernels)" in cli(*words, "--hub-kernels", status=2)


@pytest.mark.parametrize("words", [[], ["bench"]])
def test_the_help_loads_no_large_library(words):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"numpy", "tracing.format.trace", "huggingface_hub"}
