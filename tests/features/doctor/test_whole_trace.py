"""The verdict that an excerpt holds of its whole trace reads well, whichever version saved it."""

import pytest

import tracing
from tracing.bundled.gallery import example
from tracing.features.export.excerpt import excerpt

FINDINGS = "Any findings are about this excerpt alone."


def verdict_text(trace):
    return tracing.doctor(trace).attrs["verdict"]["text"]


@pytest.mark.parametrize(
    ("kind", "reason", "expected"),
    [
        (
            "sound",
            "the drafter guessed 87% of the tokens.",
            "In the whole trace, the drafter looks healthy. The drafter guessed 87% of the tokens.",
        ),
        (
            "a wrong setting",
            "DFlash2 ran without its selector.",
            "In the whole trace, a setting is wrong. DFlash2 ran without its selector.",
        ),
        ("a new kind", "It is new.", "In the whole trace, the verdict is “a new kind”. It is new."),
    ],
)
def test_a_stored_reason_follows_the_lead_of_its_kind(kind, reason, expected):
    part = excerpt(example("code"), range(3))
    part.excerpt.whole.verdict = kind
    part.excerpt.whole.reason = reason
    assert verdict_text(part) == f"{expected} {FINDINGS}"


def test_an_excerpt_keeps_a_lead_that_says_more_than_its_kind():
    whole = example("japanese")
    assert verdict_text(whole).startswith("The drafter does poorly here")
    assert verdict_text(whole) in verdict_text(excerpt(whole, range(3)))
