"""What a user stored with a release opens whole."""

import gzip
import json
from pathlib import Path

import pytest

import tracing
from tests.released.commands import JOBS, PAIR, json_of
from tests.released.releases import assert_holds, for_every_release, for_releases_with


def json_in(path):
    data = Path(path).read_bytes()
    return json.loads(gzip.decompress(data) if str(path).endswith(".gz") else data)


def trace_files(run):
    return sorted(Path(run.path).glob("0*"))


@for_every_release
def test_every_trace_keeps_every_field_when_it_is_opened_and_saved(release, tmp_path):
    contents = {
        path: json_in(path) for path in release.files.rglob("*.json*") if path.suffix != ".jsonl"
    }
    traces = {
        path: then for path, then in contents.items() if then.get("format") == "dflash2-trace"
    }
    assert traces
    for path, then in traces.items():
        saved_again = tracing.load(path).save(tmp_path / "again.json")
        assert_holds(json_in(saved_again), then, (path,))


@for_every_release
def test_saved_runs_are_listed_and_open_by_their_ids(release, stored):
    runs = tracing.list_runs()
    assert sorted(map(Path, runs.path)) == sorted((stored / "home" / "runs").iterdir())
    for run in runs.itertuples():
        assert tracing.summarize(run.id).traces == run.traces == len(trace_files(run))
    (single_id,) = runs.id[runs.name == "one"]
    assert tracing.summarize(single_id).tokens == PAIR["max_new_tokens"]


@for_releases_with("whole-tagged-set")
def test_runs_keep_the_ids_names_and_settings_in_their_headers(release, stored):
    runs = [*json_of("runs")["runs"], *json_of("runs whole-tagged-set")["runs"]]
    for run in runs:
        header = json_in(Path(run["path"], ".settings"))
        about = header.pop("run")
        assert (run["id"], run["name"]) == (about["id"], about["name"])
        assert_holds(run["settings"], header)


@for_every_release
def test_the_page_lists_and_opens_the_saved_runs_and_benchmarks(release, stored, page):
    runs = tracing.list_runs()
    library = page.library()
    assert sorted(run["id"] for run in library["saved"]) == sorted(runs.id)
    for run in runs.itertuples():
        for number, path in enumerate(trace_files(run), 1):
            assert page.steps_shown(run.id, number) == len(json_in(path)["steps"])
    (benchmark,) = library["benchmarks"]
    drafted, _ = json_in("whole-bench/results.json")["arms"]
    assert f"{80 / drafted['seconds']:.1f}" in figures_shown(page.benchmark(benchmark), ".1f")


def figures_shown(value, style):
    """Return all the text of an answer to the page, with its fractions written in one style."""
    rounded = json.loads(json.dumps(value), parse_float=lambda text: format(float(text), style))
    return json.dumps(rounded)


@for_releases_with("home/counters")
def test_the_page_shows_saved_counters_as_it_shows_their_source(release, page):
    (name,) = page.library()["counters"]
    shown = page.counters(name)
    length = tracing.engine_counters("counters/vllm.log").acceptance_length
    assert f"{length:.2f}" in figures_shown(shown, ".2f")
    assert shown == page.counters(page.open_file("counters/vllm.log")["log"])


@for_every_release
def test_a_finished_benchmark_is_reported_unchanged(release, stored):
    arms = json_in("whole-bench/results.json")["arms"]
    reported = json_of(JOBS["bench"], "--out", "whole-bench")["arms"]
    assert [arm["tokens_per_second"] for arm in reported] == [80 / arm["seconds"] for arm in arms]


@for_every_release
def test_a_trained_drafter_drafts_as_it_did(release, stored):
    then = tracing.load("prompt-folder/0000.json")
    now = tracing.record("one", **PAIR)
    assert (now.run.drafter, now.fingerprint()) == (then.run.drafter, then.fingerprint())
    assert tracing.summarize(now).acceptance_length > 1.5


@for_releases_with("whole-fine-tune")
def test_a_fine_tuned_drafter_accepts_as_much_as_its_training_measured(release, stored):
    paths = tracing.record_many(
        "general.txt", "general", **PAIR | {"drafter": "whole-fine-tune", "max_new_tokens": 12}
    )
    measured = json_in("whole-fine-tune/training.json")["acceptance"]["general"]["after"]
    assert tracing.summarize(paths).acceptance_length == pytest.approx(measured, abs=0.01)


@for_releases_with("insides.json")
def test_stored_insides_are_what_the_drafter_gives_now(release, stored):
    then = tracing.load("insides.json")
    now = tracing.inside("whole-tagged-set/0000.json")
    step_then = then.steps[0].inside
    step_now = now.steps[0].inside
    for slot, prediction in enumerate(step_then.predictions[0]):
        assert step_now.predictions[0][slot].ids == prediction.ids
        assert step_now.attention[0][slot] == pytest.approx(step_then.attention[0][slot], abs=0.01)
        assert step_now.neighbour[0][slot] == pytest.approx(step_then.neighbour[0][slot], abs=0.01)


@for_releases_with("excerpt.json")
def test_an_excerpt_is_drafted_again_as_it_was(release, stored):
    paths_then = [step.path for step in tracing.load("excerpt.json").steps]
    assert [step.path for step in tracing.replay("excerpt.json").steps] == paths_then
