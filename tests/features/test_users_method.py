"""Every command on the trace of a user's own method."""

import json

import pytest

import dflash2
import tracing
from tests.conftest import words_for
from tests.users_methods import MethodFile
from tracing.bundled.gallery import example
from tracing.features.viewer.acceptance_report import acceptance_report
from tracing.format.trace import OWN_METHOD, Model, dumps
from tracing.report.sentences import sentence
from tracing.runs.tables.outcomes import outcomes
from tracing.runs.tables.trace_set import open_set

PROMPT = "abcabcabd"
HOT = {"temperature": 3, "seed": 1}


@pytest.fixture
def methods(pair, tmp_path):
    return MethodFile(tmp_path / "lab", pair["drafter"])


@pytest.fixture
def traced(methods, pair, tmp_path):
    """Traces a method into a new file, and forgets that the method's file was run."""

    def trace(name, **options):
        made = tracing.record(PROMPT, **pair | {"drafter": methods[name]} | options)
        methods.was_run()
        return made.save(tmp_path / f"{len(list(tmp_path.glob('*.json')))}.json")

    return trace


def as_own(trace):
    """A bundled trace as a method would have made it that passes its drafter's drafts on."""
    drafter = Model(name="wrapper.py:Wrapper", hash="0" * 64)
    changes = {"method": OWN_METHOD, "drafter": drafter, "candidate_walk": False}
    changes |= {"drafter_settings": {}, "checkpoint_settings": {}, "assumed_settings": None}
    return trace.model_copy(update={"run": trace.run.model_copy(update=changes)})


@pytest.mark.parametrize("claimed", [OWN_METHOD, "dflash2", "ngram"])
def test_no_command_runs_the_file_that_a_trace_names(claimed, methods, traced, cli, tmp_path):
    path = traced("repeat")
    fields = json.loads(path.read_text())
    fields["run"]["method"] = claimed
    fields["run"]["drafter"]["name"] = methods["other"]
    path.write_text(json.dumps(fields))
    for command in ("show", "doctor", "whatif", "check"):
        cli(command, path)
    cli("export", path, "--out", tmp_path / "page.html")
    out = ("--out", tmp_path / "out.json")
    for words in (("replay", *out), ("whatif", "--exact"), ("inside", *out), ("doctor", "--probe")):
        cli(*words, path, status=2)
    assert not methods.was_run()


def test_a_command_that_needs_the_method_asks_for_it(traced, cli, tmp_path):
    path = traced("repeat")
    for words in (("replay", "--out", tmp_path / "out.json"), ("whatif", "--exact")):
        printed = cli(*words, path, status=2)
        assert "“methods.py:repeat”" in printed and "--drafter FILE.py:NAME" in printed


def test_the_check_and_the_calibration_need_no_file(methods, traced, cli):
    path = traced("repeat")  # which fills 3 of its 7 slots
    methods.path.unlink()
    assert cli("check", path, "--json")["verdict"] == "identical"
    assert cli("whatif", path, "--calibrate", "--json")["blocks"][0]["speed-up"] > 0


def test_a_replay_keeps_the_block_and_tells_what_changed(methods, traced, cli, tmp_path):
    path = traced("repeat", block_size=3)
    words = ("replay", path, "--drafter", methods["repeat"], "--out", tmp_path / "again.json")
    cli(*words)
    assert "has changed" not in cli.notices
    paths = [[step.path for step in tracing.load(file).steps] for file in (path, words[-1])]
    assert paths[0] == paths[1]

    methods.edit("REPEATS = 3", "REPEATS = 1")
    cli(*words, "--set", "back=2")
    assert "The source of methods.py:repeat has changed" in cli.notices
    assert "back is 2 and was 1" in cli.notices


@pytest.mark.parametrize("name", ["repeat", "Recent", "Mixed"])
def test_exact_what_if_takes_the_steps_of_real_runs(name, methods, traced, cli):
    words = ("--policy", "chain", "--policy", "verify:1", "--policy", "block:3", "--json")
    printed = cli("whatif", traced(name), "--drafter", methods[name], *words)
    real = [traced(name), traced(name, verify=1), traced(name, block_size=3)]
    steps = [row["steps"] for row in printed["policies"]]
    assert steps == [len(tracing.load(path).steps) for path in real]
    assert printed["warnings"] == []


def test_kept_lattices_are_those_of_the_traces_own_version(methods, traced, cli):
    path = traced("repeat")
    words = ("whatif", path, "--policy", "chain", "--json")
    (before,) = cli(*words, "--drafter", methods["repeat"])["policies"]
    methods.edit("REPEATS = 3", "REPEATS = 0")
    edited = cli(*words, "--drafter", methods["repeat"])
    assert before["verified_per_step"] > edited["policies"][0]["verified_per_step"] == 0
    assert "The source of methods.py:repeat has changed" in edited["warnings"][0]
    methods.was_run()
    assert cli(*words)["policies"] == [before]
    assert not methods.was_run()


def test_a_policy_of_ones_own_gets_each_step_in_its_own_shape(methods, traced):
    shapes = set()

    def policy(lattice, *_):
        shapes.add((lattice.candidates.shape[1] if lattice.path else 0, lattice.unary is not None))
        return []

    tracing.whatif(traced("Mixed"), policies=[policy], drafter=methods["Mixed"])
    drafters = max(shapes)
    assert drafters[0] > 1 and drafters[1]
    assert {shape for shape in shapes if shape[0]} == {(1, False), drafters}


@pytest.mark.parametrize("policy", ["tree:4", "viterbi", "oracle", "cutoff:0.2", "no-selector"])
def test_a_policy_that_cannot_apply_says_so(policy, methods, traced, cli):
    words = ("--policy", policy, "--drafter", methods["repeat"])
    printed = cli("whatif", traced("repeat"), *words, status=2)
    assert f"{policy} does not apply to your own method" in printed


def test_a_method_that_beats_lookup_is_not_advised_to_look_up(pair):
    plain = tracing.record(PROMPT, **pair | {"drafter": "none"}).text_ids

    def knows(tokens, slots):
        return plain[len(tokens) :][: min(slots, 5)]

    trace = tracing.record(PROMPT, **pair | {"drafter": knows})
    (advice,) = tracing.whatif(trace, exact=True, drafter=knows)["fewest_steps"].to_dict("records")
    assert advice["best"] == "chain"
    assert list(advice["settings"]) == ["This program"]


@pytest.mark.parametrize("options", [{}, HOT])
@pytest.mark.parametrize("name", ["repeat", "Recent", "Mixed"])
def test_nothing_is_said_of_another_method(name, options, traced, cli):
    path = traced(name, **options)
    trace = tracing.load(path)
    diagnosis = cli("doctor", path, "--json")
    said = [diagnosis["verdict"]["text"], cli("whatif", path), cli("show", path)]
    said += map(sentence, [trace] * len(trace.steps), trace.steps, outcomes(trace))
    for word in ("DFlash", "DSpark", "Markov", "ookup", "weights"):
        assert word not in " ".join(said)
    assert diagnosis["verdict"]["kind"] == "too little evidence"


def test_quick_estimates_say_when_they_leave_out_steps(pair, cli, tmp_path):
    def sometimes(tokens, slots):
        return tokens[-1:] if len(tokens) % 2 else []

    trace = tracing.record(PROMPT, **pair | {"drafter": sometimes})
    printed = " ".join(cli("whatif", trace.save(tmp_path / "trace.json")).split())
    assert "Only the steps that drafted are counted" in printed


def test_a_draft_is_overruled_only_where_transition_scores_chose_it():
    trace = as_own(example("prose").model_copy(deep=True))
    causes = [outcome.cause for outcome in outcomes(trace)]
    index = causes.index("overruled")
    trace.steps[index].scores = None
    assert outcomes(trace)[index].cause == "not picked"


def test_the_doctor_finds_drafts_that_are_one_slot_off(pair):
    options = pair | {"max_new_tokens": 40, "repetition_penalty": 3}
    plain = tracing.record(PROMPT, **options | {"drafter": "none"}).text_ids

    def late(tokens, slots):
        return plain[len(tokens) - 1 :][:slots]

    findings = tracing.doctor(tracing.record(PROMPT, **options | {"drafter": late}))
    assert "off by one" in findings.set_index("code").advice["block-layout"]


def test_the_doctor_says_when_a_method_drafts_in_vain(pair):
    options = pair | {"max_new_tokens": 30}
    wrong = tracing.doctor(tracing.record(PROMPT, **options | {"drafter": lambda *_: [0]}))
    silent = tracing.doctor(tracing.record(PROMPT, **options | {"drafter": lambda *_: []}))
    assert wrong.attrs["verdict"]["text"].startswith("Few of this method's drafts are accepted.")
    assert silent.attrs["verdict"]["text"].startswith("The method drafted nothing.")


def test_fetching_runs_no_method(methods, pair, cli):
    printed = cli("fetch", "--target", pair["target"], "--drafter", methods["Mixed"])
    assert "methods.py:Mixed was not run" in printed
    assert not methods.was_run()


def test_what_needs_a_checkpoint_refuses_a_method(methods, traced, pair, cli, tmp_path):
    named = ("--drafter", methods["Mixed"])
    assert "trace that drafter alone" in cli("doctor", traced("Mixed"), "--probe", status=2)
    assert "Only a DFlash2" in cli("inside", traced("Mixed"), "--step", 0, *named, status=2)
    bundled = tracing.record(PROMPT, **pair).save(tmp_path / "bundled.json")
    assert "Drop --drafter" in cli("doctor", bundled, "--probe", *named, status=2)
    assert "Drop --drafter" in cli("inside", bundled, "--step", 0, *named, status=2)
    words = ("--target", pair["target"], "--self-prompts", 40, "--out", tmp_path / "trained")
    assert "no weights" in cli("train", "--init", methods["Mixed"], *words, status=2)


def test_two_versions_of_a_file_are_told_apart(methods, traced, cli):
    paths = [traced("repeat")]
    methods.edit("REPEATS = 3", "REPEATS = 1")
    paths.append(traced("repeat"))
    verdict = cli("compare", *paths).splitlines()[0]
    for label, path in zip("AB", paths, strict=True):
        version = tracing.load(path).run.drafter.hash[:8]
        assert f"{label} (methods.py:repeat, version {version})" in verdict


@pytest.mark.parametrize("command", ["trace", "bench"])
def test_a_folder_is_not_resumed_with_an_edited_method(
    command, methods, pair, prompts, cli, tmp_path
):
    flags = words_for(pair | {"drafter": methods["repeat"], "max_new_tokens": 4})
    words = (command, *flags, "--prompts", prompts, "--out", tmp_path / "set")
    cli(*words)
    cli(*words)
    methods.edit("REPEATS = 3", "REPEATS = 1")
    reason = {"trace": "the method's source", "bench": "methods.py:repeat has changed"}[command]
    assert reason in cli(*words, status=2)


def test_a_benchmark_times_steps_of_every_shape(methods, pair, prompts, cli, tmp_path):
    options = pair | {"drafter": methods["Mixed"], "block_size": 3, "max_new_tokens": 24}
    cli("bench", *words_for(options), "--prompts", prompts, "--limit", 1, "--out", tmp_path / "out")
    arm, _ = json.loads((tmp_path / "out" / "results.json").read_text())["arms"]
    assert arm["drafter"] == "methods.py:Mixed"
    assert arm["phases"]["backbone"] > 0 and arm["phases"]["verify"] > 0


def test_recall_gains_nothing_from_candidates_that_a_slot_lacks(pair):
    def wrong(tokens, slots):
        if len(tokens) % 2:
            return [0] * slots
        return dflash2.Draft.of([0], [[0, 1, 2]])

    trace = tracing.record(PROMPT, **pair | {"drafter": wrong})
    assert not {0, 1, 2} & set(trace.output.token_ids)
    (chart,) = [block for block in acceptance_report(open_set(trace)) if block["title"] == "Recall"]
    assert chart["figure"]["data"][0]["z"] == [[0, 0, 0]] * 7


def test_a_benchmark_refuses_two_methods_of_one_name(methods, pair, prompts, cli, tmp_path):
    twin = MethodFile(tmp_path / "twin", pair["drafter"])
    both = ("--drafter", methods["repeat"], "--drafter", twin["repeat"])
    printed = cli("bench", *both, "--prompts", prompts, "--out", tmp_path / "bench", status=2)
    assert "Two of the methods are named methods.py:repeat" in printed


def test_redaction_removes_a_methods_name_and_settings(traced, cli, tmp_path):
    path = traced("Mixed")
    trace = tracing.load(path)
    trace.run.drafter_settings = {"phrase": "zebra"}
    cli("export", trace.save(path), "--redact", "--out", tmp_path / "redacted.json")
    redacted = tracing.load(tmp_path / "redacted.json")
    assert b"zebra" not in dumps(redacted) and b"methods.py" not in dumps(redacted)
    assert list(tracing.steps(redacted).cause) == list(tracing.steps(trace).cause)
