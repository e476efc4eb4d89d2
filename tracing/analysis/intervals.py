"""Seeded 95% bootstrap intervals."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Interval = tuple[float, float]
_RESAMPLES = 2000


def resampled_ratios(totals: ArrayLike, counts: ArrayLike, seed: int = 0) -> NDArray[np.float64]:
    """sum(totals) / sum(counts), with the units drawn again with replacement."""
    top, bottom = np.asarray(totals, float), np.asarray(counts, float)
    generator, ratios = np.random.default_rng(seed), []
    rows = max(1, min(_RESAMPLES, 2_000_000 // len(top)))
    for start in range(0, _RESAMPLES, rows):
        picks = generator.integers(len(top), size=(min(rows, _RESAMPLES - start), len(top)))
        ratios.append(top[picks].sum(1) / bottom[picks].sum(1))
    return np.concatenate(ratios)


def middle(samples: NDArray[np.float64]) -> Interval:
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)


def ratio_interval(totals: list[float], counts: list[float]) -> Interval | None:
    """None for a single unit, which says nothing of the spread."""
    return middle(resampled_ratios(totals, counts)) if len(totals) > 1 else None


def z_score(differences: ArrayLike) -> float:
    """The mean of paired differences, in standard errors."""
    values = np.asarray(differences, float)
    if len(values) < 2 or not values.any():
        return 0.0
    return float(values.mean() / max(values.std(ddof=1), 1e-9) * len(values) ** 0.5)
