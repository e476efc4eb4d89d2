"""A 95% interval holds the truth about 95 times in 100, by simulation of known populations."""

import numpy as np
import pytest
from scipy import stats

import tracing
from tests.builders import lengths, trace
from tracing.stats.change import over_other_prompts, over_same_prompts
from tracing.stats.intervals import interval, over_steps, ratio_interval
from tracing.stats.summary import acceptance_lengths

TRIALS, SLOTS = 2000, 7
LEAST = 0.93  # four standard errors under 95%
SLOW = pytest.mark.slow


def accepted(generator, rates):
    """Drafts accepted in steps that accept each draft at these rates."""
    return np.minimum(generator.geometric(1 - rates) - 1, SLOTS)


def prompts(generator, count, shape):
    """Their steps and tokens, and their tokens with a better drafter. They differ in their rate."""
    rates = 0.1 + 0.8 * generator.beta(4, 4, count)
    if shape == "hard prompts take longer":
        steps = (generator.integers(20, 120, count) * (1.5 - rates)).astype(int)
    else:
        steps = generator.lognormal(4, 0.9, count).clip(3, 1500).astype(int)
    owner = np.repeat(np.arange(count), steps)
    return steps, *(
        np.bincount(owner, 1 + accepted(generator, rates[owner] + x)) for x in (0, 0.05)
    )


def coverage(intervals, truth):
    given = [ends for ends in intervals if ends is not None]
    return np.mean([low <= truth <= high for low, high in given]), len(given) / len(intervals)


@pytest.fixture(scope="module", params=["hard prompts take longer", "a few answers are very long"])
def population(request):
    return prompts(np.random.default_rng(0), 50_000, request.param)


@pytest.mark.parametrize("count", [5, *(pytest.param(n, marks=SLOW) for n in (2, 3, 10, 50))])
def test_over_prompts(count, population):
    steps, tokens, better = population
    draws = np.random.default_rng(count).integers(len(steps), size=(TRIALS, count))
    summaries = [acceptance_lengths(range(count), tokens[i], steps[i], SLOTS + 1) for i in draws]
    paired = [
        over_same_prompts((tokens[i], steps[i]), (better[i], steps[i]), SLOTS + 1).interval
        for i in draws
    ]
    unpaired = [
        over_other_prompts((tokens[j], steps[j]), (better[i], steps[i]), SLOTS + 1).interval
        for i, j in zip(draws, np.roll(draws, 1, 0), strict=True)
    ]
    gain = (better - tokens).sum() / steps.sum()
    cases = {
        "pooled": (
            [x["acceptance_length_interval"] for x in summaries],
            tokens.sum() / steps.sum(),
        ),
        "per request": (
            [x["acceptance_length_per_request_interval"] for x in summaries],
            (tokens / steps).mean(),
        ),
        "paired": (paired, gain),
        "unpaired": (unpaired, gain),
    }
    if count == 2:
        for name in ("pooled", "per request"):
            intervals, _ = cases.pop(name)
            assert not any(intervals)
    for name, case in cases.items():
        covered, given = coverage(*case)
        print(f"{count} prompts, {name}: {covered:.1%}, given in {given:.0%}")
        # Two prompts seldom give a useful interval, and those that do hold less often.
        holds = 1 - given * (1 - covered) if count == 2 else covered
        assert holds >= LEAST, name
        assert count < 10 or given > 0.9, f"{name} is withheld too often"
        assert count < 50 or covered < 0.98, f"{name} is needlessly wide"


@pytest.mark.parametrize("steps", [50, 100, 400])
@pytest.mark.parametrize("stretch", [1, 4, 12])
def test_over_one_answers_correlated_steps(steps, stretch):
    """The text switches between easy and hard stretches, of about so many steps each."""
    generator = np.random.default_rng(steps + stretch)
    rates = np.array([0.35, 0.85])
    truth = np.mean([sum(rate**n for n in range(SLOTS + 1)) for rate in rates])
    switches = generator.random((TRIALS, steps)) < min(0.5, 1 / stretch)
    easy = (switches.cumsum(1) + generator.integers(2, size=(TRIALS, 1))) % 2
    intervals = [interval(over_steps(1 + answer)) for answer in accepted(generator, rates[easy])]
    covered, given = coverage(intervals, truth)
    print(f"{steps} steps in stretches of {stretch}: {covered:.1%}, given in {given:.0%}")
    assert covered >= LEAST and (steps < 400 or given > 0.99)


@pytest.mark.parametrize("count", [5, 7, 13])
def test_equal_units_give_the_textbook_interval(count):
    values = np.resize([2.5, 4.3, 3, 3.75, 3.5], count)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert ratio_interval(values, [1] * count) == pytest.approx(expected)


def test_none_is_given_where_none_would_hold():
    long = trace(lengths([1, 3, 0] * 30))
    short = trace(lengths([1, 3, 0] * 5))
    assert tracing.summarize(long).acceptance_length_interval is None
    assert tracing.summarize([long] * 5).acceptance_length_interval is None  # copies count once
    assert tracing.compare(short, trace(lengths([2, 0] * 9))).interval is None
    assert interval(over_steps([1] * 60 + [7] * 60)) is None
