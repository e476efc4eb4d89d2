"""What a release left half done goes on, keeps what it had, and ends as if never interrupted."""

import json
from collections import Counter
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.optim.optimizer import register_optimizer_step_post_hook

import tracing
from tests.released.commands import JOBS, PAIR, status_of, training_in_float32
from tests.released.observe import key_paths
from tests.released.releases import NEWEST, assert_holds, for_releases_with, releases_with
from tests.released.stock_server import responses_in, stock_server

# By the file that the page was given, the same job on the command line.
PAGE_JOBS = {
    "prompts.txt": "prompt-folder",
    "tagged.jsonl": "tagged-set",
    "served.jsonl": "replayed-log",
}


def each_with_its_releases(*names):
    """Pair each file with the releases that stored it. Only the newest one's are quick tests."""
    cases = []
    for name in names:
        for release in releases_with(name):
            marks = () if release == NEWEST else pytest.mark.slow
            cases.append(pytest.param(release, name, id=f"{release}-{name}", marks=marks))
    return cases


def stamps(folder, pattern="*.json"):
    """Return what changes when a file is written again, even with the same bytes."""
    paths = Path(folder).glob(pattern)
    return {path.name: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}


def outcomes(folder):
    """Return what each trace in a folder asked, drafted and answered, by file name."""
    traces = {path.name: tracing.load(path) for path in Path(folder).glob("*.json")}
    return {
        name: (trace.status, trace.kind, trace.prompt.tags, trace.run.seed, trace.fingerprint())
        for name, trace in traces.items()
    }


def finished_stamps(folder):
    complete = {name for name, (status, *_) in outcomes(folder).items() if status == "complete"}
    return {name: stamp for name, stamp in stamps(folder).items() if name in complete}


def uninterrupted(job):
    """Return the folder of the job run to its end: the release's own, if it stored one."""
    folder = Path(f"whole-{job}")
    if not folder.exists():
        assert status_of(JOBS[job], "--out", folder) == 0
    return folder


def assert_was_resumed(folder, before, job):
    whole = outcomes(uninterrupted(job))
    assert 0 < len(before) < len(whole)
    assert before.items() <= stamps(folder).items()
    assert outcomes(folder) == whole


@pytest.mark.parametrize(("release", "job"), each_with_its_releases(*PAGE_JOBS.values()))
def test_a_half_done_folder_resumes_on_the_command_line(release, job, stored):
    before = finished_stamps(job)
    assert status_of(JOBS[job], "--out", job, "--no-selector") == 2
    assert status_of(JOBS[job], "--out", job) == 0
    assert_was_resumed(job, before, job)


@pytest.mark.slow
@pytest.mark.parametrize(("release", "job"), each_with_its_releases(*PAGE_JOBS.values()))
def test_a_half_done_folder_resumes_in_python(release, job, stored):
    before = finished_stamps(job)
    if job == "replayed-log":
        tracing.replay_many("served.jsonl", job, target="target", drafter="drafter", device="cpu")
    else:
        prompts = "tagged.jsonl" if job == "tagged-set" else "prompts.txt"
        tracing.record_many(prompts, job, **PAIR)
    assert_was_resumed(job, before, job)


@pytest.mark.parametrize(("release", "file"), each_with_its_releases(*PAGE_JOBS))
def test_the_page_finds_its_half_done_run_and_resumes_it(release, file, page):
    runs = tracing.list_runs()
    (run,) = runs[runs.name.str.startswith(Path(file).stem)].itertuples()
    before = finished_stamps(run.path)
    job = page.run_file(file)
    assert not job["failed"], job["text"]
    assert job["address"]["run"] == run.id
    assert sorted(tracing.list_runs().id) == sorted(runs.id)
    assert_was_resumed(run.path, before, PAGE_JOBS[file])


def arms_in(folder):
    return json.loads(Path(folder, "results.json").read_bytes())["arms"]


@pytest.mark.parametrize(("release", "job"), each_with_its_releases("bench"))
def test_a_half_done_benchmark_resumes(release, job, stored):
    (before,) = arms_in(job)
    assert status_of(JOBS[job], "--out", job) == 0
    arms = arms_in(job)
    assert (before["prompts_done"], arms[0]["phases"]) == (2, before["phases"])
    whole = [arm["requests"] for arm in arms_in("whole-bench")]
    assert_holds([arm["requests"] for arm in arms], whole)


@for_releases_with("collection")
def test_a_half_done_collection_asks_only_for_what_it_lacks(release, stored):
    log = stored / "collection" / "log.jsonl"
    before = log.read_text()
    with stock_server(responses_in(stored / "served.jsonl")) as server:
        assert status_of(JOBS["collection"], "--server", server.url, "--out", "collection") == 0
    assert server.prompts_asked == ["five", "four"]
    assert log.read_text().startswith(before)
    assert_holds(rows_in(log), rows_in(stored / "whole-collection" / "log.jsonl"))


def rows_in(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


@for_releases_with("collection")
def test_a_collection_replays_as_the_servers_own_log_did(release, stored):
    tracing.replay_many("whole-collection/log.jsonl", "replays", **PAIR)
    assert tracing.steps("replays").equals(tracing.steps("whole-replayed-log"))


def weights_in(folder):
    tensors = load_file(Path(folder, "model.safetensors"))
    return torch.cat([tensors[name].float().flatten() for name in sorted(tensors)])


@for_releases_with("fine-tune")
def test_an_interrupted_fine_tune_goes_on_from_its_last_saved_step(release, stored):
    answers = stamps("fine-tune/work/answers", "*.safetensors")
    whole = json.loads(Path("whole-fine-tune/training.json").read_bytes())
    saved_step, _ = whole["held_out_acceptance_by_step"][0]
    whole_weights = weights_in("whole-fine-tune")
    distance_before = torch.dist(weights_in("fine-tune"), whole_weights)

    steps_by_optimizer = Counter()

    def count_step(optimizer, *arguments):
        steps_by_optimizer[optimizer] += 1

    with training_in_float32(), register_optimizer_step_post_hook(count_step):
        assert status_of(JOBS["fine-tune"], "--out", "fine-tune") == 0

    assert set(steps_by_optimizer.values()) == {whole["steps"] - saved_step}
    assert answers.items() <= stamps("fine-tune/work/answers", "*.safetensors").items()
    resumed = json.loads(Path("fine-tune/training.json").read_bytes())
    assert_holds(resumed, {key: whole[key] for key in ("target", "recipe", "answers", "steps")})
    assert key_paths(resumed) >= key_paths(whole)
    # Processors round differently. Losing the optimizers' state would leave a fifth of the way.
    assert torch.dist(weights_in("fine-tune"), whole_weights) < 0.05 * distance_before
