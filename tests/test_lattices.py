"""The comparison of lattices, on which the tests against vLLM rest."""

import pytest

from tests.lattices import assert_close
from tracing.format.trace import Step

TIED = Step(
    position=0,
    anchor=9,
    path=[1],
    verified=1,
    accepted=0,
    emitted=[2],
    candidates=[[1, 2, 3]],
    unary=[[5.0, 2.001, 2.0]],
    scores=[[[6.0, 1.0, 4.0]]],
)


def changed(**fields):
    return TIED.model_copy(update=fields)


def test_tied_candidates_may_change_places():
    assert_close(TIED, changed(candidates=[[1, 3, 2]], scores=[[[6.0, 4.0, 1.0]]]), "scores")


def test_the_last_candidate_may_give_way_to_one_that_ties_with_it():
    assert_close(TIED, changed(candidates=[[1, 2, 7]], scores=[[[6.0, 1.0, 0.0]]]), "scores")


@pytest.mark.parametrize(
    "fault",
    [
        {"scores": [[[6.0, 1.01, 4.0]]]},
        {"candidates": [[1, 3, 2]]},  # the scores are those of other tokens
        {"candidates": [[7, 2, 3]]},  # the first candidate ties with none
    ],
)
def test_any_other_difference_fails(fault):
    with pytest.raises(AssertionError):
        assert_close(TIED, changed(**fault), "scores")
