"""Which texts a probe counts, which traces it takes, and what it says with no control."""

import pytest
import torch

import tracing
from dflash2 import save_drafter
from tests import builders, tiny
from tracing.bundled.gallery import example
from tracing.features.doctor.examination import examine
from tracing.features.doctor.experiment import Change, Experiment, TextScore, Trial
from tracing.features.doctor.probing.answers import can_be_a_control, can_be_scored
from tracing.features.doctor.probing.conclusion import conclusion
from tracing.features.doctor.probing.sample import Sample
from tracing.runs.tables.trace_set import open_set

SENTENCE = list(range(10, 30))
OTHER_TAPS = Change("layer-ids", "layer ids", "the layer ids [2]", {"target_layer_ids": [2]})


def answer(ids, tokens_a_step=1):
    """A trace with this answer after its first token, in steps of one length."""
    chunks = [ids[start : start + tokens_a_step] for start in range(0, len(ids), tokens_a_step)]
    steps = [
        builders.step([*chunk[:-1], *[1] * (8 - len(chunk))], len(chunk) - 1, chunk[-1])
        for chunk in chunks
    ]
    trace = builders.trace(steps)
    trace.output.text = "words"
    return trace


def varied(tokens, tokens_a_step):
    return answer(list(range(10, 10 + tokens)), tokens_a_step)


@pytest.mark.parametrize(
    ("ids", "text", "counts"),
    [
        (list(range(64)), "words", True),
        ([*range(52), *range(12)], "words", True),
        ([198] * 64, "\n" * 64, False),
        (list(range(64)), " \n\t", False),
        (list(range(20)), "words", False),
        ((SENTENCE * 4)[:64], "words", False),
        ([*range(40), *[198] * 24], "words", False),
    ],
    ids=["varied", "one repeat", "newlines", "blank", "short", "a sentence again", "runs dry"],
)
def test_a_control_must_be_worth_predicting(ids, text, counts):
    assert can_be_a_control(ids, text) == counts


def test_a_users_answer_counts_unless_it_loops_or_is_blank():
    assert can_be_scored(varied(3, 1))
    assert can_be_scored(example("japanese"))
    assert not can_be_scored(answer([5, *[198] * 20]))
    assert not can_be_scored(answer(SENTENCE * 3))
    assert not can_be_scored(answer([*range(100, 300), *SENTENCE * 4]))
    blank = varied(40, 1)
    blank.output.text = "\n \n"
    assert not can_be_scored(blank)


def saved(traces, folder):
    for number, trace in enumerate(traces):
        trace.save(folder / f"{number:04}.json")
    return open_set(folder)


def test_the_worst_traces_are_taken_but_no_short_one_and_no_loop(tmp_path):
    traces = [varied(60, 6), varied(2, 1), answer([7] * 40), varied(60, 3)]
    traces += [varied(60, 5), varied(60, 2), answer([7] * 90), varied(200, 4)]
    sample = Sample.worst_of(saved(traces, tmp_path))
    assert sample.scored_part() == (
        "the last 160 tokens of 0005.json, 0003.json, 0007.json and 0004.json "
        "(the worst 4 of the 8 traces)"
    )
    assert sample.place() is None
    assert sample.only(5).place() == tmp_path / "0005.json"


def test_short_answers_fill_the_places_that_are_left(tmp_path):
    sample = Sample.worst_of(saved([varied(2, 1), varied(20, 4), varied(60, 6)], tmp_path))
    assert list(sample.by_number) == [2, 1, 0]
    assert sample.place() == tmp_path


def test_only_the_worst_traces_drafter_is_probed():
    other = varied(60, 2)
    other.run.drafter.hash = "b" * 64
    sample = Sample.worst_of(open_set([varied(60, 3), other, varied(60, 4)]))
    assert sample.names() == "the 2nd trace"


def scores(accepted, nats=-3.0):
    """The score of one text, with `accepted` of three drafts accepted at every anchor."""
    likelihoods = [nats + 0.01 * (anchor // 16) * nats for anchor in range(64)]
    return [TextScore(likelihoods, [accepted] * 64, slots=3)]


def concluded(baseline, best=None):
    finding = conclusion(Experiment(baseline, best, {"layer ids": 3}, None))
    verdict = examine(open_set(example("arithmetic")), experiments=[finding]).verdict
    return finding, verdict.kind


@pytest.mark.parametrize("accepted", [0, 3])
def test_with_no_control_a_drafter_is_neither_cleared_nor_condemned(accepted):
    finding, verdict = concluded(Trial([], user_answers=scores(accepted), control=[]))
    assert (finding.code, finding.severity) == ("no-control", "note")
    assert verdict == "too little evidence"


def test_with_no_control_a_setting_that_clearly_helps_is_still_reported():
    before = Trial([], user_answers=scores(0), control=[])
    finding, verdict = concluded(
        before, Trial([OTHER_TAPS], user_answers=scores(1, -1.0), control=[])
    )
    assert finding.fix == {"overrides": {"target_layer_ids": [2]}}
    assert "could not confirm" in finding.evidence
    assert verdict == "a wrong setting"


def test_with_no_control_a_setting_that_only_makes_the_text_likelier_is_no_lead():
    likelier = Trial([OTHER_TAPS], user_answers=scores(0, -1.0), control=[])
    finding, _ = concluded(Trial([], user_answers=scores(0), control=[]), likelier)
    assert (finding.code, finding.fix) == ("no-control", None)


def test_a_drafter_that_fails_only_on_arithmetic_is_not_called_broken():
    finding, verdict = concluded(Trial([], user_answers=scores(3), control=scores(1)))
    assert (finding.code, verdict) == ("no-control", "too little evidence")
    assert "may never have been trained on" in finding.evidence
    assert concluded(Trial([], user_answers=scores(1), control=scores(1)))[1] == "a broken drafter"


def test_the_control_alone_judges_a_drafter_whose_answers_loop():
    finding, verdict = concluded(Trial([], user_answers=[], control=scores(0)))
    assert verdict == "a broken drafter"
    assert "Your answers loop" in finding.evidence


def test_a_drafter_that_only_matches_a_looping_target_is_not_cleared(tmp_path):
    """A target whose head is all zeros writes token 0 for ever, and any drafter drafts it."""
    target = tiny.target()
    target.lm_head.weight.data.zero_()
    target.save_pretrained(tmp_path / "target")
    tiny.tokenizer().save_pretrained(tmp_path / "target")
    save_drafter(tiny.drafter("dflash"), tmp_path / "drafter", torch.float32)
    pair = {"target": tmp_path / "target", "drafter": tmp_path / "drafter", "device": "cpu"}
    trace = tracing.record("Hello", max_new_tokens=41, **pair)
    assert tracing.summarize(trace).acceptance_length == 8

    findings = tracing.doctor(trace, probe=True, device="cpu")
    assert findings.attrs["verdict"]["kind"] == "too little evidence"
    assert "no-control" in set(findings.code)
    assert not {"probe", "hard-text", "broken-drafter"} & set(findings.code)
