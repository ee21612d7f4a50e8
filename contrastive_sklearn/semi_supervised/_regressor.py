"""Regression from a handful of labels among many rows."""

from __future__ import annotations

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from .._utils import Array, MatrixLike, check_number
from ..decomposition import with_docs
from ..linear_model import check_numbers, wild_rows
from ._base import FewLabelModel
from ._docs import FRAGMENTS
from ._estimates import Residuals, r2_interval
from ._labels import Labels


@with_docs(FRAGMENTS)
class FewLabelRegressor(RegressorMixin, FewLabelModel):
    """A regressor for many rows and few labels, which needs no scaling and no tuning.

    It learns several views of all the rows: their columns as given, standardised, ranked and
    whitened, and the slow functions of their neighbours. It fits kernel ridge regression on each
    of several kernels, and averages the fits by their held-out errors, separately for each output.

    Predictions stay near the range of the labels. They pass each end of it by no more than that
    end's distance to the nearest decile, so a floor that many labels lie on is never crossed.

    Parameters
    ----------
    {candidates}
    unlabeled : "auto", scalar or None, default="auto"
        Rows whose target is missing or this value have no label. "auto" adds none, and refuses a
        value that looks like a marker, such as -1 in most rows.
    {settings}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    suggest_rows : Which rows to label next.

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

    def predict_interval(self, X: MatrixLike, level: float = 0.9) -> Array:
        """Return bounds between which a row's target lies with about the given probability.

        They come from the held-out residuals, as in conformal prediction, and widen towards
        whichever end of the predictions had the larger errors. The probability holds on average
        over rows like the labelled ones, not for each row.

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
        if check_number(level, "level", high=1, above=True) == 1:
            raise ValueError("No finite interval is certain. Pass a level below 1, such as 0.99.")
        predicted = self.predict(X)
        columns = predicted.reshape(len(predicted), -1).T
        widths = [each.reach(y, level) for each, y in zip(self._residuals, columns, strict=True)]
        width = np.transpose(widths).reshape(predicted.shape)
        return np.stack([predicted - width, predicted + width], axis=-1)

    def _predictions(self, outputs: Array) -> Array:
        values = np.clip(outputs * self._scale + self._mean, *self._limits)
        return values[:, 0] if self._is_flat else values

    def _encode(self, y: Array) -> tuple[Array, Array]:
        y, self._is_flat = check_numbers(y), y.ndim == 1
        return y, y.reshape(len(y), -1)

    def _wild_rows(self, labels: Labels, sets: Array) -> Array:
        held_out = self.held_out_predictions_[np.unique(sets, return_index=True)[1]]
        return self.labeled_rows_[wild_rows(labels.y, held_out, labels.rows)[sets]]

    def _fitted_targets(self, values: Array, weights: Array) -> tuple[Array, Array, Array]:
        least, low, high, most = np.quantile(values, [0, 0.1, 0.9, 1], axis=0)
        self._limits = 2 * least - low, 2 * most - high
        self._mean = np.average(values, axis=0, weights=weights)
        self._scale = np.abs(values - self._mean).mean(axis=0)
        self._scale[most == least] = 1
        return (values - self._mean) / self._scale, weights, np.zeros(len(values), dtype=np.intp)

    def _calibrate(self, labels: Labels, held_out: Array, sets: Array) -> None:
        y, predicted = (a.reshape(len(a), -1) for a in (labels.y, self._predictions(held_out)))
        columns = zip(y.T, predicted.T, strict=True)
        self._residuals = [Residuals.fit(*column, labels.masses) for column in columns]
        scaled = labels.targets, (predicted - self._mean) / self._scale
        self.estimated_score_ = float(r2_score(*scaled, sample_weight=labels.masses))
        self.estimated_score_interval_ = r2_interval(
            *scaled, labels.masses, labels.units, self.estimated_score_
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
