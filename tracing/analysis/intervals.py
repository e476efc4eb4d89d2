"""95% intervals that hold on few prompts and on correlated steps, or else None.

A *unit* is something independent of the others, such as a conversation. Units are given as two
arrays, their totals and their counts, and the figure is sum(totals) / sum(counts).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Interval = tuple[float, float]
Units = tuple[ArrayLike, ArrayLike]
_FEWEST_STEPS, _BATCHES = 50, 5
NO_INTERVAL = (
    "No interval can be given: one needs several prompts whose figures vary, or one answer of at "
    f"least {_FEWEST_STEPS} steps that is much the same throughout."
)
_SHORTEST_BATCH = 4  # in correlation times
_Z, _T_OF_FEW = 1.959964, {1: 12.7062, 2: 4.3027, 3: 3.1824}


@dataclass(frozen=True)
class Estimate:
    value: float
    variance: float
    degrees: int  # of freedom

    def __sub__(self, other: "Estimate") -> "Estimate":
        """For independent sides. The fewer degrees of freedom are the safe choice."""
        degrees = min(self.degrees, other.degrees)
        return Estimate(self.value - other.value, self.variance + other.variance, degrees)


def interval(estimate: Estimate | None) -> Interval | None:
    """Units that all agree show no spread, which on a few of them proves nothing."""
    if estimate is None or estimate.variance < 1e-20:
        return None
    half = student_t(estimate.degrees) * estimate.variance**0.5
    return estimate.value - half, estimate.value + half


def ratio_interval(totals: ArrayLike, counts: ArrayLike) -> Interval | None:
    return interval(over_units((totals, counts)))


def over_units(units: Units, less: Units | None = None) -> Estimate | None:
    """By the jackknife. `less` gives the paired difference from other figures of the same units."""
    if (count := np.size(units[0])) < 2:
        return None
    value, without_each = _leaving_one_out(units)
    if less is not None:
        other, without_other = _leaving_one_out(less)
        value, without_each = value - other, without_each - without_other
    return Estimate(value, float((count - 1) * without_each.var()), count - 1)


def _leaving_one_out(units: Units) -> tuple[float, NDArray[np.float64]]:
    totals, counts = (np.asarray(side, float) for side in units)
    return float(totals.sum() / counts.sum()), (totals.sum() - totals) / (counts.sum() - counts)


def over_steps(values: ArrayLike) -> Estimate | None:
    """The mean of one answer's steps, from five stretches of it: neighbouring steps are alike.

    None if there are too few steps, or if they stay alike for much of a stretch.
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
    means = [batch.mean() for batch in np.array_split(steps, _BATCHES)]
    # Five stretches can agree by luck, so never claim more than independent steps would give.
    variance = max(np.var(means, ddof=1) / _BATCHES, steps.var(ddof=1) / len(steps))
    return Estimate(float(steps.mean()), float(variance), _BATCHES - 1)


def student_t(degrees: int) -> float:
    """The 97.5% point of Student's t, by its series in 1 / degrees (Cornish and Fisher)."""
    z = _Z
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return _T_OF_FEW.get(degrees) or z + sum(x / degrees**n for n, x in enumerate(terms, 1))


def z_score(differences: ArrayLike) -> float:
    """The mean of paired differences, in standard errors."""
    values = np.asarray(differences, float)
    if len(values) < 2 or not values.any():
        return 0.0
    return float(values.mean() / max(values.std(ddof=1), 1e-9) * len(values) ** 0.5)
