"""Comparing a step's lattice between two engines, whose rounding differs."""

import pytest

TOLERANCE = 5e-3


def assert_close(step, other, *fields):
    """Assert that two steps give each token the same figures in these fields.

    Rounding can put two candidates that all but tie in either order, so figures are matched by
    token and not by rank.
    """
    _assert_same_candidates(step, other)
    _assert_same_candidates(other, step)
    for field in fields:
        figures = _by_token(step, field)
        expected = _by_token(other, field)
        assert len(figures) == len(expected), field
        for key in figures.keys() & expected.keys():
            assert figures[key] == pytest.approx(expected[key], abs=TOLERANCE), (field, key)


def _assert_same_candidates(step, other):
    """A candidate may be missing from the other step only if it ties with the last one there."""
    for (slot, token), unary in _by_token(step, "unary").items():
        if token not in other.candidates[slot]:
            assert unary == pytest.approx(other.unary[slot][-1], abs=TOLERANCE), (slot, token)


def _by_token(step, field):
    """A field's figures by slot and token. A transition's key also has the token before."""
    figures = {}
    for slot, values in enumerate(getattr(step, field)):
        tokens = step.candidates[slot]
        if field == "scores":
            before = step.candidates[slot - 1] if slot else [step.anchor]
            for previous, row in zip(before, values, strict=True):
                for token, score in zip(tokens, row, strict=True):
                    figures[slot, previous, token] = score
        else:
            for token, value in zip(tokens, values, strict=True):
                figures[slot, token] = value
    return figures
