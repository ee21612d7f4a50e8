"""Ridge models that choose the number of leading columns and the penalty together."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .._typing import Array, MatrixLike
from ._base import TrainTest, TruncatedClassifier, TruncatedSearch
from ._docs import with_search_docs
from ._folds import CrossValidation, Split
from ._grid import Grid, Prior
from ._metrics import CLASS_METRICS, REGRESSION_METRICS, NegSquaredError
from ._ridge_path import ROUNDING_FLOOR, RidgePath
from ._rows import LabeledRows, class_logits
from ._scoring import GridClassifier, GridRegressor, Scorer
from ._targets import ClassWeight, check_numbers, label_count, wild_rows

#: The median of the temperature's log-normal prior: with two classes, an output of 1 means 95%.
_USUAL_TEMPERATURE = 0.35
#: Its standard deviation in log T. It keeps T from zero when all held-out rows are right.
_SPREAD = 0.5
#: Outputs aim at ±1. Clipping them here keeps one far row from setting the temperature.
_LARGEST_OUTPUT = 3.0


class _RidgeSearch(TruncatedSearch):
    """The grid and the solver of both ridge models."""

    _loss = NegSquaredError
    _has_leave_one_out = True
    _default_folds = 10
    _penalty_name = "alpha"

    def __init__(
        self,
        *,
        dims: ArrayLike | None = None,
        alphas: ArrayLike | None = None,
        cv: CrossValidation | None = None,
        scoring: str | Scorer | None = None,
        refit: bool = True,
        fit_intercept: bool = True,
        unlabeled: object = "auto",
    ) -> None:
        self.dims = dims
        self.alphas = alphas
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.fit_intercept = fit_intercept
        self.unlabeled = unlabeled

    def _default_dims(self, n_features: int) -> Array:
        return np.arange(1, n_features + 1)

    def _default_penalties(self, variance: float, trace: float) -> tuple[int, float, float]:
        # The grid runs from a nearly unpenalised model to a nearly constant one.
        return 25, np.clip(1e-4 * variance, ROUNDING_FLOOR * trace, 1e-6 * trace), 10 * trace

    def _path(self, train: LabeledRows, grid: Grid, is_chosen: bool = False) -> RidgePath:
        return RidgePath(train.with_class_weights(train), grid, self.fit_intercept)


@with_search_docs
class TruncatedRidgeCV(RegressorMixin, _RidgeSearch):
    """Ridge regression on the first d columns, with d and the penalty chosen by validation.

    Each model minimises Σ w ‖y − X[:, :d] β − b‖² + α‖β‖². One Cholesky factorisation per penalty
    and split gives the models of every d. All outputs share d and α.

    {choice}

    Parameters
    ----------
    {ridge_grid}
    scoring : str or callable, default=None
        Any scikit-learn scorer. As in `RidgeCV`, None is the negated mean squared error when
        `cv` is None or `LeaveOneOut`, and R² otherwise. 'r2', 'neg_mean_squared_error',
        'neg_root_mean_squared_error' and 'neg_mean_absolute_error' are computed for the whole
        grid at once; any other is called once per model.
    {shared_parameters}

    Attributes
    ----------
    {ridge_attributes}
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
        Coefficients, which are zero past the first `n_components_` columns.
    intercept_ : float or ndarray of shape (n_outputs,)
        Intercepts.
    held_out_predictions_ : ndarray of shape (n_labeled,) or (n_labeled, n_outputs)
        Predictions for each labelled row, in order, by the chosen d and penalty
        fitted without it. They are averaged over the splits that test a row, and NaN if none does.
    {shared_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from contrastive_sklearn.linear_model import TruncatedRidgeCV
    >>> X = np.random.default_rng(0).normal(size=(40, 20))
    >>> TruncatedRidgeCV().fit(X, X[:, :3].sum(axis=1)).n_components_
    3
    """

    _metrics = REGRESSION_METRICS
    _grid_model = GridRegressor
    # A weak penalty costs more here than for classes, since a squared error has no bound.
    _prior = Prior(usual=1, weaker=4, stronger=2, fewer=6)
    score = TruncatedSearch.score  # The mixin's would count the rows without a label.

    def predict(self, X: MatrixLike) -> Array:
        """Return the predicted targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Features, with all the columns seen in `fit`.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            Predictions, with as many axes as the y of `fit`.
        """
        return self._outputs(X)

    def _fit_labeled(self, data: LabeledRows, folds: list[Split] | None, rows: Array) -> None:
        """Fit, and fit again without the targets that look mistyped."""
        super()._fit_labeled(data, folds, rows)
        used, held_out = np.flatnonzero(data.weights), np.asarray(self.held_out_predictions_)
        wild = used[wild_rows(data.y[used], held_out[used], rows[used])]
        if len(wild):
            weights = np.where(np.isin(data.index, wild), 0, data.weights)
            super()._fit_labeled(replace(data, weights=weights), folds, rows)

    def _encode(self, y: Array) -> tuple[Array, Array]:
        y = check_numbers(y)
        return y, y.reshape(len(y), -1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@with_search_docs
class TruncatedRidgeClassifierCV(TruncatedClassifier, _RidgeSearch):
    """A ridge classifier on the first d columns, with d and the penalty chosen by validation.

    Like `RidgeClassifier`, it regresses on codes of +1 for a row's class and −1 for the others,
    and predicts the class with the largest output. See `TruncatedRidgeCV` for the method
    and the choice. `predict_proba` is the softmax of the outputs over `temperature_`.

    Parameters
    ----------
    {ridge_grid}
    scoring : str or callable, default=None
        Any scikit-learn scorer that needs no probabilities. As in `RidgeClassifierCV`, None is
        'neg_mean_squared_error', which here is that of the ±1 codes, when `cv` is None or
        `LeaveOneOut`, and 'accuracy' otherwise. These two, 'balanced_accuracy' and 'f1_macro'
        are computed for the whole grid at once. Ties go to the lower squared error.
    {shared_parameters}
    {class_weight}

    Attributes
    ----------
    {ridge_attributes}
    {class_attributes}
    temperature_ : float
        The divisor of the outputs in `predict_proba`, fitted to `held_out_predictions_` under a
        log-normal prior.
    {shared_attributes}

    Examples
    --------
    >>> from contrastive_sklearn.linear_model import TruncatedRidgeClassifierCV
    >>> X = [[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]]
    >>> TruncatedRidgeClassifierCV().fit(X, [0, 0, None, None, 1, 1]).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    _metrics = CLASS_METRICS | {"neg_mean_squared_error": NegSquaredError}
    _grid_model = GridClassifier
    _prior = Prior(usual=0.2, weaker=2, stronger=1, fewer=4)
    #: None in a model that was stored without it.
    temperature_: float | None = None

    def __init__(
        self,
        *,
        dims: ArrayLike | None = None,
        alphas: ArrayLike | None = None,
        cv: CrossValidation | None = None,
        scoring: str | Scorer | None = None,
        refit: bool = True,
        fit_intercept: bool = True,
        unlabeled: object = "auto",
        class_weight: ClassWeight = None,
    ) -> None:
        super().__init__(
            dims=dims,
            alphas=alphas,
            cv=cv,
            scoring=scoring,
            refit=refit,
            fit_intercept=fit_intercept,
            unlabeled=unlabeled,
        )
        self.class_weight = class_weight

    def _hold_out(self, data: LabeledRows, splits: list[TrainTest], chosen: Grid) -> None:
        super()._hold_out(data, splits, chosen)
        rows = self._evidence(data, splits)
        outputs = np.asarray(self.held_out_predictions_).reshape(len(data), -1)[rows.index]
        weights = rows.with_class_weights(data).weights
        n_labels = label_count(rows.weights)
        self.temperature_ = fit_temperature(outputs, rows.encoded, weights, n_labels)

    def _logits(self, X: MatrixLike) -> Array:
        logits = super()._logits(X)
        if self.temperature_ is None:
            raise ValueError(
                "This model was stored by a release without predict_proba, so it has no "
                "temperature_. Refit it to get probabilities; predict works as it is."
            )
        return logits / self.temperature_


def fit_temperature(outputs: Array, classes: Array, weights: Array, n_labels: float) -> float:
    """Return the most probable T of softmax(outputs / T), given held-out outputs (n, n_outputs).

    It minimises n_labels · (weighted mean log loss) + log²(T / usual) / (2 spread²).
    """
    logits = class_logits(np.clip(outputs, -_LARGEST_OUTPUT, _LARGEST_OUTPUT))
    shares = n_labels * weights / (weights.sum() or 1)

    def cost(offset: float) -> float:
        log_proba = log_softmax(logits / (_USUAL_TEMPERATURE * np.exp(offset)), axis=1)
        own = log_proba[np.arange(len(classes)), classes]
        return float((offset / _SPREAD) ** 2 / 2 - shares @ own)

    best = minimize_scalar(cost, bounds=(-10, 10), method="bounded", options={"xatol": 1e-9})
    return float(_USUAL_TEMPERATURE * np.exp(best.x))
