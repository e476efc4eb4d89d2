"""Telling what a file holds, and above all a server's log from a text of prompts."""

import json

import pytest

from dflash2.errors import UserError
from tests.capped import run_command
from tests.conftest import INPUTS, SHARED, json_lines
from tests.kinds.files import ANSWERED, KINDS, QUIET_LOG, REQUEST, RESPONSE
from tracing.bundled.assets import asset
from tracing.bundled.gallery import example
from tracing.format.trace import dumps
from tracing.kinds.contents import Kind, contents_of, kinds_at_a_glance
from tracing.kinds.reading import read_prompts
from tracing.kinds.server_output import is_mostly_log

COUNTERS_LINE = (INPUTS / "vllm-ngram.log").read_text().splitlines()[1]
LOGS = {
    "vllm": QUIET_LOG,
    "colours": QUIET_LOG.replace("(APIServer pid=7)", "\x1b[1;36m(APIServer pid=7)\x1b[0;0m"),
    "rotated": "\0" * 4096 + QUIET_LOG,
    "old vllm": "INFO 09-02 10:00:00 engine.py:267] Added request chat-1.\n" * 2,
    "sglang": "[2025-11-04 09:14:02] The server is fired up and ready to roll!\n"
    "[2025-11-04 09:14:09 TP0] Prefill batch. #new-seq: 1, #new-token: 7\n",
    "llama.cpp": "0.00.005.098 I srv    load_model: loading model 'target.gguf'\n",
    "older llama.cpp": "build: 5200 (abc) with cc for x86_64\n"
    "llama_model_loader: loaded meta data with 33 key-value pairs\n"
    "print_info: arch = llama\n....................\n"
    "main: chat template, example_format: '<|im_start|>system\n"
    "You are a helpful assistant<|im_end|>\n<|im_start|>user\nHello<|im_end|>\n'\n"
    "srv  update_slots: all slots are idle\n",
    "a crash": "INFO 09-02 10:00:00 [core.py:71] Starting\nTraceback (most recent call last):\n"
    + '  File "core.py", line 9, in run\n    start the engine\n' * 9
    + "RuntimeError: Engine core initialization failed.\n",
    "ollama": 'time=2026-09-02T10:00:00.000Z level=INFO source=routes.go:1 msg="Listening"\n'
    '[GIN] 2026/09/02 - 10:00:01 | 200 | 1.2s | 127.0.0.1 | POST "/api/chat"\n',
    "json": '{"levelname": "INFO", "text": "Started the engine."}\n{"levelname": "INFO"\n',
    "cut to its figures": COUNTERS_LINE.partition("] ")[2] + "\n",
    "metrics": '# TYPE http_requests_total counter\nhttp_requests_total{path="/v1"} 3.0\n'
    "process_cpu_seconds_total 41.5\n",
    "a load test": "============ Serving Benchmark Result ============\n"
    "Successful requests:                     50\nBenchmark duration (s):                  61.20\n",
}
WRAPPERS = {
    "compose": "vllm-1  | {}".format,
    "kubernetes": "[pod/vllm-0/server] 2026-09-02T10:00:00.123456789Z {}".format,
    "journal": "Sep 02 10:00:00 gpu01 vllm[4121]: {}".format,
    "grep": "logs/server.log:412:{}".format,
    "docker": lambda line: json.dumps({"log": line + "\n", "stream": "stdout"}),
}
PROMPTS = {
    "a quoted line": f"Name a fruit.\nWhat does this mean: {COUNTERS_LINE}\nName a tree.\n",
    "a line by itself": f"Explain the next line.\n{COUNTERS_LINE}\n",
    "every prompt quotes one": "".join(f"Explain: {line}\n" for line in QUIET_LOG.splitlines()[2:])
    + f"Explain this line: {COUNTERS_LINE}\n" * 3,
    "questions after them": f"{COUNTERS_LINE} Is that good?\n" * 2,
    "a question on figures": "Is draft acceptance = 0.25238 (106 accepted / 420 generated) low?\n",
    "figures to explain": "Explain: draft acceptance = 0.25238 (106 accepted / 420 generated)\n",
    "sums": "Factorise: 1234\nx = 5\nSolve: 3 + x = 9\n12 + 5 =\n10:30:00 in seconds\n",
    "numbered": "1. Name a fruit.\n2: Name a tree.\n[3] Name a bird.\n(4) Name a fish.\n",
    "code": "def add(a, b):\nprint(add(1, 2))\nmax_tokens is what in an API\n",
    "chinese": f"写一首诗。\n解释这行日志。\n{COUNTERS_LINE}\n",
}


def written(tmp_path, text, name="file.txt"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_is_told(name, files):
    assert contents_of(files / name).kinds == KINDS[name]


@pytest.mark.parametrize("name", LOGS)
def test_a_log_is_not_run_as_prompts(name, tmp_path):
    with pytest.raises(UserError, match=r"(output of a server|holds \S+ \w+), not prompts"):
        read_prompts(written(tmp_path, LOGS[name]))


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", ["vllm", "old vllm", "sglang", "llama.cpp"])
def test_nor_is_one_that_another_program_has_wrapped(name, wrapper, tmp_path):
    lines = map(WRAPPERS[wrapper], LOGS[name].splitlines())
    assert Kind.SERVER_OUTPUT in contents_of(written(tmp_path, "\n".join(lines))).kinds


def test_nor_is_a_real_one_or_its_start_alone(engines, tmp_path):
    for name in ("llama-sound.log", "llama-sound.prom"):
        assert contents_of(engines / name).kinds == Kind.SERVER_OUTPUT | Kind.COUNTERS
        start = (engines / name).read_text().splitlines()[:15]
        assert Kind.SERVER_OUTPUT in contents_of(written(tmp_path, "\n".join(start))).kinds


@pytest.mark.parametrize("name", PROMPTS)
def test_honest_prompts_run_whatever_they_quote(name, tmp_path):
    requests = read_prompts(written(tmp_path, PROMPTS[name]))
    assert [request.text for request in requests] == PROMPTS[name].splitlines()


def test_the_bundled_prompts_run():
    assert contents_of(asset("general-prompts.txt")).kinds == Kind.PROMPTS


@pytest.mark.parametrize("name", ["gsm8k-test-200", "humaneval", "self-instruct"])
def test_no_prompt_of_a_public_set_is_a_log_even_alone(name):
    if not SHARED.is_dir():
        pytest.skip("needs the prompts in ../shared/prompts")
    texts = [request.text for request in read_prompts(SHARED / "prompts" / f"{name}.jsonl")]
    assert len(texts) > 100
    assert not [text for text in texts if is_mostly_log(text, has_counters=False)]


def test_a_table_may_hold_lines_of_a_log_as_its_prompts(tmp_path):
    lines = QUIET_LOG.splitlines()[2:3] * 3
    column = written(tmp_path, "\n".join(["prompt", *lines]), "column.csv")
    assert [request.text for request in read_prompts(column)] == lines
    timed = written(tmp_path, "time,prompt\n" + "2026-09-02 10:00:00,Name a fruit.\n" * 3, "t.csv")
    assert [request.text for request in read_prompts(timed)] == ["Name a fruit."] * 3


def test_a_trace_is_told_wherever_its_mark_is_and_when_it_is_cut(tmp_path):
    trace = json.loads(dumps(example("arithmetic")))
    text = json.dumps(dict(reversed(trace.items())), indent=2)
    (tmp_path / "late.txt").write_text(text, encoding="utf-16")
    (tmp_path / "cut.json").write_text(json.dumps(trace)[:500])
    for name in ("late.txt", "cut.json"):
        assert contents_of(tmp_path / name).kinds == Kind.TRACES
    quoting = written(tmp_path, 'What is "format": "dflash2-trace" for?')
    assert contents_of(quoting).kinds == Kind.PROMPTS


@pytest.mark.parametrize("form", ["lines", "list"])
def test_a_large_file_is_told_by_its_start(form, tmp_path):
    rows = [{"request": REQUEST, "response": RESPONSE}] * 6000
    if form == "lines":
        path = json_lines(tmp_path / "log.jsonl", rows)
    else:
        path = written(tmp_path, json.dumps(rows), "log.json")
    contents = contents_of(path)
    assert contents.kinds == ANSWERED
    assert len(contents.prompts.requests) < 1000
    if form == "lines":
        assert kinds_at_a_glance(path) == ANSWERED


@pytest.mark.slow
@pytest.mark.parametrize("command", ["export", "trace"])
def test_a_long_log_is_refused_without_being_held(command, tmp_path):
    path = written(tmp_path, QUIET_LOG * 400_000, "server.log")  # 120 MiB
    words = [path] if command == "export" else ["--prompts", path]
    run = run_command(command, *words, "--out", tmp_path / "out.json", mib=250, seconds=40)
    assert run.status == 2 and "is a log" in run.err
