"""scikit-learn's common scores, computed for many models at once and in blocks of rows.

Each is a function of sums over rows. `sums` takes outputs of shape (n_models, n_outputs, n_rows)
for one part of the test rows, and `finish` turns the totals, on the last axis, into scores.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import softmax

from .._typing import Array
from ._rows import LabeledRows, class_logits, decided_classes


class Metric(ABC):
    """A score on fixed test rows."""

    def __init__(self, test: LabeledRows) -> None:
        self.truth = test.encoded
        self.weights = test.weights / test.weights.sum()
        self.n_classes = test.n_classes

    @abstractmethod
    def sums(self, outputs: Array, part: slice) -> Array:
        """Return each model's sums over one part of the test rows."""

    def finish(self, totals: Array) -> Array:
        return totals.mean(axis=-1)


class NegSquaredError(Metric):
    def __init__(self, test: LabeledRows) -> None:
        super().__init__(test)
        self.targets = np.ascontiguousarray(test.targets().T)

    def sums(self, outputs: Array, part: slice) -> Array:
        errors = outputs - self.targets[:, part]
        return -(np.square(errors, out=errors) @ self.weights[part])


class NegRootSquaredError(NegSquaredError):
    def finish(self, totals: Array) -> Array:
        return -np.sqrt(-totals).mean(axis=-1)


class NegAbsoluteError(NegSquaredError):
    def sums(self, outputs: Array, part: slice) -> Array:
        return -(np.abs(outputs - self.targets[:, part]) @ self.weights[part])


class R2(NegSquaredError):
    def finish(self, totals: Array) -> Array:
        if len(self.weights) < 2:
            raise ValueError(
                "R² is not defined on a test fold of one row. Use fewer folds, cv=None, or "
                "scoring='neg_mean_squared_error'."
            )
        offsets = self.targets - self.targets[:, :1]
        variance = (offsets - (offsets @ self.weights)[:, None]) ** 2 @ self.weights
        # As in r2_score, a constant target scores 1 if it is predicted exactly and 0 otherwise.
        explained = 1 + totals / np.where(variance > 0, variance, 1)
        return np.where(variance > 0, explained, totals == 0).mean(axis=-1)


class Accuracy(Metric):
    def sums(self, outputs: Array, part: slice) -> Array:
        truth = self.truth[part]
        # Comparing with the maximum is faster than argmax, but is wrong if classes tie.
        is_top = outputs == outputs.max(axis=1, keepdims=True)
        if self.n_classes > 2 and np.count_nonzero(is_top) == is_top[:, 0].size:
            right = _own_class(is_top, truth)
        else:
            right = decided_classes(outputs) == truth
        return (right @ self.weights[part])[:, None]


class BalancedAccuracy(Accuracy):
    def __init__(self, test: LabeledRows) -> None:
        super().__init__(test)
        shares = np.bincount(self.truth, self.weights)
        self.weights = self.weights / shares[self.truth] / np.count_nonzero(shares)


class MacroF1(Metric):
    def sums(self, outputs: Array, part: slice) -> Array:
        classes = np.arange(self.n_classes)[:, None]
        chosen = decided_classes(outputs)[:, None] == classes
        right = chosen & (self.truth[part] == classes)
        return np.concatenate([right, chosen], axis=1) @ self.weights[part]

    def finish(self, totals: Array) -> Array:
        right, chosen = np.split(totals, 2, axis=-1)
        sizes = chosen + np.bincount(self.truth, self.weights, minlength=self.n_classes)
        # As in f1_score, a class that is neither present nor predicted does not count.
        return (2 * right / np.where(sizes > 0, sizes, 1)).sum(axis=-1) / (sizes > 0).sum(axis=-1)


class NegLogLoss(Metric):
    def sums(self, outputs: Array, part: slice) -> Array:
        logits = class_logits(outputs)
        odds = logits - logits.max(axis=1, keepdims=True)
        # exp is slow below −700. The floor changes nothing, since log_loss clips far above it.
        np.exp(np.maximum(odds, -700, out=odds), out=odds)
        own = _own_class(odds, self.truth[part]) / odds.sum(axis=1)
        eps = np.finfo(np.float64).eps
        return (np.log(np.clip(own, eps, 1 - eps)) @ self.weights[part])[:, None]


class NegBrier(Metric):
    def sums(self, outputs: Array, part: slice) -> Array:
        errors = softmax(class_logits(outputs), axis=1)
        errors[:, self.truth[part], np.arange(errors.shape[2])] -= 1
        return -(errors**2 @ self.weights[part])

    def finish(self, totals: Array) -> Array:
        return totals.sum(axis=-1) / (2 if self.n_classes == 2 else 1)


def _own_class(values: Array, truth: Array) -> Array:
    """Return, from (n_models, n_classes, n_rows), each row's entry for its true class."""
    return values.reshape(len(values), -1).take(truth * len(truth) + np.arange(len(truth)), axis=1)


REGRESSION_METRICS: dict[str, type[Metric]] = {
    "neg_mean_squared_error": NegSquaredError,
    "neg_root_mean_squared_error": NegRootSquaredError,
    "neg_mean_absolute_error": NegAbsoluteError,
    "r2": R2,
}
CLASS_METRICS: dict[str, type[Metric]] = {
    "accuracy": Accuracy,
    "balanced_accuracy": BalancedAccuracy,
    "f1_macro": MacroF1,
}
PROBABILITY_METRICS: dict[str, type[Metric]] = {
    "neg_log_loss": NegLogLoss,
    "neg_brier_score": NegBrier,
}
