"""Regression from a handful of labels among many rows."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy import stats
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .._input import check_number
from .._typing import Array, MatrixLike
from ..decomposition import with_docs
from ..linear_model import check_numbers, wild_rows
from ._average import Averaging
from ._base import FewLabelModel, Result
from ._docs import FRAGMENTS
from ._estimates import Residuals, estimate_r2
from ._labels import Column
from ._outputs import SCALES, Trend, ValueOutput
from ._support import Survey

#: From this skewness, a target that is never negative is also tried on a compressed scale.
SKEWED = 0.75
#: The most labels on which the linear trend is fitted.
TREND_LABELS = 1000


@with_docs(FRAGMENTS)
class FewLabelRegressor(RegressorMixin, FewLabelModel[ValueOutput]):
    """A regressor for many rows and few labels, which needs no scaling and no tuning.

    {method}
    A positive, skewed target is also fitted on a logarithmic scale, which is kept if it errs less.

    Predictions pass each end of the labels' range by no more than its distance to the nearest
    decile, so a floor that many labels lie on is never crossed.

    Parameters
    ----------
    {candidates}
    unlabeled : "auto", scalar or None, default="auto"
        Rows whose target is missing or this value have no label. "auto" adds none, and refuses a
        value that looks like a marker, such as -1 in most rows.
    {settings}
    {device}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_diabetes
    >>> from contrastive_sklearn import FewLabelRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = FewLabelRegressor(random_state=0).fit(X, np.where(np.arange(442) < 60, y, np.nan))
    >>> low, high = model.predict_interval(X[60:]).T
    >>> bool(np.mean((low <= y[60:]) & (y[60:] <= high)) > 0.8)
    True
    """

    _IS_CLASSES = False
    score = FewLabelModel.score  # The mixin's own would count the unlabelled rows.

    __metadata_request__predict: ClassVar = {"return_interval": True}

    def predict(  # type: ignore[override]
        self, X: MatrixLike, return_interval: float | None = None
    ) -> Array | tuple[Array, Array]:
        """Return the prediction for each row and, if asked, its bounds.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns seen in `fit`. NaN is allowed.
        return_interval : float, default=None
            The `level` of `predict_interval`, or True for 0.9. A Pipeline passes it on.

        Returns
        -------
        predictions : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The values.
        bounds : ndarray of shape (n_samples, 2) or (n_samples, n_outputs, 2)
            The lower and the upper bound, returned only under `return_interval`.
        """
        if return_interval is None or return_interval is False:
            return super().predict(X)
        level = 0.9 if return_interval is True else return_interval
        return self._with_bounds(X, level, "return_interval")

    def predict_interval(self, X: MatrixLike, level: float = 0.9) -> Array:
        """Return bounds between which a row's target lies with about the given probability.

        They are conformal bounds from the held-out residuals. The probability holds on average over
        rows like the labelled ones, not for each row. Away from those the bounds widen.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        level : float, default=0.9
            The probability, between 0 and 1.

        Returns
        -------
        bounds : ndarray of shape (n_samples, 2) or (n_samples, n_outputs, 2)
            The lower and the upper bound.
        """
        return self._with_bounds(X, level, "level")[1]

    def _with_bounds(self, X: MatrixLike, level: float, name: str) -> tuple[Array, Array]:
        if check_number(level, name, high=1, above=True) == 1:
            raise ValueError("No finite interval is certain. Pass a level below 1, such as 0.99.")
        rows = self._coordinates(X)
        found = self._shaped(self._each(rows, lambda output, some: output.with_bounds(some, level)))
        return found[..., 0].copy(), found[..., 1:].copy()

    def _predictions(self, values: Array) -> Array:
        return values[..., 0]

    def _encode(self, y: Array) -> tuple[Array, Array]:
        return check_numbers(y).ravel(), np.zeros(len(y), dtype=np.intp)

    def _fit_column(self, average: Averaging, column: Column) -> Result[ValueOutput]:
        output, held_out, survey = _on_best_scale(average, column)
        if (is_wild := wild_rows(column.labels.y, held_out, column.labels.rows)).any():
            column = column.take(~is_wild)
            output, held_out, survey = _on_best_scale(average, column)
        pool, labels = average.pool, column.labels
        forward, some = SCALES[output.scale][0], labels.sample(TREND_LABELS, pool.seed)
        z, errors = forward(held_out), forward(labels.y) - forward(held_out)
        output.noise = max(np.abs(errors).mean() / output.deviation, 1e-6)
        output.residuals = Residuals.fit(errors / output.growth(survey.gaps), z, labels.masses)
        output.trend = Trend.fit(pool.geometry.standard, pool.rows.take(some.rows), forward(some.y))
        new = output.values(survey.rows)[survey.is_new, 0]
        estimate = estimate_r2(labels, held_out, new, survey.new_share)
        estimate = estimate.allowing_for(survey.unknown_share, -1)
        return Result(output, column, held_out[:, None], estimate)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _on_best_scale(average: Averaging, column: Column) -> tuple[ValueOutput, Array, Survey]:
    """Return the output of least held-out squared error, those predictions, and its survey."""
    labels, survey = column.labels, Survey.of(average.pool, column)
    y, weights, support = labels.y, labels.weights, survey.support
    least, low, high, most = np.quantile(y, [0, 0.1, 0.9, 1])
    floor, size = least / 10 if least >= 0 else -np.inf, most - least or 1
    limits = max(2 * least - low, floor), 2 * most - high
    # A logarithm is nearly straight between labels that are all far from 0.
    is_skewed = bool(0 <= 3 * least < most and stats.skew(y / size) > SKEWED)
    fits = []
    for scale in ["linear", "log" if least else "root"][: 1 + is_skewed]:
        mean = np.average(z := SCALES[scale][0](y), weights=weights)
        deviation = np.abs(z - mean).mean() if most > least else 1.0
        function, outputs = average(replace(labels, targets=(z[:, None] - mean) / deviation))
        output = ValueOutput(
            function, support, mean, deviation, limits, scale, 1.0, floor, is_skewed
        )
        if scale == "log":  # This is Duan's smearing estimate, with large errors cut.
            errors = (z - mean - outputs[:, 0] * deviation).clip(-1, 1)
            output.factor = np.average(np.exp(errors), weights=weights)
        fits.append((output, output.restored(outputs[:, 0])))
    return *min(fits, key=lambda fit: weights @ ((fit[1] - y) / size) ** 2), survey
