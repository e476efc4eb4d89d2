"""The doctor gives one next step, and leaves out of its report what would only be noise."""

import pytest

import tracing
from tests.builders import lengths, trace
from tests.features.doctor.answers import answer, answers, copying
from tracing.bundled.gallery import example


def saved(folder, traces):
    return [made.save(folder / f"{number:04}.json") for number, made in enumerate(traces)]


def next_step(traces):
    return tracing.doctor(traces).attrs["next_step"]


def test_each_door_gives_the_next_step_and_the_segments(cli, page, tmp_path):
    files = saved(tmp_path, answers("sums", 4, 0.9) + answers("poems", 6, 0.4))
    attrs = tracing.doctor(files).attrs
    as_json = cli("doctor", *files, "--json")
    verdict, advice, *rest = cli("doctor", *files).split("\n\n")
    (shown,) = page.call("whole_set", scope=page.open(*files))["verdicts"]

    assert attrs["next_step"].endswith("a drafter for the prompts with category “poems”.")
    for_any_door = attrs["next_step"].replace("`doctor(probe=True)`", "{}")
    assert as_json["next_step"] == for_any_door.format("`doctor --probe`")
    assert advice == f"Next step: {as_json['next_step']}"
    assert shown["advice"] == "Next step: " + for_any_door.format("“Probe likely fixes”")
    assert verdict.startswith(f"{shown['lead']} {shown['text']}")
    assert as_json["segments"] == cli("show", *files, "--json")["segments"]
    assert [segment["value"] for segment in attrs["segments"]][:2] == ["poems", "sums"]
    assert "poems" in rest[-1] and "sums" in rest[-1]
    assert {number for number, _ in shown["where"][0]} == set(range(4, 10))


def test_lookup_is_the_next_step_where_it_would_save_many_steps():
    assert "`drafter='ngram'`" in next_step(copying(0.55))
    assert "probe" in next_step(answer(0.55))


def test_a_fault_comes_before_lookup():
    for failing in (example("fault"), copying(0.05)):
        assert "lookup-better" in set(tracing.doctor(failing).code)
        assert "ngram" not in next_step(failing)


def test_lookup_is_not_advised_for_doing_well_on_a_loop():
    looping = trace(lengths([1] * 200), method="dflash", selector=False)
    findings = tracing.doctor([looping, answer(0.9, slots=7)])
    assert "lookup-better" in set(findings.code)
    assert "ngram" not in findings.attrs["next_step"]


def test_the_next_step_of_a_fault_is_the_advice_on_its_cause_and_is_printed_once(cli):
    advice = next(
        finding["advice"]
        for finding in cli("doctor", "example-fault", "--json")["findings"]
        if finding["code"] == "layer-ids"
    )
    printed = cli("doctor", "example-fault")
    assert printed.count(advice) == 1
    places = [printed.index(part) for part in (f"Next step: {advice}", "Warning:", "Notes")]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("examples", "code", "is_shown"),
    [
        (["arithmetic"], "selector-gain", True),
        (["fault"], "selector-gain", False),
        (["prose"], "late-slots", True),
        (["fault"], "late-slots", False),
        (["japanese"], "late-slots", False),
        (["arithmetic", "code", "prose", "rescue"], "two-definitions", False),
    ],
)
def test_noise_stays_in_json_and_python(examples, code, is_shown, cli):
    names = [f"example-{name}" for name in examples]
    assert code in set(tracing.doctor(names).code)
    assert code in [finding["code"] for finding in cli("doctor", *names, "--json")["findings"]]
    assert (code in cli("doctor", *names)) == is_shown


def test_the_quick_estimate_advises_verifying_fewer_drafts_and_nothing_on_blocks(cli, tmp_path):
    calibrated = example("prose").model_copy(deep=True)
    calibrated.run.verify_seconds = [0.01 * width for width in range(1, 10)]
    findings = cli("doctor", calibrated.save(tmp_path / "t.json"), "--json")["findings"]
    (late,) = (finding for finding in findings if finding["code"] == "late-slots")
    assert late["advice"].startswith("Try --verify 1.")
    assert "block" not in str(findings)
