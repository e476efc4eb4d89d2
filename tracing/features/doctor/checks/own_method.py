"""Checks on a user's own method. They count what it did, and assume nothing of how it works."""

from collections.abc import Iterator
from dataclasses import replace

from dflash2.english import counted
from tracing.features.doctor.checks.failing import SHIFT_COLUMNS, shifts_in
from tracing.features.doctor.finding import Evidence, Finding, steps_in

_FIRST_DRAFT = (
    "Look for an index that is off by one. The first draft must be the token after the anchor."
)


def shifted_drafts(evidence: Evidence) -> Iterator[Finding]:
    """Warn if the drafts match the token before or after their place, rather than their own."""
    slots = evidence.of_own_methods(evidence.traces.slots(*SHIFT_COLUMNS))
    for finding, _ in shifts_in(slots):
        yield replace(finding, advice=_FIRST_DRAFT)


def non_finite_scores(evidence: Evidence) -> Iterator[Finding]:
    """Note scores that are not finite. A method may mean them, so they get no warning."""
    steps = evidence.of_own_methods(evidence.traces.steps("overflowed"))
    affected = steps[steps.overflowed]
    if len(affected):
        yield Finding(
            "non-finite",
            "note",
            f"The method's scores are NaN or infinite in {len(affected):,} of "
            f"{counted(len(steps), 'step')}.",
            "That is harmless if it rules candidates out with minus infinity. If not, see how it "
            "works out its scores.",
            where=steps_in(affected),
        )


CHECKS = (shifted_drafts, non_finite_scores)
