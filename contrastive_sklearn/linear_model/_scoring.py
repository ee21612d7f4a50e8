"""The scores of every (dimension, penalty) on one set of test rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from .._utils import Array, MatrixLike, issparse
from ._metrics import Metric
from ._rows import LabeledRows, class_logits, decided_classes, linear_outputs

#: A function of (estimator, X, y) and perhaps `sample_weight`, for which higher is better.
Scorer: TypeAlias = Callable[..., float]


class Candidate(BaseEstimator):
    """One model of the grid in the form that a scorer takes. It skips input checks for speed.

    It has `coef_` and `intercept_`, except under leave-one-out, where each row has its own model
    and only the held-out outputs exist.
    """

    classes_: Array
    coef_: Array
    intercept_: Array
    n_components_: int
    _held_out: Array | None = None
    _is_flat = False

    def _outputs(self, X: MatrixLike) -> Array:
        if self._held_out is None:
            X = X if issparse(X) else np.asarray(X)
            coef = np.atleast_2d(self.coef_)[:, : self.n_components_]
            return linear_outputs(X, coef, self.intercept_)
        if np.shape(X)[0] != len(self._held_out):
            raise ValueError(
                "Under leave-one-out a scorer can predict only the rows that it is given. Pass "
                "cv=5 or a splitter to score anything else."
            )
        return self._held_out.copy()


class RegressionCandidate(RegressorMixin, Candidate):
    def predict(self, X: MatrixLike) -> Array:
        return self._outputs(X)[:, 0] if self._is_flat else self._outputs(X)


class ClassCandidate(ClassifierMixin, Candidate):
    def predict(self, X: MatrixLike) -> Array:
        return self.classes_[decided_classes(self._outputs(X))]

    def decision_function(self, X: MatrixLike) -> Array:
        return self._outputs(X)[:, 0] if len(self.classes_) == 2 else self._outputs(X)


class ProbabilityCandidate(ClassCandidate):
    def predict_proba(self, X: MatrixLike) -> Array:
        return softmax(class_logits(self._outputs(X)), axis=1)


class Scoreboard:
    """Collects, for one split, each model's score and its negated loss.

    The score comes from `metric` or `scorer`, or is the loss if both are None. A path calls `add`
    with the outputs of every model on every part of the test rows. If there is a `scorer`, the
    path also passes each model to `score_model` or `score_held_out`.
    """

    def __init__(
        self,
        test: LabeledRows,
        shape: tuple[int, int],
        *,
        loss: Metric,
        metric: Metric | None,
        scorer: Scorer | None,
        candidate: type[Candidate],
        classes: Array | None,
        is_weighted: bool,
    ) -> None:
        self.test = test
        self.shape = shape
        self.scorer = scorer
        self._metrics = [loss] if metric is None else [metric, loss]
        self._totals: dict[int, Array] = {}
        self._scorer_results = np.full(shape, np.nan)
        self._candidate = candidate
        self._classes = classes
        self._options = {"sample_weight": test.weights} if is_weighted else {}
        if self.scorer is not None:
            is_all = np.array_equal(test.index, np.arange(test.X.shape[0]))
            self._X = test.X if is_all else test.X[test.index]

    def add(self, i: int, batch: slice, part: slice, outputs: Array) -> None:
        """Count outputs (n_models, n_outputs, n_rows) of dimension `i` and a batch of penalties."""
        for m, metric in enumerate(self._metrics):
            sums = metric.sums(outputs, part)
            if m not in self._totals:
                self._totals[m] = np.zeros((*self.shape, sums.shape[1]))
            self._totals[m][i, batch] += sums

    def score_model(self, i: int, j: int, coef: Array, intercept: Array) -> None:
        """Call the scorer on a model with coef of shape (n_outputs, d)."""
        model = self._new_candidate(coef.shape[1])
        padded = np.zeros((len(coef), self.test.X.shape[1]))
        padded[:, : coef.shape[1]] = coef
        model.coef_ = padded[0] if model._is_flat else padded
        model.intercept_ = intercept[0] if model._is_flat else intercept
        self._scorer_results[i, j] = self._call_scorer(model)

    def score_held_out(self, i: int, j: int, d: int, outputs: Array) -> None:
        """Call the scorer on leave-one-out outputs of shape (n_outputs, n_rows)."""
        model = self._new_candidate(d)
        model._held_out = outputs.T
        self._scorer_results[i, j] = self._call_scorer(model)

    def finish(self) -> Array:
        """Return the scores and the negated losses, stacked to shape (2, n_dims, n_penalties)."""
        scores = [metric.finish(self._totals[m]) for m, metric in enumerate(self._metrics)]
        return np.stack([scores[0] if self.scorer is None else self._scorer_results, scores[-1]])

    def _new_candidate(self, d: int) -> Candidate:
        model = self._candidate()
        model.n_components_ = int(d)
        if self._classes is None:
            model._is_flat = self.test.y.ndim == 1
        else:
            model.classes_ = self._classes
        return model

    def _call_scorer(self, model: Candidate) -> float:
        assert self.scorer is not None
        try:
            score = self.scorer(model, self._X, self.test.y, **self._options)
        except TypeError as error:
            if self._options and "sample_weight" in str(error):
                raise ValueError(
                    f"fit received sample_weight, but the scorer {self.scorer!r} does not take it. "
                    "Add a `sample_weight=None` argument to the scoring function."
                ) from error
            raise
        except ValueError as error:
            absent = (
                [] if self._classes is None else np.setdiff1d(self._classes, self.test.y).tolist()
            )
            if not absent:
                raise
            raise ValueError(
                f"The scorer failed on a test fold that has no row of the classes {absent}: {error}"
                "\nIf it needs every class in each fold, set cv to at most the number of labelled "
                "rows, or groups, in the smallest class. Otherwise choose a score that does not, "
                "such as 'accuracy' or scoring=None."
            ) from error
        if isinstance(score, dict) or np.ndim(score) != 0:
            raise ValueError(f"The scorer must return one number; got {score!r}.")
        return float(score)
