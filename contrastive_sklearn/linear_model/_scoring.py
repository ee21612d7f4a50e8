"""The scores of every (dimension, penalty) on one set of test rows."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeAlias

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, RegressorMixin

from .._typing import Array, Matrix, MatrixLike, issparse
from ._metrics import Metric
from ._mixins import LinearClassifier
from ._rows import LabeledRows, linear_outputs

#: A function of (estimator, X, y) and perhaps `sample_weight`, for which higher is better.
Scorer: TypeAlias = Callable[..., float]
#: The position of a dimension, a batch of penalties, a part of the test rows, and the outputs of
#: those models on those rows, of shape (n_models, n_outputs, n_rows).
Block: TypeAlias = tuple[int, slice, slice, Array]
#: The positions of a dimension d and of a penalty, coefficients (n_outputs, d) and intercepts.
Solution: TypeAlias = tuple[int, int, Array, Array]


class Path(Protocol):
    """The models of some training rows, for increasing `dims` and any `penalties`."""

    train: LabeledRows
    dims: Array
    penalties: Array

    def solutions(self) -> Iterator[Solution]:
        """Yield each model. Its arrays may be overwritten by the next one."""

    def outputs(self, test: LabeledRows, n_rows: int | None = None) -> Iterator[Block]:
        """Yield the outputs of every model on the test rows, in parts of `n_rows` if given."""


class GridModel(BaseEstimator):
    """One model of the grid in the form that a scorer takes. It skips input checks for speed.

    It has `coef_` and `intercept_`, except under leave-one-out, where each row has its own model
    and only the held-out outputs exist.
    """

    classes_: Array
    coef_: Array
    intercept_: Array | float
    n_components_: int
    _test_X: Matrix
    _test_outputs: Array

    def _outputs(self, X: MatrixLike) -> Array:
        if hasattr(self, "coef_") and X is not self._test_X:
            coef = self.coef_[..., : self.n_components_]
            return linear_outputs(X if issparse(X) else np.asarray(X), coef, self.intercept_)
        if np.shape(X)[0] != len(self._test_outputs):
            raise ValueError(
                "Under leave-one-out a scorer can predict only the rows that it is given. Pass "
                "cv=5 or a splitter to score anything else."
            )
        return self._test_outputs.copy()


class GridRegressor(RegressorMixin, GridModel):
    def predict(self, X: MatrixLike) -> Array:
        return self._outputs(X)


class GridClassifier(LinearClassifier, GridModel):
    pass


class GridLogistic(GridClassifier):
    def predict_proba(self, X: MatrixLike) -> Array:
        return softmax(self._logits(X), axis=1)


def metric_scores(path: Path, test: LabeledRows, metrics: list[Metric]) -> Array:
    """Return each metric of the whole grid, of shape (n_metrics, n_dims, n_penalties)."""
    totals: dict[Metric, Array] = {}
    for i, batch, part, outputs in path.outputs(test):
        for metric in set(metrics):
            sums = metric.sums(outputs, part)
            if metric not in totals:
                totals[metric] = np.zeros((len(path.dims), len(path.penalties), sums.shape[1]))
            totals[metric][i, batch] += sums
    return np.stack([metric.finish(totals[metric]) for metric in metrics])


def scorer_scores(
    path: Path, test: LabeledRows, scorer: Scorer, loss: Metric, kind: type[GridModel]
) -> Array:
    """Call the scorer on each model. Return its results and `loss`, as `metric_scores` would."""
    is_all = np.array_equal(test.index, np.arange(test.X.shape[0]))
    X = test.X if is_all else test.X[test.index]
    results = np.empty((2, len(path.dims), len(path.penalties)))

    def score(model: GridModel, i: int, j: int, outputs: Array) -> None:
        model.n_components_, model._test_X = int(path.dims[i]), X
        model._test_outputs = outputs[0] if test.is_flat else outputs.T
        if test.n_classes:
            model.classes_ = test.classes
        neg_loss = loss.finish(loss.sums(outputs[None], slice(None)))[0]
        results[:, i, j] = _call_scorer(scorer, model, test), neg_loss

    if test.is_same(path.train):
        for i, batch, _, held_out in path.outputs(test, len(test)):
            for j, outputs in enumerate(held_out, batch.start):
                score(kind(), i, j, outputs)
    else:
        for i, j, coef, intercept in path.solutions():
            model = kind()
            model.coef_, model.intercept_ = test.as_attributes(coef, intercept)
            score(model, i, j, linear_outputs(X, coef, intercept).T)
    return results


def _call_scorer(scorer: Scorer, model: GridModel, test: LabeledRows) -> float:
    options = {"sample_weight": test.weights} if test.is_weighted else {}
    try:
        score = scorer(model, model._test_X, test.y, **options)
    except ValueError as error:
        if not (absent := np.setdiff1d(test.classes, test.y).tolist()):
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
