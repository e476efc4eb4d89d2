"""Every kind of file against every command and function that takes a file."""

import pytest

import tracing
from dflash2.errors import UserError
from tests.conftest import INPUTS, slow_but
from tests.kinds.files import KINDS
from tracing.kinds.contents import Kind

FIGURES = Kind.TRACES | Kind.COUNTERS
# Each with the kinds that it takes. FILE and OUT stand for paths.
COMMANDS = {
    "show FILE": FIGURES,
    "doctor FILE": FIGURES,
    "serve FILE": FIGURES,
    "compare FILE FILE": FIGURES,
    "whatif FILE": FIGURES,
    "check FILE": Kind.TRACES,
    "inside FILE --step 0": Kind.TRACES,
    "export FILE --out OUT": Kind.TRACES,
    "replay FILE --out OUT": Kind.TRACES,
    "replay --prompts FILE --out OUT": Kind.PROMPTS,
    "replay --messages FILE --completion Yes --out OUT": Kind.PROMPTS,
    "trace --prompts FILE --out OUT": Kind.PROMPTS,
    "trace --messages FILE --out OUT": Kind.PROMPTS,
    "bench --prompts FILE --out OUT": Kind.PROMPTS,
    "train --prompts FILE --out OUT": Kind.PROMPTS,
    "train --logged FILE --out OUT": Kind.PROMPTS,
    "train --self-prompts 1 --general FILE --out OUT": Kind.PROMPTS,
}
FUNCTIONS = {
    "load": Kind.TRACES,
    "summarize": Kind.TRACES,
    "steps": Kind.TRACES,
    "breakdown": Kind.TRACES,
    "check": Kind.TRACES,
    "inside": Kind.TRACES,
    "replay": Kind.TRACES,
    "calibrate": Kind.TRACES,
    "to_html": Kind.TRACES,
    "whatif": FIGURES,
    "doctor": FIGURES,
    "engine_counters": Kind.COUNTERS,
    "engine_speeds": Kind.COUNTERS,
    "record_many": Kind.PROMPTS,
    "replay_many": Kind.PROMPTS,
}
LOG = "is a log or other output of a server"
NO_COUNTERS = "No counters of speculative decoding were found"
SERVED = "holds requests with their logged answers and counters"
# What each file is called, and what is offered on the command line and in Python.
TOLD = {
    "trace.json.gz": ("is a trace", "`show`", "`summarize`"),
    "set": ("holds traces", "`show`", "`summarize`"),
    "results.json": ("holds a benchmark's results", "Open in the app", "Open in the app"),
    "benchmark": ("results.json holds a benchmark's results", "Open in the app", "Open in the app"),
    "model": ("is a model's folder", "--target or --drafter", "`target` or `drafter`"),
    "vllm-loop.log": ("holds vLLM's log", "`show`", "`engine_counters`"),
    "sglang-dp.log": ("holds SGLang's log", "`show`", "`engine_counters`"),
    "llama-paste.txt": ("holds llama.cpp's log", "`show`", "`engine_counters`"),
    "restart.prom": ("holds vLLM's metrics", "`show`", "`engine_counters`"),
    "quiet.txt": (LOG, NO_COUNTERS, NO_COUNTERS),
    "quiet.log.gz": (LOG, NO_COUNTERS, NO_COUNTERS),
    "mlx-rounds.jsonl": ("'s responses", "`show`", "`engine_counters`"),
    "served.jsonl": (
        SERVED,
        "`show`. To run the drafter along those answers, use `replay",
        "`replay_many`",
    ),
    "collected": ("log.jsonl " + SERVED, "`replay --prompts`", "`replay_many`"),
    "answered.jsonl": ("with their logged answers, not", "`replay --prompts`", "`replay_many`"),
    "prompts.txt": ("is plain text", "`trace --prompts`", "`record_many`"),
    "table.csv": ("holds prompts", "`trace --prompts`", "`record_many`"),
    "table.parquet": ("holds prompts", "`trace --prompts`", "`record_many`"),
}


def others_than(taken):
    return [name for name, kinds in KINDS.items() if not kinds & taken]


def check_refusal(refusal, name, offer):
    assert name in refusal
    if name in TOLD:
        assert TOLD[name][0] in refusal and TOLD[name][offer] in refusal, refusal
    else:
        assert "use `" not in refusal, refusal


@pytest.mark.parametrize("command", slow_but("show FILE", COMMANDS))
def test_a_command_says_what_a_file_is(command, files, cli, tmp_path):
    out = tmp_path / "out.json"
    for name in others_than(COMMANDS[command]):
        paths = {"FILE": files / name, "OUT": out}
        words = [paths.get(word, word) for word in command.split()]
        check_refusal(cli(*words, status=2), name, offer=1)
        assert not out.exists()


@pytest.mark.parametrize("function", slow_but("record_many", FUNCTIONS))
def test_a_function_says_what_a_file_is(function, files, tmp_path):
    out = [tmp_path / "out"] if function.endswith("_many") else []
    for name in others_than(FUNCTIONS[function]):
        with pytest.raises(UserError) as refused:
            getattr(tracing, function)(files / name, *out)
        check_refusal(str(refused.value), name, offer=2)
        assert "--" not in str(refused.value).replace(str(files), "")


def test_the_odd_file_among_several_is_the_one_named(files, cli):
    for first in ("trace.json.gz", "vllm-loop.log"):
        for command in ("show", "compare", "whatif", "doctor"):
            refusal = cli(command, files / first, files / "prompts.txt", status=2)
            assert refusal.startswith("prompts.txt is plain text")


def test_prompts_without_answers_are_sent_to_be_run(files, cli, tmp_path):
    refusal = cli("replay", "--prompts", files / "prompts.txt", "--out", tmp_path, status=2)
    assert "holds no logged answers" in refusal and "`trace --prompts`" in refusal


def test_a_collected_folder_is_sent_to_its_log(files, cli, tmp_path):
    refusal = cli("replay", "--prompts", files / "collected", "--out", tmp_path, status=2)
    assert str(files / "collected" / "log.jsonl") in refusal


def test_a_saved_stream_is_told_what_it_lacks(cli, tmp_path):
    refusal = cli("replay", "--prompts", INPUTS / "llama-stream.txt", "--out", tmp_path, status=2)
    assert "without the request" in refusal and "`show`" in refusal


def test_a_log_with_only_speeds_is_offered_for_those(cli, tmp_path):
    log = tmp_path / "plain.txt"
    log.write_text("\n".join((INPUTS / "vllm-ngram.log").read_text().splitlines()[::2]))
    refusal = cli("trace", "--prompts", log, "--out", tmp_path / "out", status=2)
    assert "holds vLLM's log, not prompts. It counts no drafts. To see its speeds" in refusal


def test_a_list_of_runs_wants_a_folder(files, cli):
    assert "holds vLLM's log" in cli("runs", files / "vllm-loop.log", status=2)
    assert "not a folder of runs" in cli("runs", files / "trace.json.gz", status=2)


def test_a_damaged_or_missing_file_of_the_right_kind_keeps_its_own_reason(files, cli, tmp_path):
    cut = tmp_path / "cut.json"
    cut.write_bytes((files / "set" / "0000.json").read_bytes()[:900])
    assert cli("show", cut, status=2) == (
        "cut.json is cut off before its end. Copy or record it again.\n"
    )
    broken = tmp_path / "broken.jsonl"
    broken.write_text('{"prompt": "One"}\n{"prompt": "Tw')
    assert "Line 2" in cli("trace", "--prompts", broken, "--out", tmp_path / "out", status=2)
    for function in (tracing.engine_counters, tracing.load):
        with pytest.raises(UserError, match=r"^There is no file \S+gone\.$"):
            function(tmp_path / "gone")
