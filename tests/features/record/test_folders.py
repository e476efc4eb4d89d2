"""Jobs that write a folder: a second writer, prompts that are too long, a changed drafter."""

import subprocess
import sys

import pytest
import torch

import tracing
from dflash2 import UserError, save_drafter
from tests import tiny
from tracing.engines.pytorch import TransformersEngine
from tracing.features.doctor.lossless import check_set
from tracing.runs.tables.trace_set import open_set

HOLDER = """
import sys, pathlib, tracing.runs.folder as store
with store.locked(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def test_a_second_writer_is_refused_until_the_first_is_gone(cli, flags, prompts, tmp_path):
    out, pipes = tmp_path / "out", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    cli("trace", *flags, "--prompts", prompts, "--out", tmp_path / "source")
    with subprocess.Popen([sys.executable, "-c", HOLDER, out], **pipes) as first:
        first.stdout.readline()
        for words in (
            ["trace", *flags, "--prompts", prompts],
            ["bench", *flags, "--prompts", prompts],
            ["replay", tmp_path / "source"],
            ["train", *flags[:2], "--prompts", prompts, "--steps", 1],
        ):
            assert "Another job is writing" in cli(*words, "--out", out, status=2)
        first.kill()
    assert "Saved 3 traces" in cli("trace", *flags, "--prompts", prompts, "--out", out)


@pytest.fixture
def too_long(tmp_path):
    (tmp_path / "long.txt").write_text(f"one\n{'x' * 600}\ntwo\n{'y' * 700}\n")
    return tmp_path / "long.txt"


def test_long_prompts_are_named_before_any_work_and_the_rest_run(pair, too_long, tmp_path):
    def saved():
        return sorted(path.name for path in (tmp_path / "set").glob("*.json"))

    with pytest.warns(tracing.SetWarning) as caught, pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransformersEngine, "run", None)
        with pytest.raises((TypeError, tracing.RunFailed)):
            tracing.record_many(too_long, tmp_path / "set", **pair)
    assert "2 of 4 prompts: prompt 2 (608 tokens, “xxx" in str(caught[0].message)
    with pytest.warns(tracing.SetWarning), pytest.raises(UserError, match="prompt 4 "):
        tracing.record_many(too_long, tmp_path / "set", **pair)
    assert saved() == ["0000.json", "0002.json"]


@pytest.mark.parametrize("command", ["trace", "bench"])
def test_a_command_that_left_prompts_out_fails_unless_told(command, cli, flags, too_long, tmp_path):
    words = [command, *flags, "--prompts", too_long, "--out", tmp_path / "out"]
    error = cli(*words, status=2)
    assert "prompt 2 (" in error and "prompt 4 (" in error and "--skip-long" in error
    if command == "trace":
        assert "Saved 2 traces" in cli(*words, "--skip-long")
    else:
        result = cli(*words, "--skip-long", "--json")
        assert [arm["requests"] for arm in result["arms"]] == [2, 2]
        assert "prompt 2, 4" in result["warnings"][0]


@pytest.mark.parametrize("command", ["trace", "bench"])
def test_a_conversation_that_outgrows_the_context_is_named(command, cli, flags, tmp_path):
    (tmp_path / "t.jsonl").write_text(f'{{"turns": ["a", "{"b" * 600}"]}}\n{{"turns": ["c"]}}')
    words = [command, *flags, "--prompts", tmp_path / "t.jsonl", "--out", tmp_path / "out"]
    assert "To accept that, use --skip-long" in cli(*words, status=2)
    assert ("Saved 2 traces" if command == "trace" else "outgrew") in cli(*words, "--skip-long")


def test_a_drafter_retrained_into_its_folder_is_loaded_again(pair, tmp_path):
    traces = []
    for seed in (1, 2):
        save_drafter(tiny.drafter(seed=seed), tmp_path / "drafter", torch.float32)
        traces.append(tracing.record("Hello", **pair | {"drafter": tmp_path / "drafter"}))
    tracing.free_models()
    fresh = tracing.record("Hello", **pair | {"drafter": tmp_path / "drafter"})
    assert traces[0].run.drafter.hash != traces[1].run.drafter.hash == fresh.run.drafter.hash
    assert traces[0].steps[0].path != traces[1].steps[0].path == fresh.steps[0].path


def test_a_replay_never_writes_over_a_recorded_run(cli, flags, prompts, tmp_path):
    for name in "ab":
        cli("trace", *flags, "--prompts", prompts, "--out", tmp_path / "all" / name)
    error = cli("replay", tmp_path / "all" / "a", "--out", tmp_path / "all" / "b", status=2)
    assert "holds recorded runs" in error
    for _ in range(2):
        assert "On the same" in cli("replay", tmp_path / "all", "--out", tmp_path / "again")
    assert tracing.list_runs(tmp_path / "again").traces.tolist() == [3, 3]


def test_ngram_lookup_is_traced_replayed_and_lossless(cli, flags, tmp_path):
    path = tmp_path / "t.json"
    cli(
        "trace",
        *flags,
        "--drafter",
        "ngram",
        "--max-new-tokens",
        60,
        "--prompt",
        "a",
        "--out",
        path,
    )
    trace = tracing.load(path)
    assert trace.run.method == "ngram" and any(step.path for step in trace.steps)
    assert tracing.check(trace).verdict == "identical"
    assert tracing.compare(trace, tracing.replay(trace)).divergences == []
    assert "No warnings" in cli("doctor", path)


def test_checking_a_set_checks_every_trace_and_names_the_wrong_one(pair):
    traces = [tracing.record(text, **pair) for text in ("a", "b")]
    traces.append(tracing.record("c", **pair, temperature=5))
    (sound,) = check_set(open_set(traces), {"device": "cpu"})
    assert sound.code == "lossless"
    assert sound.evidence.startswith("Checked 2 of 3 traces") and "Identical: 2." in sound.evidence
    traces[2].run.sampling.temperature = 0  # its tokens are not the greedy ones
    findings = check_set(open_set(traces), {"device": "cpu"})
    assert {finding.code for finding in findings} == {"not-lossless"}
    assert findings[0].evidence.startswith("Checked the 3rd trace. Mismatch")
