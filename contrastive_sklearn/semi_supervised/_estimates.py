"""What held-out predictions say of new rows: intervals for the score, and for a target."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from .._storage import stored_as
from .._utils import Array


def accuracy_interval(hits: Array, weights: Array, units: Array) -> tuple[float, float]:
    """Return Wilson's 95% interval, for as many independent rows as would vary as the units do."""
    shares = weights / weights.sum()
    p, n_units = float(np.clip(shares @ hits, 0, 1)), units.max() + 1
    variance = np.sum(np.bincount(units, shares * (hits - p)) ** 2)
    if hits.all() or not hits.any():  # Nothing shows how far the rows of a unit agree.
        n = 1 / np.sum(np.bincount(units, shares) ** 2)
    else:
        n = 1 / max(variance / (p * (1 - p)), shares @ shares)
    z = stats.t.ppf(0.975, n_units - 1) ** 2 / n
    half = np.sqrt(z * p * (1 - p) + z**2 / 4)
    return min(float((p + z / 2 - half) / (1 + z)), p), max(float((p + z / 2 + half) / (1 + z)), p)


def r2_interval(
    y: Array, predicted: Array, weights: Array, units: Array, r2: float
) -> tuple[float, float]:
    """Return a 95% interval for the mean R² of the outputs, by the delta method on log(1 − R²)."""
    errors = weights[:, None] * (y - predicted) ** 2
    totals = weights[:, None] * (y - np.average(y, axis=0, weights=weights)) ** 2
    varies = totals.any(axis=0)
    if r2 == 1 or not varies.any():
        return r2, r2
    errors, totals = (a[:, varies] / totals[:, varies].sum(axis=0) for a in (errors, totals))
    influence = (
        np.bincount(units, (errors - totals * errors.sum(axis=0)).sum(axis=1)) / errors.sum()
    )
    n = len(influence)
    # The last term keeps a few units that happen to agree from giving an interval of no width.
    variance = influence @ influence * n / (n - 1) + 1 / n**2
    factor = np.exp(stats.t.ppf(0.975, n - 1) * np.sqrt(variance))
    return float(1 - (1 - r2) * factor), float(1 - (1 - r2) / factor)


@stored_as("few_label_residuals")
@dataclass
class Residuals:
    """The sizes of one output's held-out errors, relative to a line in the prediction."""

    #: The least and the greatest prediction, and the typical error at each.
    ends: Array
    typical: Array
    #: Quantiles of the relative errors, at evenly spaced levels, and the number of errors.
    sizes: Array
    n_labels: int

    @classmethod
    def fit(cls, y: Array, predicted: Array, weights: Array) -> Self:
        errors, n = np.abs(y - predicted), len(y)
        ends, mean = np.quantile(predicted, [0, 1]), np.average(errors, weights=weights) or 1.0
        centre = np.average(predicted, weights=weights)
        x = (predicted - centre) / (np.ptp(ends) or 1)
        # The slope is shrunk, and the line kept from zero, so that few labels cannot overfit it.
        slope = (weights @ (x * errors)) / (weights @ x**2 or 1) * n / (n + 20)
        typical = np.maximum(mean + slope * np.quantile(x, [0, 1]), 0.3 * mean)
        levels = (np.arange(min(n, 1000)) + 0.5) / min(n, 1000)
        relative = errors / np.interp(predicted, ends, typical)
        sizes = np.quantile(relative, levels, weights=weights, method="inverted_cdf")
        return cls(ends, typical, sizes, n)

    def reach(self, predicted: Array, level: float) -> Array:
        """Return how far the target stays from each prediction, with this probability."""
        n, n_sizes = self.n_labels, len(self.sizes)
        rank = int(np.ceil(level * (n + 1) / n * n_sizes))
        size = self.sizes[min(rank, n_sizes) - 1]
        if rank > n_sizes:  # There are too few errors for this level, so Student's tail is added.
            size = max(size, stats.t.ppf((1 + level) / 2, n - 1) * np.sqrt(np.mean(self.sizes**2)))
        return size * np.interp(predicted, self.ends, self.typical)
