"""Logistic regression that chooses the number of leading columns and the penalty together."""

from __future__ import annotations

from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from .._utils import Array, check_integer, check_number, warn
from ._base import TrainTest
from ._choice import Prior
from ._classifier import TruncatedClassifier
from ._folds import CrossValidation
from ._grid import check_penalties, geometric_dims, is_default_grid
from ._logistic_path import LogisticPath
from ._metrics import CLASS_METRICS, PROBABILITY_METRICS, NegLogLoss
from ._rows import LabeledRows
from ._scoring import ProbabilityCandidate, Scoreboard, Scorer
from ._targets import ClassWeight


class TruncatedLogisticRegressionCV(TruncatedClassifier):
    """Logistic regression on the first d columns, with d and C chosen by validation.

    Each model minimises C Σ w logloss + ½|β|², as `LogisticRegression` does, multinomial for
    more than two classes. All values of C are solved together by a truncated Newton method, and
    each d starts from the solutions of the one before.

    With the default penalties and `scoring=None`, the choice weighs the held-out loss against a
    preference for many columns and a moderate penalty, which fades as labels grow. Otherwise the
    best score wins, as in `GridSearchCV`. The default penalties also leave out, with a warning,
    a row with one cell far beyond all others, such as 999999.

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
        Any scikit-learn scorer; None is 'accuracy'. That, 'balanced_accuracy', 'f1_macro',
        'neg_log_loss' and 'neg_brier_score' are computed for the whole grid at once; any other
        is called once per model. Ties go to the lower log loss.
    refit : bool, default=True
        Whether to fit the chosen model on all labelled rows. False needs a `cv` with one split,
        and keeps the model of its training rows.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    unlabeled : scalar, default=None
        The target of rows to ignore in `fit` and `score`, usually -1. NaN stands for any
        missing value, and '-1' matches -1. None ignores no row.
    tol : float, default=1e-4
        Roughly the relative error in the coefficients of each model of the grid, whatever C and
        the scale of X. The chosen model is solved to 1e-6 or `tol`, whichever is smaller.
    max_iter : int, default=100
        Most Newton steps for one model.
    class_weight : dict or 'balanced', default=None
        Positive weights of the classes, which multiply `sample_weight` in the loss but not in a
        named score. 'balanced' gives each class the same total weight in each training set.

    Attributes
    ----------
    n_components_ : int
        The chosen number of leading columns.
    C_ : float
        The chosen penalty.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        Coefficients, which are zero past the first `n_components_` columns.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        Intercepts.
    dims_ : ndarray of shape (n_dims,)
        The dimensions that were tried.
    Cs_ : ndarray of shape (n_Cs,)
        The penalties that were tried.
    cv_scores_ : ndarray of shape (n_dims, n_Cs)
        Validation scores, averaged over the splits. They select a model and do not estimate its
        performance: the best of many noisy scores is too high.
    best_score_ : float
        The chosen model's entry in `cv_scores_`, which need not be the largest.
    n_splits_ : int
        Number of splits that were scored.
    held_out_predictions_ : ndarray of shape (n_labeled, n_classes), or (n_labeled,)
        Decision values for each labelled row, in order, by the chosen d and penalty
        fitted without it. They are averaged over the splits that test a row, and NaN if none does.
    classes_ : ndarray of shape (n_classes,)
        The classes, without the marker.
    n_iter_ : int
        The most Newton steps that any model took.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if they had any.

    Examples
    --------
    >>> from contrastive_sklearn.linear_model import TruncatedLogisticRegressionCV
    >>> X = [[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]]
    >>> TruncatedLogisticRegressionCV(unlabeled=-1).fit(X, [0, 0, -1, -1, 1, 1]).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    _metrics = CLASS_METRICS | PROBABILITY_METRICS
    _loss = NegLogLoss
    _candidate = ProbabilityCandidate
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
        unlabeled: object = None,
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

    def _default_dims(self, n_features: int) -> Array:
        return geometric_dims(n_features)

    def _has_default_penalties(self) -> bool:
        return is_default_grid(self.Cs)

    def _penalties(self, variance: float, total_weight: float) -> Array:
        # The default grid runs from a nearly constant model to a nearly unpenalised one.
        trace = variance * total_weight
        self.Cs_ = check_penalties(self.Cs, "Cs", 13, 1 / trace, max(1e4 / variance, 1e5 / trace))
        return self.Cs_

    def _search(
        self,
        splits: list[TrainTest],
        usable: LabeledRows,
        penalties: Array,
        scales: Array,
        is_weighted: bool,
    ) -> tuple[int, float]:
        check_number(self.tol, "tol", above=True)
        check_integer(self.max_iter, "max_iter")
        self.n_iter_, self._converged = 0, True
        return super()._search(splits, usable, penalties, scales, is_weighted)

    def _strength(self, penalties: Array) -> Array:
        return 1 / penalties

    def _test_outputs(self, train: LabeledRows, test: LabeledRows, d: int, penalty: float) -> Array:
        path = LogisticPath(train, len(self.classes_), d, self.fit_intercept)
        model = path.solve(penalty, self.tol, self.max_iter)
        self._converged &= path.converged
        return test.outputs(*model)

    def _score_split(
        self, train: LabeledRows, dims: Array, penalties: Array, board: Scoreboard
    ) -> None:
        path = LogisticPath(train, len(self.classes_), int(dims[-1]), self.fit_intercept)
        path.score(dims, penalties, self.tol, self.max_iter, board)
        self.n_iter_ = max(self.n_iter_, path.n_iter)
        self._converged &= path.converged

    def _solve(self, train: LabeledRows, d: int, penalty: float) -> tuple[Array, Array]:
        path = LogisticPath(train, len(self.classes_), d, self.fit_intercept)
        model = path.solve(penalty, min(self.tol, 1e-6), self.max_iter)
        self.C_ = penalty
        self.n_iter_ = max(self.n_iter_, path.n_iter)
        if not (self._converged and path.converged):
            which = "Some models of the grid" if path.converged else "The chosen model"
            warn(
                f"{which} did not converge ({self.n_iter_} Newton steps of {self.max_iter}). "
                "Raise max_iter if it was reached, or lower the largest of `Cs`.",
                ConvergenceWarning,
            )
        return model
