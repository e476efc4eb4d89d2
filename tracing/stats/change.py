"""How one acceptance length differs from another. Every such interval comes from this file.

The interval is taken on the logarithm of the two lengths' ratio. A ratio varies less among prompts
than a difference does, and swapping the two sides mirrors the interval exactly.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tracing.stats.intervals import (
    Estimate,
    Interval,
    Units,
    interval,
    jackknife,
    leaving_one_out,
    over_steps,
    student_t,
    variance_over_steps,
)

Floats = NDArray[np.float64]
_ROUNDING = 1e-20  # a variance is never taken as less, so that the measured difference is likely


@dataclass(frozen=True)
class Spread:
    """How far chance moves the logarithms of two figures, and of their ratio."""

    log_ratio: Estimate  # of the figure after over the one before
    variance_before: float
    variance_after: float


@dataclass(frozen=True)
class Change:
    """A figure before and after, such as the tokens a step of two runs."""

    before: float
    after: float
    spread: Spread | None  # None with too few prompts or steps
    most: int  # the most tokens that a step of either side can give

    @property
    def share_interval(self) -> Interval | None:
        """The 95% interval of the change as a share of `before`, unless it would say nothing.

        It says nothing if it holds "no change", and is as wide as from 1 token a step to `most`.
        """
        if self.spread is None or (ends := interval(self.spread.log_ratio)) is None:
            return None
        low, high = ends
        if low <= 0 <= high and high - low > math.log(self.most):
            return None
        return math.expm1(low), math.expm1(high)

    @property
    def interval(self) -> Interval | None:
        """The 95% interval of `after` less `before`, in tokens a step.

        It holds the differences that the test of the ratio cannot rule out. So it leaves out zero
        just when `share_interval` does.
        """
        if self.share_interval is None:
            return None
        widest = self.most - 1
        low = self._last_likely(toward=-widest)
        high = self._last_likely(toward=widest)
        if low <= 0 <= high and high - low > widest:
            return None
        return low, high

    def _last_likely(self, toward: float) -> float:
        """The end of the likely differences, on the way from the measured one to `toward`."""
        from scipy.optimize import brentq  # slow to import, and many commands give no interval

        likely = self.after - self.before
        stops = [0, toward] if likely * toward < 0 else [toward]
        for stop in stops:
            if self._excess(stop) > 0:
                return float(brentq(self._excess, likely, stop))
            likely = stop
        return toward

    def _excess(self, difference: float) -> float:
        """How far the measured ratio lies beyond chance, if this were the true difference."""
        spread = self.spread
        assert spread is not None
        # The log of the ratio of two figures that have this difference, and our geometric mean.
        supposed = 2 * math.asinh(difference / (2 * math.sqrt(self.before * self.after)))
        # That mean is uncertain too, which moves weight to the larger figure's variance.
        tilt = math.tanh(supposed / 2)
        variance = (
            (1 - tilt**2) * spread.log_ratio.variance
            + 2 * tilt * (1 + tilt) * spread.variance_after
            - 2 * tilt * (1 - tilt) * spread.variance_before
        )
        chance = student_t(spread.log_ratio.degrees) * math.sqrt(max(variance, _ROUNDING))
        return abs(spread.log_ratio.value - supposed) - chance


def over_same_prompts(before: Units, after: Units, most: int) -> Change:
    """The change between two sides' tokens and steps, prompt by prompt in one order."""
    spread = None
    if np.size(before[0]) > 1:
        whole_before, parts_before = leaving_one_out(before)
        whole_after, parts_after = leaving_one_out(after)
        weights = _shares(before[1]) + _shares(after[1])
        log_ratio = jackknife(
            math.log(whole_after / whole_before), np.log(parts_after / parts_before), weights
        )
        spread = Spread(log_ratio, _log_length(before).variance, _log_length(after).variance)
    return Change(_pooled(before), _pooled(after), spread, most)


def over_other_prompts(before: Units, after: Units, most: int) -> Change:
    """The change between two sides' tokens and steps, where each side has prompts of its own."""
    spread = None
    if min(np.size(before[0]), np.size(after[0])) > 1:
        spread = _unpaired(_log_length(before), _log_length(after))
    return Change(_pooled(before), _pooled(after), spread, most)


def over_same_anchors(lengths_before: ArrayLike, lengths_after: ArrayLike, most: int) -> Change:
    """The change within one answer whose steps are the same on both sides, from their lengths."""
    before = np.asarray(lengths_before, float)
    after = np.asarray(lengths_after, float)
    spread = _paired_within_answer(_log_terms(before), _log_terms(after))
    return Change(float(before.mean()), float(after.mean()), spread, most)


def over_same_text(before: Floats, after: Floats, most: int, stretches: int = 0) -> Change:
    """The change within one answer, from what each side spends on each token, in steps or in time.

    The text is judged in so many `stretches`: by default one for each step, as the sides' mean.
    """
    tokens = len(before)
    stretches = stretches or round((round(before.sum()) + round(after.sum())) / 2)
    stretch_of_token = np.arange(tokens) * stretches // tokens
    of_tokens = _log_terms(np.bincount(stretch_of_token))
    spread = _paired_within_answer(
        of_tokens - _log_terms(np.bincount(stretch_of_token, before)),
        of_tokens - _log_terms(np.bincount(stretch_of_token, after)),
    )
    return Change(float(tokens / before.sum()), float(tokens / after.sum()), spread, most)


def over_other_texts(lengths_before: ArrayLike, lengths_after: ArrayLike, most: int) -> Change:
    """The change between two single answers that differ, from the lengths of their steps."""
    before = np.asarray(lengths_before, float)
    after = np.asarray(lengths_after, float)
    log_before = over_steps(_log_terms(before))
    log_after = over_steps(_log_terms(after))
    spread = _unpaired(log_before, log_after) if log_before and log_after else None
    return Change(float(before.mean()), float(after.mean()), spread, most)


def share_between(before: Estimate, after: Estimate) -> Interval | None:
    """The interval of the change between two independent figures, as a share of `before`."""
    log_before, log_after = (
        Estimate(math.log(figure.value), figure.variance / figure.value**2, figure.degrees)
        for figure in (before, after)
    )
    if (ends := interval(log_after - log_before)) is None:
        return None
    return math.expm1(ends[0]), math.expm1(ends[1])


def steps_by_token(lengths: NDArray[np.int64]) -> Floats:
    """The share of a step that each token takes, from the lengths of the steps."""
    return np.repeat(1 / lengths, lengths)


def _pooled(units: Units) -> float:
    return float(np.sum(units[0]) / np.sum(units[1]))


def _shares(counts: ArrayLike) -> Floats:
    values = np.asarray(counts, float)
    return values / values.sum()


def _unpaired(log_before: Estimate, log_after: Estimate) -> Spread:
    return Spread(log_after - log_before, log_before.variance, log_after.variance)


def _paired_within_answer(terms_before: Floats, terms_after: Floats) -> Spread | None:
    if (log_ratio := over_steps(terms_after - terms_before)) is None:
        return None
    return Spread(log_ratio, variance_over_steps(terms_before), variance_over_steps(terms_after))


def _log_length(units: Units) -> Estimate:
    """Estimate the log of the units' pooled figure."""
    whole, without_each = leaving_one_out(units)
    return jackknife(math.log(whole), np.log(without_each), units[1])


def _log_terms(values: NDArray[np.number]) -> Floats:
    """Terms whose mean is the log of the values' mean, and which vary as that log would."""
    mean = values.mean()
    return np.asarray(math.log(mean) + values / mean - 1, float)
