"""What a user stored with a release opens whole, and what was half done goes on."""

import json
from pathlib import Path

import tracing
from tests.released.observe import FLAGS, PAIR
from tracing.format.results import load_results
from tracing.request.options import resolve
from tracing.request.prompt_files import read_prompts
from tracing.runner.batch import job_mark
from tracing.store.benchmarks import saved_benchmarks


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.json")}


def test_a_saved_run_is_listed_and_opens(stored):
    (run,) = tracing.list_runs().query("name == 'one'").itertuples()
    assert tracing.summarize(run.id).tokens == 20


def test_the_apps_half_done_set_is_found_again_and_resumes_under_its_id(stored):
    mark = job_mark(read_prompts("prompts.txt"), resolve(PAIR))
    (run,) = [run for run in tracing.list_runs().itertuples() if run.path.endswith(mark)]
    assert (run.traces, len(tracing.record_many("prompts.txt", run.path, **PAIR))) == (1, 4)
    assert tracing.summarize(run.id).traces == 4


def test_a_half_done_prompt_folder_resumes(stored, cli):
    before, words = contents("prompt-folder"), ["trace", *FLAGS, "--prompts", "prompts.txt"]
    assert "other settings (seed)" in cli(*words, "--out", "prompt-folder", "--seed", 1, status=2)
    assert "Saved 4 traces" in cli(*words, "--out", "prompt-folder")
    assert len(before) == 2 and before.items() <= contents("prompt-folder").items()


def test_a_half_done_benchmark_resumes(stored, cli):
    (before,) = load_results(Path("bench/results.json")).arms
    cli("bench", *FLAGS, "--prompts", "prompts.txt", "--out", "bench")
    now, whole = (load_results(Path(name, "results.json")) for name in ("bench", "whole-bench"))
    assert (before.prompts_done, now.arms[0].phases) == (2, before.phases)
    assert [arm.requests for arm in now.arms] == [arm.requests for arm in whole.arms]


def test_a_finished_benchmark_is_listed_and_reported_unchanged(stored, cli):
    (copy,) = saved_benchmarks().values()
    arms = cli("bench", *FLAGS, "--prompts", "prompts.txt", "--out", "whole-bench", "--json")[
        "arms"
    ]
    assert [arm["tokens_per_second"] for arm in arms] == [
        80 / arm["seconds"] for arm in json.loads(copy.read_text())["arms"]
    ]


def test_a_trained_drafter_drafts_as_it_did(stored):
    then, now = tracing.load("prompt-folder/0000.json"), tracing.record("one", **PAIR)
    assert (now.run.drafter, now.fingerprint()) == (then.run.drafter, then.fingerprint())
    assert tracing.summarize(now).acceptance_length > 1.5
