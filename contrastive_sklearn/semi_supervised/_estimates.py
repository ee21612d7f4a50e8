"""What held-out predictions say of new rows: intervals for the score, and for a target."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

from .._typing import Array
from ._labels import Labels

#: The error of a correction from the unlabelled rows, as a share of its size.
CORRECTION_ERROR = 0.5
#: The share of an accuracy's variance that the unlabelled rows' probabilities remove.
EXPLAINED_VARIANCE = 0.18
#: Held-out errors miss the tails and are not independent. This over n is added to their variance.
HIDDEN_VARIANCE = 2.5
#: Of the errors in a class with k units, the share k to the minus this may be due to holding out.
AVOIDABLE_POWER = 2.0


class Estimate(NamedTuple):
    """A score on new rows, and the ends of its 95% interval."""

    score: float
    low: float
    high: float

    def allowing_for(self, share: float, worst: float) -> "Estimate":
        """Return the estimate if a share of the rows may score anything from `worst` to 1."""
        score = self.score - share * max(self.score - (worst + 1) / 2, 0)
        return Estimate(score, self.low - share * max(self.low - worst, 0), self.high)


def estimate_accuracy(
    labels: Labels, weights: Array, held_out: Array, new: Array, new_share: float
) -> Estimate:
    """Return the accuracy in a pool of which `new_share` has no label, given rows of logits.

    A logistic curve learns from the held-out rows how confidence turns into hits. Their accuracy is
    corrected by how much higher that curve is on the `new` rows.
    """
    shares, n_units = weights / weights.sum(), labels.class_units
    hits = (held_out.argmax(axis=1) == labels.classes) & (n_units > 1)
    score = observed = float(np.clip(shares @ hits, 0, 1))
    if new_share:
        A, B = (logit(softmax(L, axis=1).max(axis=1).clip(max=1 - 1e-9)) for L in (held_out, new))

        def cost(line: Array) -> float:
            odds = line[0] + line[1] * A
            loss = len(labels) * shares @ (np.logaddexp(0, odds) - hits * odds)
            return float(loss + (0.01 * line[0] ** 2 + (line[1] - 1) ** 2) / 2)

        a, b = minimize(cost, [0.0, 1.0]).x
        score += new_share * (float(expit(a + b * B).mean()) - observed)
    n = effective_rows(hits, shares, labels.units) / (1 - EXPLAINED_VARIANCE * new_share)
    n = 1 / (1 / n + (CORRECTION_ERROR * (score - observed)) ** 2 / (score * (1 - score) + 1e-12))
    # Holding out one of a class's few units causes errors that the whole fit may not make.
    avoidable = shares @ (~hits / n_units**AVOIDABLE_POWER) / max(1 - observed, 1e-12)
    best = min(score + avoidable * (1 - score), 1)
    # The plain accuracy stays inside. With under one error, Wilson's upper end would be too low.
    low, high = wilson(score, n, labels.n_units)[0], wilson(best, n, labels.n_units)[1]
    return Estimate(score, min(low, observed), 1.0 if (1 - best) * n < 1 else max(high, observed))


def effective_rows(hits: Array, shares: Array, units: Array) -> float:
    """Return the number of independent rows whose accuracy would vary as that of the units does."""
    if hits.all() or not hits.any():  # Nothing shows how far the rows of a unit agree.
        return float(1 / np.sum(np.bincount(units, shares) ** 2))
    p = shares @ hits
    variance = np.sum(np.bincount(units, shares * (hits - p)) ** 2)
    return float(1 / max(variance / (p * (1 - p)), shares @ shares))


def wilson(p: float, n: float, n_units: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for a share of n rows."""
    z = stats.t.ppf(0.975, n_units - 1) ** 2 / n
    half = np.sqrt(z * p * (1 - p) + z**2 / 4)
    return min(float((p + z / 2 - half) / (1 + z)), p), max(float((p + z / 2 + half) / (1 + z)), p)


def estimate_r2(labels: Labels, held_out: Array, new: Array, new_share: float) -> Estimate:
    """Return R² in a pool of which `new_share` has no label, given predictions.

    The target's variance is corrected by how much more the predictions vary on the `new` rows. The
    interval comes from the delta method on log(1 − R²).
    """
    shares, size = labels.masses / labels.masses.sum(), np.ptp(labels.y) or 1
    y, predicted = ((values - shares @ values) / size for values in (labels.y, held_out))
    errors, totals = shares * ((labels.y - held_out) / size) ** 2, shares * y**2
    if not (np.ptp(labels.y) and errors.any()):
        return Estimate(1.0, 1.0, 1.0)
    total = totals.sum()
    if new_share and (variance := shares @ predicted**2):
        slope = np.clip(shares @ (y * predicted) / variance, 0, 1)
        total = max(total + new_share * slope**2 * (np.var(new / size) - variance), total / 4)
    influence = np.bincount(labels.units, errors / errors.sum() - totals / totals.sum())
    n, loss = labels.n_units, errors.sum() / total
    variance = influence @ influence * n / (n - 1) + HIDDEN_VARIANCE / n
    variance += np.log(total / totals.sum()) ** 2
    factor = np.exp(stats.t.ppf(0.975, n - 1) * np.sqrt(variance))
    # Where one label holds much of the variance, new rows hold more, beyond any prediction.
    tail = (totals.max() / totals.sum()) ** 2
    return Estimate(float(1 - loss), float(1 - loss * factor - tail), float(1 - loss / factor))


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
    def fit(cls, errors: Array, predicted: Array, weights: Array) -> Self:
        errors, n = np.abs(errors), len(errors)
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
