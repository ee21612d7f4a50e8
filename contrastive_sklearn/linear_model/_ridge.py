"""Ridge models that choose the number of leading columns and the penalty together."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, is_classifier
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_array

from .._utils import Array, MatrixLike
from ._base import TrainTest, TruncatedSearch
from ._choice import Prior
from ._classifier import TruncatedClassifier
from ._folds import CrossValidation
from ._grid import check_penalties, is_default_grid
from ._metrics import (
    CLASS_METRICS,
    REGRESSION_METRICS,
    Metric,
    NegSquaredError,
)
from ._ridge_path import RidgePath
from ._rows import LabeledRows, sign_codes
from ._scoring import ClassCandidate, RegressionCandidate, Scoreboard, Scorer
from ._targets import ClassWeight, label_count
from ._temperature import fit_temperature

#: A default penalty is at least this share of a column's sum of squares, so that the Cholesky
#: factorisation and the leverages survive rounding in float64.
_ROUNDING_FLOOR = 1e-11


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
        unlabeled: object = None,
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

    def _has_default_penalties(self) -> bool:
        return is_default_grid(self.alphas)

    def _penalties(self, variance: float, total_weight: float) -> Array:
        # The default grid runs from a nearly unpenalised model to a nearly constant one.
        trace = variance * total_weight
        low = np.clip(1e-4 * variance, _ROUNDING_FLOOR * trace, 1e-6 * trace)
        self.alphas_ = check_penalties(self.alphas, "alphas", 25, low, 10 * trace)
        return self.alphas_

    def _strength(self, penalties: Array) -> Array:
        return penalties

    def _path(self, train: LabeledRows, n_columns: int) -> RidgePath:
        targets = train.encoded
        if is_classifier(self):
            targets = sign_codes(targets, len(self.classes_))
        floor = _ROUNDING_FLOOR if self._has_default_penalties() else 0.0
        return RidgePath(train, targets, n_columns, self.fit_intercept, floor)

    def _test_outputs(self, train: LabeledRows, test: LabeledRows, d: int, penalty: float) -> Array:
        return self._path(train, d).test_outputs(test, penalty)

    def _score_split(
        self, train: LabeledRows, dims: Array, penalties: Array, board: Scoreboard
    ) -> None:
        self._path(train, int(dims[-1])).score(dims, penalties, board)

    def _solve(self, train: LabeledRows, d: int, penalty: float) -> tuple[Array, Array]:
        self.alpha_ = penalty
        return self._path(train, d).solve(penalty)


class TruncatedRidgeCV(RegressorMixin, _RidgeSearch):
    """Ridge regression on the first d columns, with d and the penalty chosen by validation.

    Each model minimises Σ w ‖y − X[:, :d] β − b‖² + α‖β‖². One Cholesky factorisation per penalty
    and split gives the models of every d. All outputs share d and α.

    With the default penalties and `scoring=None`, the choice weighs the held-out loss against a
    preference for many columns and a moderate penalty, which fades as labels grow. Otherwise the
    best score wins, as in `GridSearchCV`. The default penalties also leave out, with a warning,
    a row with one cell far beyond all others, such as 999999.

    Parameters
    ----------
    dims : list of int, default=None
        Numbers of leading columns to try. None tries every number.
    alphas : list of float or int, default=None
        Penalties to try, as in `Ridge`. None gives 25 on a geometric grid that follows the scale
        of X, and an integer that many over the same range.
    cv : int, splitter or iterable of (train, test), default=None
        None is exact leave-one-out, scored on all held-out predictions together; given `groups`,
        it is up to 10 folds of whole groups. An integer is a number of folds. A splitter sees
        only the labelled rows; `PredefinedSplit` and explicit indices refer to all rows of X.
    scoring : str or callable, default=None
        Any scikit-learn scorer. As in `RidgeCV`, None is the negated mean squared error when
        `cv` is None or `LeaveOneOut`, and R² otherwise. 'r2', 'neg_mean_squared_error',
        'neg_root_mean_squared_error' and 'neg_mean_absolute_error' are computed for the whole
        grid at once; any other is called once per model.
    refit : bool, default=True
        Whether to fit the chosen model on all labelled rows. False needs a `cv` with one split,
        and keeps the model of its training rows.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    unlabeled : scalar, default=None
        The target of rows to ignore in `fit` and `score`, usually NaN. NaN stands for any
        missing value, and '-1' matches -1. None ignores no row.

    Attributes
    ----------
    n_components_ : int
        The chosen number of leading columns.
    alpha_ : float
        The chosen penalty.
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
        Coefficients, which are zero past the first `n_components_` columns.
    intercept_ : float or ndarray of shape (n_outputs,)
        Intercepts.
    dims_ : ndarray of shape (n_dims,)
        The dimensions that were tried.
    alphas_ : ndarray of shape (n_alphas,)
        The penalties that were tried.
    cv_scores_ : ndarray of shape (n_dims, n_alphas)
        Validation scores, averaged over the splits. They select a model and do not estimate its
        performance: the best of many noisy scores is too high.
    best_score_ : float
        The chosen model's entry in `cv_scores_`, which need not be the largest.
    n_splits_ : int
        Number of splits that were scored.
    held_out_predictions_ : ndarray of shape (n_labeled,) or (n_labeled, n_outputs)
        Predictions for each labelled row, in order, by the chosen d and penalty
        fitted without it. They are averaged over the splits that test a row, and NaN if none does.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if they had any.

    Examples
    --------
    >>> import numpy as np
    >>> from contrastive_sklearn.linear_model import TruncatedRidgeCV
    >>> X = np.random.default_rng(0).normal(size=(40, 20))
    >>> TruncatedRidgeCV().fit(X, X[:, :3].sum(axis=1)).n_components_
    3
    """

    _metrics = REGRESSION_METRICS
    _candidate = RegressionCandidate
    # A weak penalty is dearer here than for classes, since a squared error has no bound.
    _prior = Prior(usual=1, weaker=4, stronger=2, fewer=6)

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
        outputs = self._outputs(X)
        return outputs[:, 0] if self.coef_.ndim == 1 else outputs

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R² on the labelled rows, whatever `scoring` is.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Test rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets, with the marker `unlabeled` where there is none.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows.

        Returns
        -------
        r2 : float
            The coefficient of determination, averaged over the outputs.
        """
        return self._score_labeled(r2_score, X, y, sample_weight)

    def _encode(self, y: Array) -> tuple[Array, Array]:
        try:
            y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        except ValueError as error:
            if y.dtype.kind not in "OUS":
                raise
            raise ValueError(
                f"y must be numeric ({error}). For classes, use TruncatedRidgeClassifierCV."
            ) from None
        return y, y.reshape(len(y), -1)

    def _store(self, coef: Array, intercept: Array, y: Array) -> None:
        self.coef_ = coef[0] if y.ndim == 1 else coef
        self.intercept_ = float(intercept[0]) if y.ndim == 1 else intercept

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class TruncatedRidgeClassifierCV(TruncatedClassifier, _RidgeSearch):
    """A ridge classifier on the first d columns, with d and the penalty chosen by validation.

    Like `RidgeClassifier`, it regresses on codes of +1 for a row's class and −1 for the others,
    and predicts the class with the largest output. See `TruncatedRidgeCV` for the method
    and the choice. `predict_proba` is the softmax of the outputs over `temperature_`.

    Parameters
    ----------
    dims : list of int, default=None
        Numbers of leading columns to try. None tries every number.
    alphas : list of float or int, default=None
        Penalties to try, as in `Ridge`. None gives 25 on a geometric grid that follows the scale
        of X, and an integer that many over the same range.
    cv : int, splitter or iterable of (train, test), default=None
        None is exact leave-one-out, scored on all held-out predictions together; given `groups`,
        it is up to 10 folds of whole groups. An integer is a number of folds. A splitter sees
        only the labelled rows; `PredefinedSplit` and explicit indices refer to all rows of X.
    scoring : str or callable, default=None
        Any scikit-learn scorer that needs no probabilities. As in `RidgeClassifierCV`, None is
        'neg_mean_squared_error', which here is that of the ±1 codes, when `cv` is None or
        `LeaveOneOut`, and 'accuracy' otherwise. These two, 'balanced_accuracy' and 'f1_macro'
        are computed for the whole grid at once. Ties go to the lower squared error.
    refit : bool, default=True
        Whether to fit the chosen model on all labelled rows. False needs a `cv` with one split,
        and keeps the model of its training rows.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    unlabeled : scalar, default=None
        The target of rows to ignore in `fit` and `score`, usually -1. NaN stands for any
        missing value, and '-1' matches -1. None ignores no row.
    class_weight : dict or 'balanced', default=None
        Positive weights of the classes, which multiply `sample_weight` in the loss but not in a
        named score. 'balanced' gives each class the same total weight in each training set.

    Attributes
    ----------
    n_components_ : int
        The chosen number of leading columns.
    alpha_ : float
        The chosen penalty.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        Coefficients, which are zero past the first `n_components_` columns.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        Intercepts.
    dims_ : ndarray of shape (n_dims,)
        The dimensions that were tried.
    alphas_ : ndarray of shape (n_alphas,)
        The penalties that were tried.
    cv_scores_ : ndarray of shape (n_dims, n_alphas)
        Validation scores, averaged over the splits. They select a model and do not estimate its
        performance: the best of many noisy scores is too high.
    best_score_ : float
        The chosen model's entry in `cv_scores_`, which need not be the largest.
    n_splits_ : int
        Number of splits that were scored.
    held_out_predictions_ : ndarray of shape (n_labeled, n_classes), or (n_labeled,)
        Decision values for each labelled row, in order, by the chosen d and penalty
        fitted without it. They are averaged over the splits that test a row, and NaN if none does.
    temperature_ : float
        The divisor of the outputs in `predict_proba`, fitted to `held_out_predictions_` under a
        log-normal prior.
    classes_ : ndarray of shape (n_classes,)
        The classes, without the marker.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if they had any.

    Examples
    --------
    >>> from contrastive_sklearn.linear_model import TruncatedRidgeClassifierCV
    >>> X = [[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]]
    >>> TruncatedRidgeClassifierCV(unlabeled=-1).fit(X, [0, 0, -1, -1, 1, 1]).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    _metrics: ClassVar[dict[str, type[Metric]]] = {
        **CLASS_METRICS,
        "neg_mean_squared_error": NegSquaredError,
    }
    _candidate = ClassCandidate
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
        unlabeled: object = None,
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

    def _hold_out(self, splits: list[TrainTest], data: LabeledRows, d: int, penalty: float) -> None:
        super()._hold_out(splits, data, d, penalty)
        assert self.held_out_predictions_ is not None
        rows = self._evidence(splits, data)
        outputs = self.held_out_predictions_.reshape(len(data), -1)[rows.index]
        weights = self._with_class_weights(rows, data).weights
        self.temperature_ = fit_temperature(
            outputs, rows.encoded, weights, label_count(rows.weights)
        )

    def _logits(self, X: MatrixLike) -> Array:
        logits = super()._logits(X)
        if self.temperature_ is None:
            raise ValueError(
                "This model was stored by a release without predict_proba, so it has no "
                "temperature_. Refit it to get probabilities; predict works as it is."
            )
        return logits / self.temperature_
