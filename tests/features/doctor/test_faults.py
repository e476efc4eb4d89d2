"""What the doctor concludes from probes of the demo pair. benchmarks/faults.py has more faults.

Each test of a conclusion runs twice: on a recorded probe, which needs no model, and on a live one.
"""

import shlex
from functools import cache

import pytest

import tracing
from tests.conftest import slow_but
from tests.planted import LAYERS
from tests.probes import cases
from tracing.features.doctor.examination import examine
from tracing.features.doctor.probing.conclusion import conclusion
from tracing.request.flags import for_the_command_line
from tracing.runs.tables.trace_set import open_set

ONE_FIX = {
    "layer ids reversed": "--set target_layer_ids=1,14,23,28",
    "anchor's row drafts": "--set sample_from_anchor=false",
    "RoPE's layout": "--set is_neox_style=false",
    "linear RoPE scaling": "--set rope_scaling=null",
}


@cache
def recorded(case):
    """The doctor's findings, with the recorded experiment in place of the search."""
    trace = cases.recorded_trace(case)
    experiment = cases.recorded_experiment(case)
    diagnosis = examine(open_set(trace), experiments=[conclusion(experiment)])
    return cases.Probe(trace, experiment, cases.findings_frame(diagnosis))


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    """Probes a case with the real models, once for all the tests."""

    @cache
    def probe(case):
        return cases.probe_live(cases.run_case(case, tmp_path_factory.mktemp("planted")))

    return probe


@pytest.fixture(
    params=["recorded", pytest.param("live", marks=[pytest.mark.slow, pytest.mark.demo])]
)
def probe(request, live):
    return live if request.param == "live" else recorded


def warned(findings):
    return list(findings.code[findings.severity != "note"])


def printed_command(findings):
    (advice,) = [text for text in findings.advice if "`dflash2-lens replay" in text]
    return advice.split("`")[1]


def advised_layer_ids(finding):
    ids = for_the_command_line(finding.advice).split("target_layer_ids=")[1].split()[0].rstrip(",")
    return [int(layer) for layer in ids.split(",")]


@pytest.mark.parametrize("case", ONE_FIX)
def test_the_one_fix_is_found(case, probe):
    findings = probe(case).findings
    assert ONE_FIX[case] in printed_command(findings)
    assert findings.attrs["verdict"]["kind"] == "a wrong setting"
    assert "--probe" not in " ".join(findings.advice)
    assert ("anchor" in case) == ("block-layout" in warned(tracing.doctor(probe(case).trace)))


@pytest.mark.parametrize(("case", "config_is_wrong"), [("fault", False), ("RoPE's layout", True)])
def test_a_config_is_blamed_only_if_the_run_did_not_override_it(case, config_is_wrong, probe):
    advice = conclusion(probe(case).experiment).advice
    assert ("config.json" in advice) == config_is_wrong


def test_a_setting_is_followed_to_its_best_value(probe):
    finding = conclusion(probe("layer ids two too low").experiment)
    assert finding.fix == {"overrides": {"target_layer_ids": [1, 14, 23, 28]}}


def test_two_wrong_settings_are_both_found_and_a_tied_value_is_not_guessed(probe):
    finding = conclusion(probe("two settings at once").experiment)
    assert finding.severity == "warning"
    assert "[1, 14, 23, 28] and the mask token" in finding.evidence
    assert "cannot name the right mask token" in finding.advice
    assert finding.fix is None


def test_unrelated_layer_ids_are_a_wrong_setting_and_not_a_broken_drafter(probe):
    finding = conclusion(probe("layer ids all the last").experiment)
    assert (finding.code, finding.severity, finding.fix) == ("layer-ids", "warning", None)
    assert "cannot name the right layer ids" in finding.advice
    assert advised_layer_ids(finding) == pytest.approx(LAYERS, abs=3)


@pytest.mark.parametrize("case", ["norms plus one", "a layer lost"])
def test_a_broken_drafter_gets_no_fix(case, probe):
    findings = probe(case).findings
    evidence = " ".join(findings.evidence)
    assert findings.attrs["verdict"]["kind"] == "a broken drafter"
    assert "--set" not in " ".join(findings.advice)
    assert "cause was not found" in evidence
    assert "layer ids (3 values), block layout, " in evidence
    assert "each layer id on its own (30 values)" in evidence


def test_the_control_prompts_clear_a_sound_drafter_on_text_that_it_never_saw(probe):
    assert "low-acceptance" in warned(tracing.doctor(probe("japanese").trace))
    findings = probe("japanese").findings
    assert findings.attrs["verdict"]["kind"] == "hard text"
    assert "not ruled out" in findings.attrs["verdict"]["text"]
    assert "--set" not in " ".join(findings.advice)


@pytest.mark.parametrize("case", ["japanese", "fault"])
def test_no_advice_asks_for_a_probe_that_has_run(case, probe):
    before = cases.findings_frame(examine(open_set(probe(case).trace)))
    after = probe(case).findings
    asked = before.code[before.advice.str.contains("--probe")]
    assert len(asked) >= 2
    assert set(asked) <= set(after.code)
    assert not after.advice.str.contains("--probe").any()


def test_a_fault_that_passes_the_control_prompts_is_not_ruled_out(probe):
    findings = probe("another activation").findings
    assert "A small fault is not ruled out" in findings.attrs["verdict"]["text"]
    (advice,) = findings.advice[findings.code.isin(["probe", "hard-text"])]
    assert "a wrong setting that it did not try" in advice


@pytest.mark.parametrize("case", ["arithmetic", "prose"])
def test_probing_a_healthy_run_raises_no_warning(case, probe):
    assert not warned(probe(case).findings)


@pytest.mark.parametrize("case", cases.LAYER_SHIFTS)
def test_the_probe_finds_layer_ids_that_are_off_by_one(case, probe):
    assert not warned(tracing.doctor(probe(case).trace))
    findings = probe(case).findings  # on one answer, it may be only a note
    assert findings.attrs["verdict"]["kind"] != "sound"
    advice = findings.advice[findings.code == "layer-ids"]
    assert "--set target_layer_ids=1,14,23,28" in " ".join(advice)


def test_a_wrong_rope_is_named_and_the_checkpoints_own_helps(probe):
    findings = probe(cases.OVERRIDDEN_THETA).findings
    evidence = findings.evidence[(findings.code == "rope") & (findings.severity != "note")]
    assert "checkpoint's own rope_parameters" in " ".join(evidence)


@pytest.mark.slow
@pytest.mark.demo
@pytest.mark.parametrize("case", ONE_FIX)
def test_the_printed_command_mends_and_each_text_was_read_once(
    case, live, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    probe = live(case)
    assert probe.texts_read == 3  # the answer, and the two control texts
    command = printed_command(probe.findings).replace("TRACE", str(probe.trace.save("t.json")))
    cli(*shlex.split(command)[1:])
    assert tracing.summarize("fixed.json").acceptance_length > 2.5


@pytest.mark.slow
@pytest.mark.demo
def test_the_layer_ids_that_the_probe_comes_nearest_with_draft_well(live):
    probe = live("layer ids all the last")
    ids = advised_layer_ids(conclusion(probe.experiment))
    fixed = tracing.replay(probe.trace, overrides={"target_layer_ids": ids})
    assert tracing.summarize(fixed).acceptance_length > 2.5


@pytest.mark.demo
@pytest.mark.parametrize("case", slow_but("linear RoPE scaling", cases.CASES))
def test_a_live_probe_measures_what_was_recorded(case, live):
    """If the search was changed on purpose, run `python -m tests.probes.make`."""
    now = live(case)
    then = recorded(case)
    assert now.experiment.tried == then.experiment.tried
    assert conclusion(now.experiment).fix == conclusion(then.experiment).fix
    assert warned(now.findings) == warned(then.findings)
    assert now.findings.attrs["verdict"]["kind"] == then.findings.attrs["verdict"]["kind"]
    assert likelihoods(now.experiment) == pytest.approx(likelihoods(then.experiment), abs=0.01)


def likelihoods(experiment):
    """The likelihood of the text at each anchor, with the drafter as it is and at its best."""
    trials = [trial for trial in (experiment.baseline, experiment.best) if trial]
    scores = [score for trial in trials for score in trial.user_answers + trial.control]
    return [likelihood for score in scores for likelihood in score.likelihoods]
