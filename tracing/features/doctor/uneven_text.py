"""What it says of a drafter that it does better on some of the text than on the rest.

Everything here counts the predictable tokens, those that the target was sure of.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from tracing.features.doctor.checks.acceptance import OTHER_TEXT_SHARE, far_lower
from tracing.features.doctor.checks.failing import (
    CHANCE,
    FAILING_SHARE,
    HARDLY_ANY,
    SOUND_SHARE,
    chance_of_at_most,
)
from tracing.features.doctor.finding import ENOUGH, Evidence
from tracing.stats.segments import Segment, segments

HEALTHY_SHARE = 0.7  # of the predictable tokens, which a drafter must guess to be called sound
_FEWEST_ANSWERS = 2
_NEAR_THE_END = 0.9  # the quantile of some positions, past which too few lie to go by


@dataclass(frozen=True)
class Strength:
    """Some text on which the drafter does as well as a sound one."""

    name: str  # for a sentence
    guessed: float  # its share of the predictable tokens there


def strength(evidence: Evidence) -> Strength | None:
    """Text that shows the drafter to work, although it does poorly elsewhere; None if none does.

    The best of many segments looks good by chance, so the more there are, the clearer it must be.
    """
    tokens = _independent_tokens(evidence)
    candidates = list(_candidates(tokens, evidence))
    for name, good, rest in candidates:
        if _clearly_healthy(good, CHANCE / len(candidates)) and _context_is_no_cause(good, rest):
            return Strength(name, float(good.drafted_favourite.mean()))
    return None


def guessed_outside(segment: Segment, evidence: Evidence) -> float | None:
    """The share guessed outside a segment, if the drafter gets next to nothing in it alone.

    Outside, it must be clearly above failing, and not clearly below a sound drafter.
    """
    accepted = evidence.traces.steps("accepted").accepted[segment.holds(evidence.traces)]
    if (accepted > 0).mean() >= HARDLY_ANY:
        return None
    tokens = _independent_tokens(evidence)
    inside = _in_segment(tokens, segment, evidence)
    weak = tokens[inside]
    rest = tokens[~inside]
    if not _clearly_below(weak, FAILING_SHARE, CHANCE):
        return None
    if not _clearly_above(rest, FAILING_SHARE, CHANCE) or _clearly_below(rest, SOUND_SHARE, CHANCE):
        return None
    if weak.position.median() > rest.position.median():
        return None  # the longer context could be the cause, and not the text
    return float(rest.drafted_favourite.mean())


def _independent_tokens(evidence: Evidence) -> pd.DataFrame:
    """The predictable tokens of the answers that do not loop, with each text counted once."""
    numbers = {header.text: number for number, header in enumerate(evidence.headers)}
    tokens = evidence.without_loops(evidence.predictable)
    return tokens[tokens["trace"].isin(numbers.values())]


def _in_segment(tokens: pd.DataFrame, segment: Segment, evidence: Evidence) -> pd.Series:
    """For each token, whether its step is in the segment."""
    steps = pd.MultiIndex.from_arrays(list(segment.where(evidence.traces).T))
    places = pd.MultiIndex.from_frame(tokens[["trace", "step"]])
    return pd.Series(places.isin(steps), tokens.index)


def _candidates(
    tokens: pd.DataFrame, evidence: Evidence
) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Yield some text that may be a strength: its name, its tokens, and the others.

    After the segments come the answers that begin well, which needs no tags. They are chosen by
    their first halves and judged by their second, so that choosing them does not flatter them.
    """
    for segment in segments(evidence.traces):
        inside = _in_segment(tokens, segment, evidence)
        yield segment.name, tokens[inside], tokens[~inside]
    in_second_half = tokens.groupby("trace").position.rank(pct=True) > 0.5
    first_halves = tokens[~in_second_half].groupby("trace").drafted_favourite.mean()
    numbers = first_halves.index[first_halves >= HEALTHY_SHARE]
    begins_well = tokens["trace"].isin(numbers)
    name = f"the second halves of the {len(numbers):,} answers that began best"
    yield name, tokens[begins_well & in_second_half], tokens[~begins_well]


def _clearly_healthy(tokens: pd.DataFrame, chance: float) -> bool:
    has_enough = tokens["trace"].nunique() >= _FEWEST_ANSWERS
    return has_enough and _clearly_above(tokens, HEALTHY_SHARE, chance)


def _context_is_no_cause(good: pd.DataFrame, rest: pd.DataFrame) -> bool:
    """Whether the drafter's misses in the rest can be laid to the text and not to its position.

    A fault may spare short contexts. So the drafter must hold up to the end of its good text. Past
    that it may do far worse only if the rest is as hard where the contexts are short.
    """
    later_half = good[good.position >= good.position.median()]
    if later_half.drafted_favourite.mean() < HEALTHY_SHARE:
        return False
    reach = good.position.quantile(_NEAR_THE_END)
    nearer = rest[rest.position <= reach]
    for start in (reach, max(reach, rest.position.quantile(_NEAR_THE_END))):
        further = rest[rest.position > start]
        if _far_worse(further, good) and (len(nearer) < ENOUGH or _far_worse(further, nearer)):
            return False
    return True


def _far_worse(tokens: pd.DataFrame, others: pd.DataFrame) -> bool:
    return far_lower(tokens.drafted_favourite, others.drafted_favourite, OTHER_TEXT_SHARE)


def _clearly_above(tokens: pd.DataFrame, share: float, chance: float) -> bool:
    """Whether a drafter that guesses `share` of the tokens has less than `chance` to do so well."""
    missed = int((~tokens.drafted_favourite).sum())
    return len(tokens) >= ENOUGH and chance_of_at_most(missed, len(tokens), 1 - share) < chance


def _clearly_below(tokens: pd.DataFrame, share: float, chance: float) -> bool:
    guessed = int(tokens.drafted_favourite.sum())
    return len(tokens) >= ENOUGH and chance_of_at_most(guessed, len(tokens), share) < chance
