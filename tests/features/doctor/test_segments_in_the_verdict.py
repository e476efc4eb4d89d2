"""What the verdict makes of text on which the drafter does well, badly, or only loops."""

import re

import pytest

import tracing
from tests.builders import trace
from tests.features.doctor.answers import answer, answers, sure_step
from tracing.runs.tables.header import loops

UNSETTLED = "too little evidence"


def verdict(traces):
    return tracing.doctor(traces).attrs["verdict"]


def untagged(traces):
    for made in traces:
        made.prompt.tags = {}
    return traces


def test_a_good_segment_clears_the_drafter_and_the_costliest_is_named():
    judged = verdict(answers("sums", 4, 0.9) + answers("poems", 6, 0.4))
    assert (judged["kind"], judged["segment"]) == ("hard text", "the prompts with category “poems”")
    assert judged["text"].index("poems") < judged["text"].index("sums")
    assert re.search(r"give 1\.[34]\d tokens a step against 1\.[89]\d", judged["text"])


def test_a_good_segment_counts_although_most_of_the_text_fails():
    findings = tracing.doctor(answers("sums", 4, 0.9) + answers("poems", 12, 0.1))
    assert findings.attrs["verdict"]["kind"] == "hard text"
    assert findings.set_index("code").severity["low-acceptance"] == "warning"


def test_good_answers_count_without_tags():
    judged = verdict(untagged(answers("sums", 8, 0.9) + answers("poems", 12, 0.4)))
    assert judged["kind"] == "hard text"
    assert "8 answers" in judged["text"]


def test_answers_that_only_begin_well_clear_nothing():
    fading = [answer(lambda position: 1.0 if position < 90 else 0.4) for _ in range(12)]
    assert verdict([*fading, *untagged(answers("poems", 12, 0.4))])["kind"] == UNSETTLED


def test_a_drafter_that_is_good_nowhere_stays_in_question():
    judged = verdict(answers("sums", 8, 0.66) + answers("poems", 8, 0.3))
    assert (judged["kind"], judged["segment"]) == (UNSETTLED, "the prompts with category “poems”")


def test_the_best_of_many_small_segments_needs_more_proof_than_one_of_few():
    lucky = answers("lucky", 2, 0.87)
    few = answers("other", 40, 0.6)
    many = [made for number in range(20) for made in answers(f"other {number}", 2, 0.6)]
    assert verdict(lucky + few)["kind"] == "hard text"
    assert verdict(lucky + many)["kind"] == UNSETTLED


def test_one_answer_given_many_times_is_one_answer():
    assert verdict(answers("sums", 1, 0.9) * 4 + answers("poems", 6, 0.4))["kind"] == UNSETTLED


def test_a_segment_that_fails_alone_is_a_weak_spot_and_clears_nothing():
    german = answers("german", 2, 0.05, tokens=30)
    judged = verdict(answers("edit", 3, 0.6) + german)
    assert judged["kind"] == "a weak spot"
    assert "german" in judged["text"] and "does not rule out a fault" in judged["text"]
    assert verdict(answers("edit", 3, 0.45) + german)["kind"] == UNSETTLED


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize("others", [0, 20])
def test_short_contexts_do_not_excuse_a_drafter_that_fails_on_longer_ones(tagged, others):
    def kind(context):
        traces = answers("sums", 8, 0.9) + answers("reports", 6, 0.1, context=context)
        traces += answers("poems", others, 0.5)
        return verdict(traces if tagged else untagged(traces))["kind"]

    assert (kind(context=50), kind(context=300)) == ("hard text", UNSETTLED)


def test_a_collapse_stays_the_verdict_beside_a_good_segment():
    findings = tracing.doctor(answers("sums", 8, 0.9) + answers("reports", 4, 0.1, context=600))
    assert "as the context grows" in findings.attrs["verdict"]["text"]
    assert "does well" not in findings.attrs["verdict"]["text"]
    assert "contexts this long" in findings.attrs["next_step"]


def saying(token, times, context=50):
    """An answer that says one token so many times, which the drafter always guesses."""
    steps = [sure_step(token, True, bonus=token)] * (times // 2)
    made = trace(steps, prompt=(0,) * context, method="dflash", selector=False)
    made.prompt.tags = {"category": "blank"}
    return made


@pytest.mark.parametrize("times", [4, 20, 60])
def test_a_loop_is_no_evidence_of_health(times, tmp_path):
    looping = [saying(token, times) for token in range(10, 16)]
    for number, made in enumerate(looping):
        tracing.export(made, tmp_path / f"{number}.json", redact=True)
    for traces in (looping, tmp_path):
        assert verdict(traces)["kind"] == UNSETTLED
        assert "only repeats itself" in verdict(traces)["text"]
    assert verdict(looping + answers("poems", 2, 0.5))["kind"] == UNSETTLED


def test_what_counts_as_a_loop():
    assert loops([7, 7]) and loops([1, 7, 7, 7, 2]) and loops([1, 2, *[3, 4, 5] * 3])
    assert not loops([7]) and not loops([1, 1, 2]) and not loops([*range(9), 0, 0, 0])
