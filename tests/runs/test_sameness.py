"""A job resumes its own folder and no other, and like is compared with like."""

import json
import shutil
import warnings

import pytest

import tracing
from tests import builders, tiny
from tests.conftest import json_lines, words_for
from tracing.engines import target_hash as hashing
from tracing.format import disk
from tracing.format.trace import Counters, Logged, Run
from tracing.request.models import Models
from tracing.runs import sameness


@pytest.fixture
def local(pair, tmp_path):
    """The tiny pair, with a target of its own that a test may replace."""
    return pair | {"target": str(shutil.copytree(pair["target"], tmp_path / "target"))}


def replace_target(options):
    tiny.target(seed=5).save_pretrained(options["target"])


def tagged(path, tag):
    return json_lines(path, [{"prompt": text, "category": tag} for text in ("one", "two")])


def tags_in(folder):
    return [tracing.load(f"{folder}/000{n}.json").prompt.tags["category"] for n in (0, 1)]


def folder_of(run_id):
    return tracing.list_runs().set_index("id").path[run_id]


def test_every_field_of_a_run_has_one_role():
    roles = [
        sameness.TARGET,
        sameness.DRAFTER,
        sameness.BLOCK,
        sameness.SAMPLING,
        sameness.ENGINE,
        sameness.MACHINE,
        sameness.FOLLOWS_FROM_METHOD,
        sameness.ABOUT_THE_CHECKPOINT,
        sameness.OUTCOME,
    ]
    assert sorted(field for role in roles for field in role) == sorted(Run.model_fields)


@pytest.mark.parametrize("command", ["trace", "replay", "bench"])
def test_a_folder_does_not_resume_on_replaced_weights(command, local, cli, tmp_path):
    log = json_lines(tmp_path / "log.jsonl", [{"prompt": "one", "completion": "abcabc"}])
    if command == "replay":
        del local["max_new_tokens"]
    words = [command, *words_for(local), "--prompts", log, "--out", tmp_path / "out"]
    cli(*words)
    tiny.target().save_pretrained(local["target"])  # new files, with the same weights
    cli(*words)
    assert "weights" not in cli.notices
    replace_target(local)
    assert "other settings (the target's weights)" in cli(*words, status=2)


def test_a_folder_with_no_hash_resumes_says_so_and_is_checked_from_then_on(local, tmp_path):
    out = tmp_path / "out"
    (first,) = tracing.record_many(["one"], out, **local)
    trace = tracing.load(first)
    trace.run.target.hash = None
    trace.save(first)
    header = json.loads((out / ".settings").read_text())
    header["target"]["hash"] = None
    (out / ".settings").write_text(json.dumps(header))

    with pytest.warns(tracing.RequestWarning, match="does not record the target's weights"):
        tracing.record_many(["one", "two"], out, **local)
    with warnings.catch_warnings(action="error"):
        assert tracing.summarize(out).traces == 2  # an unknown hash is not another target
    replace_target(local)
    with pytest.raises(tracing.UserError, match="the target's weights"):
        tracing.record_many(["one", "two", "three"], out, **local)


def test_the_page_starts_a_new_run_for_replaced_weights(local, page_with, prompts):
    page = page_with(local)
    first = page.run_file(prompts)
    assert page.run_file(prompts) == first
    replace_target(local)
    assert page.run_file(prompts) != first


def test_what_drafts_a_trace_again_notices_a_replaced_target(local):
    before = tracing.record("abcabc", **local)
    replace_target(local)
    with pytest.raises(tracing.UserError, match="The trace's target has the hash"):
        tracing.inside(before, [0])
    with pytest.raises(tracing.UserError, match="have changed since the trace was made"):
        tracing.whatif(before, exact=True)
    after = tracing.record("abcabc", **local)
    assert "weights-differ" in set(tracing.doctor([before, after]).code)


def test_a_targets_hash_is_kept_until_its_files_change(local, monkeypatch):
    monkeypatch.setattr(disk, "SETTLED_SECONDS", 0)
    models = Models(target=local["target"])
    first = hashing.target_hash(models)
    with monkeypatch.context() as patch:
        patch.setattr(hashing, "files_hash", None)
        assert hashing.target_hash(models) == first
    replace_target(local)
    assert hashing.target_hash(models) not in (first, None)


def test_new_tags_make_a_new_run_in_the_page(page, tmp_path):
    file = tmp_path / "prompts.jsonl"
    old = page.run_file(tagged(file, "old"))
    new = page.run_file(tagged(file, "new"))
    assert tags_in(folder_of(old)) == ["old", "old"]
    assert tags_in(folder_of(new)) == ["new", "new"]
    assert page.run_file(tagged(file, "old")) == old


def test_a_run_with_no_tags_resumes_in_the_page_and_gets_them(page, tmp_path):
    """The first release kept no tags, even where the file had them."""
    file = json_lines(tmp_path / "prompts.jsonl", [{"prompt": "one"}, {"prompt": "two"}])
    untagged = page.run_file(file)
    assert page.run_file(tagged(file, "new")) == untagged
    assert tags_in(folder_of(untagged)) == ["new", "new"]


def test_new_tags_reach_a_named_folder_without_new_answers(flags, cli, tmp_path):
    words = ["trace", *flags, "--out", tmp_path / "out", "--prompts"]
    cli(*words, tagged(tmp_path / "prompts.jsonl", "old"))
    before = tracing.load(tmp_path / "out" / "0000.json")
    cli(*words, tagged(tmp_path / "prompts.jsonl", "new"))
    assert cli.notices.count("new tags") == 1
    assert tags_in(tmp_path / "out") == ["new", "new"]
    assert tracing.load(tmp_path / "out" / "0000.json").steps == before.steps


def test_a_benchmark_does_not_resume_with_other_reference_answers(flags, cli, tmp_path):
    file = tmp_path / "prompts.jsonl"
    words = ["bench", *flags, "--prompts", file, "--out", tmp_path / "out"]
    json_lines(file, [{"prompt": "one", "answer": "1"}])
    cli(*words)
    json_lines(file, [{"prompt": "one", "answer": "2"}])
    assert "other settings (references)" in cli(*words, status=2)


def test_the_page_replays_a_repaired_servers_log_as_a_new_run(agent, page_with, tmp_path):
    def log(name, accepted):
        timings = {"predicted_n": 9, "draft_n": 8, "draft_n_accepted": accepted}
        response = {"choices": [{"message": {"content": "abcabcab"}}], "timings": timings}
        request = {"messages": [{"role": "user", "content": "a"}], "temperature": 0}
        return json_lines(tmp_path / name, [{"request": request, "response": response}])

    page = page_with(agent)
    faulty = page.run_file(log("faulty.jsonl", 1), "replay_file")
    sound = page.run_file(log("sound.jsonl", 6), "replay_file")
    for run, accepted in ((faulty, 1), (sound, 6)):
        assert tracing.load(f"{folder_of(run)}/0000.json").logged.counters.accepted == accepted
    assert page.run_file(log("faulty.jsonl", 1), "replay_file") == faulty


def replays_of_a_log(**run):
    """Three answers that the server and the replay took the same twenty steps for."""
    counters = Counters(engine="vLLM", steps=20, drafted=140, accepted=40, slots=7)
    traces = [builders.trace(builders.lengths([2] * 20), prompt=(n,), **run) for n in range(3)]
    update = {"kind": "replay", "logged": Logged(counters=counters)}
    return [trace.model_copy(update=update) for trace in traces]


def test_an_ablated_replay_says_nothing_of_the_servers_engine():
    whole = replays_of_a_log()
    ablated = replays_of_a_log(ablation="convolution")
    about_the_engine = {"engines-agree", "engine-differs", "cannot-tell"}
    assert set(tracing.doctor(whole).code) & about_the_engine == {"engines-agree"}
    assert set(tracing.doctor(ablated).code) & about_the_engine == {"cannot-tell"}
    both = set(tracing.doctor(whole + ablated).code)
    assert both & about_the_engine == {"engines-agree", "cannot-tell"}
