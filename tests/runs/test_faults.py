"""A quick part of the fault bench, on the demo pair. benchmarks/faults.py has all of it."""

import shlex

import pytest

import tracing
from tests.planted import FAULTS, FURTHER, HELD_OUT, LAYERS, planted
from tracing.bundled.gallery import example
from tracing.runner.probe import probe, search
from tracing.tables.trace_set import open_set

pytestmark = pytest.mark.demo


def with_fault(name, drafter, folder):
    fault, source = (
        next(one for one in FAULTS + HELD_OUT + FURTHER if one.name == name),
        example("arithmetic"),
    )
    options = planted(fault, drafter, folder)
    return tracing.replay(prompt=source.prompt.text, completion=source.output.text[:170], **options)


def warned(found):
    return list(found.code[found.severity != "note"])


@pytest.mark.parametrize(
    ("name", "drafter", "flags"),
    [
        ("layer ids reversed", "demo", "--set target_layer_ids=1,14,23,28"),
        ("anchor's row drafts", "demo-dflash", "--set sample_from_anchor=false"),
        ("RoPE's layout", "demo-dspark", "--set is_neox_style=false"),
        ("linear RoPE scaling", "demo-dflash", "--set rope_scaling=null"),
    ],
)
def test_the_one_fix_is_found_and_its_printed_command_mends(
    name, drafter, flags, cli, tmp_path, monkeypatch
):
    trace, reads, read = with_fault(name, drafter, tmp_path / "d"), [], search.read_once
    monkeypatch.setattr(search, "read_once", lambda *given: reads.append(1) or read(*given))
    monkeypatch.chdir(tmp_path)
    found = tracing.doctor(trace, probe=True)
    (advice,) = [text for text in found.advice if "`dflash2-lens" in text]
    assert flags in advice and found.attrs["verdict"]["kind"] == "a wrong setting"
    assert "--probe" not in " ".join(found.advice)
    assert len(reads) == 3  # the answer, and the two control texts
    assert ("anchor" in name) == ("block-layout" in warned(tracing.doctor(trace)))
    cli(*shlex.split(advice.split("`")[1].replace("TRACE", str(trace.save("t.json"))))[1:])
    assert tracing.summarize("fixed.json").acceptance_length > 2.5


def test_a_setting_is_followed_to_its_best_value(tmp_path):
    found = probe(open_set(with_fault("layer ids two too low", "demo-dflash", tmp_path)), {})
    assert [one.fix for one in found] == [{"overrides": {"target_layer_ids": [1, 14, 23, 28]}}]


def test_two_wrong_settings_are_both_found_and_a_tied_value_is_not_guessed(tmp_path):
    found = probe(open_set(with_fault("two settings at once", "demo-dspark", tmp_path)), {})
    (wrong,) = [one for one in found if one.severity == "warning"]
    assert "[1, 14, 23, 28] and the mask token" in wrong.evidence
    assert "cannot name the true mask token" in wrong.advice and wrong.fix is None


def test_unrelated_layer_ids_are_a_wrong_setting_and_not_a_broken_drafter(tmp_path):
    trace = with_fault("layer ids all the last", "demo", tmp_path / "d")
    found = probe(open_set(trace), {})
    (wrong,) = [one for one in found if one.severity == "warning"]
    assert wrong.code == "layer-ids"
    assert wrong.fix is None and "cannot name the true layer ids" in wrong.advice
    ids = wrong.advice.split("target_layer_ids=")[1].split()[0].split(",")
    assert all(abs(int(own) - true) <= 3 for own, true in zip(ids, LAYERS, strict=True))
    fixed = tracing.replay(trace, overrides={"target_layer_ids": list(map(int, ids))})
    assert tracing.summarize(fixed).acceptance_length > 2.5


@pytest.mark.parametrize("name", ["norms plus one", "a layer lost"])
def test_a_broken_drafter_gets_no_fix(name, tmp_path):
    trace = with_fault(name, "demo-dflash", tmp_path)
    found = tracing.doctor(trace, probe=True)
    assert found.attrs["verdict"]["kind"] == "a broken drafter"
    assert "cause was not found" in " ".join(found.evidence) and "--set" not in " ".join(
        found.advice
    )
    assert "layer ids (3 values), block layout, " in " ".join(found.evidence)
    assert "each layer id on its own (30 values)" in " ".join(found.evidence)


def test_the_control_prompts_clear_a_sound_drafter_on_text_that_it_never_saw():
    assert "low-acceptance" in warned(tracing.doctor(example("japanese")))
    found = tracing.doctor(example("japanese"), probe=True)
    assert found.attrs["verdict"]["kind"] == "hard text" and "--set" not in " ".join(found.advice)
    assert "not ruled out" in found.attrs["verdict"]["text"]


@pytest.mark.parametrize("name", ["japanese", "fault"])
def test_no_advice_asks_for_a_probe_that_has_run(name):
    before, after = (tracing.doctor(example(name), probe=x) for x in (False, True))
    asked = before.code[before.advice.str.contains("--probe")]
    assert len(asked) >= 2 and set(asked) <= set(after.code)
    assert not after.advice.str.contains("--probe").any()


def test_a_fault_that_passes_the_control_prompts_is_not_ruled_out(tmp_path):
    found = tracing.doctor(with_fault("another activation", "demo-dflash", tmp_path), probe=True)
    assert "Mild damage is not ruled out" in found.attrs["verdict"]["text"]
    (advice,) = found.advice[found.code.isin(["probe", "hard-text"])]
    assert "a wrong setting that it did not try" in advice
