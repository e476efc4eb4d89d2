import pandas as pd
import pytest
from dflash import benchmark as authors
from huggingface_hub import constants

from dflash2.timing import microbench
from tracing.engines.pytorch import TransformersEngine
from tracing.features.bench import bench_prompts as datasets

# Where each data set keeps the split that the authors use, a file that must be left alone, and
# a made-up row with the set's columns.
LAYOUTS = {
    "gsm8k": (
        *("main/test-00000-of-00001.parquet", "socratic/test-00000-of-00001.parquet"),
        lambda i: {"question": f"q{i}", "answer": f"So.\n#### 1,00{i}"},
    ),
    "math500": (
        *("test.jsonl", "README.md"),
        lambda i: {"problem": f"q{i}", "solution": "So.", "answer": f"00{i}"},
    ),
    "humaneval": (
        *("openai_humaneval/test-00000-of-00001.parquet", "README.md"),
        lambda i: {"task_id": i, "prompt": f"\n\ndef f{i}():\n    ", "test": "pass"},
    ),
    "mbpp": (
        *("sanitized/test-00000-of-00001.parquet", "full/test-00000-of-00001.parquet"),
        lambda i: {"prompt": f"q{i}", "code": "pass", "test_list": ["pass"]},
    ),
    "mt-bench": (
        *("data/train-00000-of-00001-0123.parquet", "raw/question.jsonl"),
        lambda i: {"prompt_id": i, "prompt": [f"q{i}", "more"], "reference": []},
    ),
}


@pytest.fixture
def data_sets(hub):
    repositories = {}
    for name, (path, other, row) in LAYOUTS.items():
        frame = pd.DataFrame(map(row, range(9)))
        lines = frame.to_json(orient="records", lines=True).encode()
        files = {path: frame.to_parquet() if path.endswith(".parquet") else lines, other: b"no"}
        repositories[authors.DATASETS[name]["load_args"][0]] = files
    hub(repositories)


@pytest.mark.parametrize("name", datasets.DATASETS)
def test_data_sets_are_fetched_worded_and_shuffled_as_by_the_authors(name, data_sets, tmp_path):
    path, _, row = LAYOUTS[name]
    rows = authors._select_dataset([row(i) for i in range(9)], 4)
    requests = datasets.benchmark_requests(name, None, 4, print)
    expected = [authors.DATASETS[name]["format"](entry) for entry in rows]
    wordings = [
        [request.text, *request.follow_ups] if request.follow_ups else request.text
        for request in requests
    ]
    assert wordings == expected
    assert [request.answer for request in requests] == [entry.get("answer") for entry in rows]
    fetched = [x for x in tmp_path.glob("cache/*/snapshots/**/*") if x.is_file()]
    assert [x.as_posix().endswith(path) for x in fetched] == [True]


def test_bench_on_a_hub_data_set_and_then_offline(data_sets, cli, flags, tmp_path, monkeypatch):
    def bench(name, **status):
        words = ["--dataset", name, "--limit", 2, "--out", tmp_path / name, "--json"]
        return cli("bench", *flags, *words, **status)

    arms = bench("mt-bench")["arms"]
    assert [(arm["requests"], arm["accuracy"]) for arm in arms] == [(4, None)] * 2
    assert [arm["accuracy"] for arm in bench("gsm8k")["arms"]] == [0, 0]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert bench("mt-bench")["arms"] == arms
    assert "add --prompts FILE" in bench("mbpp", status=2)


def test_bench_resumes_and_counts_as_traces_do(
    cli, flags, folders, prompts, tmp_path, monkeypatch, home
):
    words = [
        "bench",
        *flags,
        "--drafter",
        folders / "dspark",
        "--prompts",
        prompts,
        "--out",
        tmp_path / "b",
    ]
    answer, calls = TransformersEngine.answer, []

    def counted(self, *arguments):
        calls.append(arguments)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return answer(self, *arguments)

    monkeypatch.setattr(TransformersEngine, "answer", counted)
    cli(*words, status=130)
    arms = cli(*words, "--json")["arms"]
    assert len(calls) == 7 + 3 + 4  # a warm-up and two prompts were left, and plain decoding
    assert [(arm["requests"], arm["speed_up"] > 0) for arm in arms] == [(3, True)] * 3
    cli("trace", *flags, "--prompts", prompts, "--out", tmp_path / "set")
    assert (
        arms[0]["acceptance_length"] == cli("show", tmp_path / "set", "--json")["acceptance_length"]
    )
    assert "Published, not measured here" in (tmp_path / "b" / "report.html").read_text(
        encoding="utf-8"
    )
    assert len(list((home / "benchmarks").glob("*.json"))) == 1
    assert "other settings (--seed)" in cli(*words, "--seed", 1, status=2)


def test_the_micro_benchmark_says_what_it_could_not_time(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(microbench, "BATCHES", (1,))
    monkeypatch.setattr(microbench.torch, "compile", lambda *args, **kwargs: lambda *inputs: 1 / 0)
    rows = cli("bench", "--micro", "--device", "cpu", "--out", tmp_path, "--json")["micro"]
    timed = {row["variant"] for row in rows if row["seconds"]}
    assert timed == {"eager", "torch.topk", "this program"}
    assert {row["variant"] for row in rows if row["skipped"]} == {"compiled", "FlashInfer"}
