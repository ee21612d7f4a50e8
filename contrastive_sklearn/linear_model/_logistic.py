"""Logistic regression that chooses the number of leading columns and the penalty together."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from .._input import check_integer, check_number
from .._typing import Array
from .._utils import warn
from ._base import TrainTest, TruncatedClassifier
from ._docs import with_search_docs
from ._folds import CrossValidation
from ._grid import Grid, Prior
from ._logistic_path import LogisticPath
from ._metrics import CLASS_METRICS, PROBABILITY_METRICS, NegLogLoss
from ._newton import SoftmaxProblem
from ._rows import LabeledRows
from ._scoring import GridLogistic, Scorer
from ._targets import ClassWeight


@with_search_docs
class TruncatedLogisticRegressionCV(TruncatedClassifier):
    """Logistic regression on the first d columns, with d and C chosen by validation.

    Each model minimises C Σ w logloss + ½|β|², as `LogisticRegression` does, multinomial for
    more than two classes. All values of C are solved together by a truncated Newton method, and
    each d starts from the solutions of the one before.

    {choice}

    Parameters
    ----------
    dims : list of int, default=None
        Numbers of leading columns to try. None tries 1, 2, 3, 4, 6, 8, 11, 16, ... in steps of
        √2, and all columns.
    Cs : list of float or int, default=None
        Inverse penalties to try, as in `LogisticRegression`. None gives 13 on a geometric grid
        that follows the scale of X, and an integer that many over the same range.
    cv : int, splitter or iterable of (train, test), default=None
        None is up to 5 stratified folds, of whole groups if `groups` is given. An integer is a
        number of such folds. A splitter sees only the labelled rows; `PredefinedSplit` and
        explicit indices refer to all rows of X.
    scoring : str or callable, default=None
        Any scikit-learn scorer. None reports 'accuracy', but on the default grid it chooses as
        'neg_log_loss' does. These two, 'balanced_accuracy', 'f1_macro' and 'neg_brier_score' are
        computed for the whole grid at once; any other is called once per model. Ties go to the
        lower log loss.
    {shared_parameters}
    tol : float, default=1e-4
        Roughly the relative error in the coefficients of each model of the grid, whatever C and
        the scale of X. The chosen model is solved to 1e-6 or `tol`, whichever is smaller.
    max_iter : int, default=100
        Most Newton steps for one model.
    {class_weight}

    Attributes
    ----------
    C_ : float
        The chosen penalty.
    Cs_ : ndarray of shape (n_penalties,)
        The penalties that were tried.
    n_iter_ : int
        The most Newton steps that any model took.
    {class_attributes}
    {shared_attributes}

    Examples
    --------
    >>> from contrastive_sklearn.linear_model import TruncatedLogisticRegressionCV
    >>> X = [[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]]
    >>> TruncatedLogisticRegressionCV().fit(X, [0, 0, None, None, 1, 1]).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    _metrics = CLASS_METRICS | PROBABILITY_METRICS
    _loss = NegLogLoss
    _grid_model = GridLogistic
    _has_leave_one_out = False
    _default_folds = 5
    _penalty_name = "C"
    _prior = Prior(usual=0.05, weaker=2, stronger=1, fewer=4)

    def __init__(
        self,
        *,
        dims: ArrayLike | None = None,
        Cs: ArrayLike | None = None,
        cv: CrossValidation | None = None,
        scoring: str | Scorer | None = None,
        refit: bool = True,
        fit_intercept: bool = True,
        unlabeled: object = "auto",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: ClassWeight = None,
    ) -> None:
        self.dims = dims
        self.Cs = Cs
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.fit_intercept = fit_intercept
        self.unlabeled = unlabeled
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight

    def _choose_and_fit(self, data: LabeledRows, splits: list[TrainTest]) -> float:
        check_number(self.tol, "tol", above=True)
        check_integer(self.max_iter, "max_iter")
        self.n_iter_, self._unconverged = 0, ""
        loss = super()._choose_and_fit(data, splits)
        if self._unconverged:
            warn(
                f"{self._unconverged} did not converge ({self.n_iter_} Newton steps of "
                f"{self.max_iter}). Raise max_iter if it was reached, or lower the largest of "
                "`Cs`.",
                ConvergenceWarning,
            )
        return loss

    def _default_dims(self, n_features: int) -> Array:
        steps = np.round(2 ** np.arange(0, np.log2(n_features), 0.5)).astype(np.intp)
        return np.unique(np.append(steps, n_features))

    def _default_penalties(self, variance: float, trace: float) -> tuple[int, float, float]:
        # The grid runs from a nearly constant model to a nearly unpenalised one.
        return 13, 1 / trace, max(1e4 / variance, 1e5 / trace)

    def _path(self, train: LabeledRows, grid: Grid, is_chosen: bool = False) -> LogisticPath:
        def minimize(problem: SoftmaxProblem, W: Array, penalty: Array) -> Array:
            tol = min(self.tol, 1e-6) if is_chosen else self.tol
            n_iter, converged = problem.minimize(W, penalty, tol, self.max_iter)
            self.n_iter_ = max(self.n_iter_, n_iter)
            if not converged:
                self._unconverged = "The chosen model" if is_chosen else "Some models of the grid"
            return W

        return LogisticPath(train.with_class_weights(train), grid, self.fit_intercept, minimize)
