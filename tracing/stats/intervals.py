"""95% intervals that hold on few prompts and on correlated steps, or else None.

A *unit* is something independent of the others, such as a conversation. Units are given as two
arrays, their totals and their counts, and the figure is sum(totals) / sum(counts).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Interval = tuple[float, float]
Units = tuple[ArrayLike, ArrayLike]
_FEWEST_STEPS = 50
_BATCHES = 3
# Two units give a useful interval only if they agree by luck, and then it is too narrow.
_FEWEST_FOR_A_LENGTH = 3
NO_INTERVAL = (
    "No interval can be given: a useful one needs several prompts whose figures vary, or one "
    f"answer of at least {_FEWEST_STEPS} steps that is much the same throughout."
)
_SHORTEST_BATCH = 4  # in correlation times
_LEAST_VARIANCE = 1e-20  # anything less is rounding
_NEARLY_ALL = 0.9  # of the possible lengths
_LARGEST_EXPONENT = 50  # keeps exp from overflowing


@dataclass(frozen=True)
class Estimate:
    """A figure, with what its interval is worked out from."""

    value: float
    variance: float
    degrees: float  # of freedom

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The difference of independent estimates. The fewer degrees of freedom are safer."""
        degrees = min(self.degrees, other.degrees)
        return Estimate(self.value - other.value, self.variance + other.variance, degrees)


def interval(estimate: Estimate | None) -> Interval | None:
    """An estimate's 95% interval.

    None if all its units agree: they show no spread, which on a few of them proves nothing.
    """
    if estimate is None or estimate.variance < _LEAST_VARIANCE:
        return None
    half = student_t(estimate.degrees) * estimate.variance**0.5
    return estimate.value - half, estimate.value + half


def excludes_zero(spread: Interval | None) -> bool:
    return spread is not None and spread[0] * spread[1] > 0


def ratio_interval(totals: ArrayLike, counts: ArrayLike) -> Interval | None:
    """The interval of sum(totals) / sum(counts), over units."""
    return interval(over_units((totals, counts)))


def length_interval(units: Units, most: int) -> Interval | None:
    """The interval of an acceptance length over units, which lies between 1 and `most`."""
    if np.size(units[0]) < _FEWEST_FOR_A_LENGTH:
        return None
    return skewed_for_length(ratio_interval(*units), most)


def skewed_for_length(symmetric: Interval | None, most: int) -> Interval | None:
    """The interval of an acceptance length, from its symmetric one.

    A few easy prompts skew it upwards, so it is taken on the log scale of the accepted drafts.
    None if it would cover nearly all the lengths that are possible.
    """
    if symmetric is None:
        return None
    low, high = symmetric
    drafts = (low + high) / 2 - 1
    if drafts <= 0:
        return None
    factor = float(np.exp(min((high - low) / 2 / drafts, _LARGEST_EXPONENT)))
    least = 1 + drafts / factor
    greatest = min(1 + drafts * factor, float(most))
    if greatest - least > _NEARLY_ALL * (most - 1):
        return None
    return least, greatest


def over_units(units: Units) -> Estimate | None:
    """Estimate the units' figure by the jackknife; None with fewer than two units."""
    if np.size(units[0]) < 2:
        return None
    return jackknife(*leaving_one_out(units), weights=units[1])


def jackknife(value: float, without_each: NDArray[np.float64], weights: ArrayLike) -> Estimate:
    """Estimate a figure from what it would be without each unit in turn."""
    # A few long answers outweigh the rest, so the units are worth fewer (Kish's effective count).
    sizes = np.asarray(weights, float)
    effective = sizes.sum() ** 2 / (sizes @ sizes)
    variance = (len(sizes) - 1) * without_each.var()
    return Estimate(value, float(variance), max(1.0, effective - 1))


def leaving_one_out(units: Units) -> tuple[float, NDArray[np.float64]]:
    """The figure of all the units, and the figure without each unit in turn."""
    totals = np.asarray(units[0], float)
    counts = np.asarray(units[1], float)
    return float(totals.sum() / counts.sum()), (totals.sum() - totals) / (counts.sum() - counts)


def over_steps(values: ArrayLike) -> Estimate | None:
    """The mean of one answer's steps, from its three thirds: neighbouring steps are alike.

    None if there are too few steps, or if they stay alike for much of a third.
    """
    steps = np.asarray(values, float)
    if len(steps) < _FEWEST_STEPS:
        return None
    centred = steps - steps.mean()
    if not centred.any():
        return Estimate(float(steps.mean()), 0.0, _BATCHES - 1)
    correlation = max(0.0, centred[1:] @ centred[:-1] / (centred @ centred))
    if len(steps) / _BATCHES * (1 - correlation) < _SHORTEST_BATCH * (1 + correlation):
        return None
    return Estimate(float(steps.mean()), variance_over_steps(steps), _BATCHES - 1)


def variance_over_steps(steps: NDArray[np.float64]) -> float:
    """The variance of the mean of one answer's steps."""
    means = [batch.mean() for batch in np.array_split(steps, _BATCHES)]
    # The thirds can agree by luck, so never claim more than independent steps would give.
    return float(max(np.var(means, ddof=1) / _BATCHES, steps.var(ddof=1) / len(steps)))


def student_t(degrees: float) -> float:
    """The 97.5% point of Student's t with so many degrees of freedom."""
    from scipy.special import stdtrit  # slow to import, and many commands give no interval

    return float(stdtrit(degrees, 0.975))


def z_score(differences: ArrayLike) -> float:
    """The mean of paired differences, in standard errors."""
    values = np.asarray(differences, float)
    if len(values) < 2 or not values.any():
        return 0.0
    return float(values.mean() / max(values.std(ddof=1), 1e-9) * len(values) ** 0.5)
