"""A change in acceptance has one interval: in compare and in what-if, and either way round."""

import numpy as np
import pytest
from scipy import stats

import tracing
from tests.builders import lengths, trace
from tests.conftest import INPUTS
from tracing.bundled.gallery import example
from tracing.stats.change import over_other_prompts, over_same_prompts, share_between
from tracing.stats.intervals import Estimate, excludes_zero, length_interval

MOST = 8
WORKLOAD = INPUTS / "workload.jsonl"


def random_sides(seed):
    """Tokens and steps of a few very unequal prompts, on two sides."""
    generator = np.random.default_rng(seed)
    tokens = generator.integers(8, 400, generator.integers(2, 9))
    return [(tokens, np.ceil(tokens / generator.uniform(1, MOST, len(tokens)))) for _ in "ab"]


@pytest.mark.parametrize("change_of", [over_same_prompts, over_other_prompts])
def test_an_interval_is_possible_holds_its_figure_and_is_mirrored(change_of):
    given = 0
    for seed in range(200):
        before, after = random_sides(seed)
        forth = change_of(before, after, MOST)
        back = change_of(after, before, MOST)
        if forth.interval is None:
            assert back.interval is None
            continue
        given += 1
        low, high = forth.interval
        assert 1 - MOST <= low <= forth.after - forth.before <= high <= MOST - 1
        assert high - low <= MOST - 1
        assert back.interval == pytest.approx((-high, -low))
        assert excludes_zero(forth.interval) == excludes_zero(forth.share_interval)
    assert 20 < given < 200


def test_a_lengths_interval_rules_something_out():
    intervals = [length_interval(random_sides(seed)[0], MOST) for seed in range(200)]
    given = [ends for ends in intervals if ends]
    assert 20 < len(given) < 200
    assert all(1 <= low < high <= MOST and high - low < 6.5 for low, high in given)


def test_close_prompts_give_students_interval_of_their_log_ratios():
    tokens = np.full(8, 10_000)
    before = np.full(8, 4000)
    after = 3800 + np.array([0, 30, -20, 50, -45, 10, 25, -5])
    expected = np.expm1(stats.ttest_1samp(np.log(before / after), 0).confidence_interval())
    change = over_same_prompts((tokens, before), (tokens, after), MOST)
    assert change.share_interval == pytest.approx(expected, abs=1e-4)


def test_a_speed_never_falls_by_over_all_of_it():
    fast = Estimate(100, 900, 2)
    slow = Estimate(20, 100, 2)
    low, high = share_between(fast, slow)
    assert -1 < low < -0.8 < high
    assert share_between(slow, fast) == pytest.approx((1 / (1 + high) - 1, 1 / (1 + low) - 1))


def test_a_run_against_itself_has_no_interval():
    answers = [trace(lengths([1, 3, 0] * count)) for count in (2, 3, 5)]
    assert tracing.compare(answers, answers).interval is None


@pytest.mark.demo
@pytest.mark.slow
def test_whatif_and_compare_agree_on_a_workload_and_its_drop_fails_the_gate(cli, tmp_path):
    for drafter in ("demo", "ngram"):
        tracing.record_many(WORKLOAD, tmp_path / drafter, drafter=drafter, max_new_tokens=48)
    demo = tmp_path / "demo"
    lookup = tmp_path / "ngram"
    row = tracing.whatif(demo, policies="ngram")["policies"].iloc[-1]
    assert row.low > 0
    assert tracing.compare(demo, lookup).interval == pytest.approx((row.low, row.high))
    assert tracing.compare(lookup, demo).interval == pytest.approx((-row.high, -row.low))
    cli("compare", lookup, demo, "--fail-on-drop", 2, status=1)


@pytest.mark.demo
@pytest.mark.slow
def test_whatif_and_compare_agree_within_one_answer():
    whole = tracing.record(example("prose").prompt.text, max_new_tokens=160)
    shorter = tracing.record(example("prose").prompt.text, max_new_tokens=160, verify=2)
    row = tracing.whatif(whole, policies="verify:2")["policies"].iloc[-1]
    assert tracing.compare(whole, shorter).interval == pytest.approx((row.low, row.high))
    assert tracing.compare(shorter, whole).interval == pytest.approx((-row.high, -row.low))
