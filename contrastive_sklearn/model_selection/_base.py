"""The search over dimensions and penalties that the three heads share."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score, get_scorer
from sklearn.model_selection import LeaveOneOut
from sklearn.utils import Tags, assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from .._storage import Estimator
from .._utils import Array, Matrix, all_or_nothing, check_choice, check_rows
from ._grid import best_cell, check_dims
from ._metrics import Metric
from ._rows import Rows, decided_classes, linear_outputs
from ._scoring import Candidate, Scoreboard
from ._split import split_labeled, take_rows
from ._targets import (
    check_weights,
    count_rows,
    group_codes,
    labeled_targets,
    warn_if_marker_is_a_class,
)


class TruncatedSearch(Estimator, metaclass=ABCMeta):
    """Validate, score the grid on each split, choose a cell, and fit it."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    #: The scores that are computed for the whole grid at once, and the model's own loss.
    _metrics: ClassVar[dict[str, type[Metric]]]
    _loss: ClassVar[type[Metric]]
    _candidate: ClassVar[type[Candidate]]
    #: Whether leave-one-out has a closed form, and the folds of cv=None where it is not used.
    _has_leave_one_out: ClassVar[bool]
    _default_folds: ClassVar[int]

    dims: Any
    cv: Any
    scoring: Any
    refit: bool
    fit_intercept: bool
    unlabeled: Any

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every dimension and penalty on the labelled rows, and fit the best pair.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Features, with the most useful columns first.
        y : array-like of shape (n_samples,)
            Targets, with the marker `unlabeled` where there is none. `TruncatedRidgeCV` also
            takes the shape (n_samples, n_outputs).
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows, in the loss and in the validation scores.
        groups : array-like of shape (n_samples,), default=None
            Ids of rows that belong together, such as replicates. With `cv=None` or a number of
            folds, whole groups are held out; a splitter receives them. They are requested by
            default under metadata routing.

        Returns
        -------
        self : object
            The fitted model.
        """
        with all_or_nothing(self):
            check_choice(self.refit, "refit", (True, False))
            check_choice(self.fit_intercept, "fit_intercept", (True, False))
            X = check_rows(X, self, reset=True, min_rows=2)
            n_rows = X.shape[0]
            rows, y = labeled_targets(y, self.unlabeled, n_rows, type(self).__name__)
            weights = check_weights(sample_weight, n_rows, rows)
            groups = None if groups is None else group_codes(groups, n_rows)[rows]
            y, encoded = self._encode(y)
            everyone = np.arange(len(rows))
            filled = np.ones(len(rows)) if weights is None else weights
            data = Rows(take_rows(X, rows), everyone, y, encoded, filled)
            usable = data.subset(everyone)
            if len(usable) < 2:
                raise ValueError(
                    f"{type(self).__name__} needs at least 2 labelled rows of positive weight to "
                    "validate on; got 1 sample. Label more rows."
                )
            self.dims_ = check_dims(self.dims, X.shape[1], self._default_dims)
            penalties = self._penalties(usable)
            self._check_can_choose(usable, len(self.dims_) * len(penalties))
            splits = self._splits(data, usable, groups, rows, n_rows)
            if not self.refit:
                splits = self._only_split(splits)
            d, penalty = self._search(splits, penalties, is_weighted=weights is not None)
            coef, intercept = self._solve(usable if self.refit else splits[0][0], d, penalty)
            self.n_components_ = d
            self._store(np.pad(coef, ((0, 0), (0, X.shape[1] - d))), intercept, y)
        return self

    def _splits(
        self, data: Rows, usable: Rows, groups: Array | None, rows: Array, n_rows: int
    ) -> Any:
        """Yield (train, test). Leave-one-out is the one split whose sides are the same object."""
        cv = self.cv
        by_row = groups is None or len(np.unique(groups)) == len(groups)
        if self._has_leave_one_out and ((cv is None and by_row) or type(cv) is LeaveOneOut):
            if not by_row:
                warnings.warn(
                    "LeaveOneOut ignores `groups`, so each row is predicted from its own "
                    "replicates. Leave cv=None to hold out whole groups.",
                    stacklevel=4,
                )
            yield usable, usable
            return
        if cv is None:
            n_units = len(data) if groups is None else len(np.unique(groups))
            if n_units < 2:
                raise ValueError(
                    "All labelled rows are in one group, so no group can be held out. Label rows "
                    "of another group, or do not pass `groups` to this step."
                )
            cv = min(self._default_folds, n_units)
        stratify = hasattr(self, "classes_")
        for train, test in split_labeled(
            cv, data.X, data.y, groups, rows=rows, n_rows=n_rows, stratify=stratify
        ):
            train_rows, test_rows = data.subset(np.asarray(train)), data.subset(np.asarray(test))
            if len(train_rows) == 0:
                raise ValueError(
                    "A split of cv has no labelled training row of positive weight. Put some on "
                    "both sides of every split."
                )
            if len(test_rows):
                yield train_rows, test_rows

    def _only_split(self, splits: Iterator[tuple[Rows, Rows]]) -> list[tuple[Rows, Rows]]:
        found = [split for _, split in zip(range(2), splits, strict=False)]
        if len(found) > 1 or any(train is test for train, test in found):
            raise ValueError(
                f"refit=False keeps the model of a single split, but cv={self.cv!r} makes several. "
                "Pass cv=[(train, validation)] or a PredefinedSplit with one fold, or refit=True."
            )
        return found

    def _search(self, splits: Any, penalties: Array, is_weighted: bool) -> tuple[int, float]:
        """Store the scores in the user's order of the grid, and return the best cell."""
        dims, dim_of = np.unique(self.dims_, return_inverse=True)
        scoring = self._resolve_scoring()
        total, self.n_splits_ = np.zeros((2, len(dims), len(penalties))), 0
        n_boards = 0
        for train, test in splits:
            board = Scoreboard(
                test,
                (len(dims), len(penalties)),
                loss=self._loss,
                scoring=scoring,
                candidate=self._candidate,
                classes=getattr(self, "classes_", None),
                is_weighted=is_weighted,
            )
            self._score_split(train, dims, penalties, board)
            total += board.finish()
            n_boards += 1
            self.n_splits_ += len(test) if train is test else 1
        if n_boards == 0:
            raise ValueError(
                "No split of cv has a labelled test row of positive weight. Put some on both "
                "sides of every split; a generator of splits can be used only once."
            )
        scores, neg_losses = total / n_boards
        i, j = best_cell(scores, neg_losses, self._strength(penalties))
        self.cv_scores_ = scores[dim_of]
        self.best_score_ = float(scores[i, j])
        return int(dims[i]), float(penalties[j])

    def _resolve_scoring(self) -> type[Metric] | Callable[..., float]:
        scoring = self.scoring
        if scoring is None:
            if self._has_leave_one_out and (self.cv is None or type(self.cv) is LeaveOneOut):
                return self._loss
            scoring = "accuracy" if hasattr(self, "classes_") else "r2"
        if isinstance(scoring, str):
            return self._metrics.get(scoring) or get_scorer(scoring)
        if not callable(scoring):
            raise ValueError(
                f"scoring must be None, one score's name or a callable; got {scoring!r}."
            )
        if getattr(scoring, "__module__", "").startswith("sklearn.metrics") and hasattr(
            scoring, "__name__"
        ):
            raise ValueError(
                f"scoring={scoring.__name__} is a metric, which takes (y_true, y_pred), and not a "
                "scorer. Wrap it in sklearn.metrics.make_scorer."
            )
        return scoring

    def _outputs(self, X: Matrix) -> Array:
        check_is_fitted(self)
        coef = np.atleast_2d(self.coef_)[:, : self.n_components_]
        return linear_outputs(check_rows(X, self), coef, self.intercept_)

    def _score_labeled(self, metric: Any, X: Matrix, y: Any, sample_weight: Any) -> float:
        check_is_fitted(self)
        n_rows = count_rows(X)
        rows, y = labeled_targets(y, self.unlabeled, n_rows, type(self).__name__)
        weights = check_weights(sample_weight, n_rows, rows)
        return float(metric(y, self.predict(take_rows(X, rows)), sample_weight=weights))

    def _store(self, coef: Array, intercept: Array, y: Array) -> None:
        self.coef_: Array = coef
        self.intercept_: Any = intercept

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_can_choose(self, data: Rows, n_cells: int) -> None:
        """Refuse labels on which validation says nothing."""

    @abstractmethod
    def _encode(self, y: Array) -> tuple[Array, Array]:
        """Return checked targets, and their form for `Rows.encoded`."""

    @abstractmethod
    def _default_dims(self, n_features: int) -> Array:
        """Return the dimensions that dims=None stands for."""

    @abstractmethod
    def _penalties(self, data: Rows) -> Array:
        """Store and return the grid of penalties."""

    @abstractmethod
    def _strength(self, penalties: Array) -> Array:
        """Return values that grow with the regularisation."""

    @abstractmethod
    def _score_split(self, train: Rows, dims: Array, penalties: Array, board: Scoreboard) -> None:
        """Fit the whole grid on one training set, and enter its scores on the board."""

    @abstractmethod
    def _solve(self, train: Rows, d: int, penalty: float) -> tuple[Array, Array]:
        """Store the chosen penalty, and return its coefficients and intercepts."""


class TruncatedClassifier(ClassifierMixin, TruncatedSearch):
    """The labels and predictions of the two classifiers."""

    def decision_function(self, X: Matrix) -> Array:
        """Return the linear model's value for each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Features, with all the columns seen in `fit`.

        Returns
        -------
        values : ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            The largest wins. With two classes, a positive value stands for `classes_[1]`.
        """
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict(self, X: Matrix) -> Array:
        """Return the predicted classes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Features, with all the columns seen in `fit`.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`, so never the marker.
        """
        decided = decided_classes(self._outputs(X))
        return self.classes_[decided]

    def score(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labelled rows, whatever `scoring` is.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Test rows.
        y : array-like of shape (n_samples,)
            Labels, with the marker `unlabeled` where there is none.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows.

        Returns
        -------
        accuracy : float
            The weighted share of labelled rows that are predicted rightly.
        """
        return self._score_labeled(accuracy_score, X, y, sample_weight)

    def _encode(self, y: Array) -> tuple[Array, Array]:
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        with warnings.catch_warnings():  # Few labels per class are this package's usual case.
            warnings.filterwarnings("ignore", "The number of unique classes")
            check_classification_targets(y)
        if self.unlabeled is None:
            warn_if_marker_is_a_class(y, type(self).__name__)
        self.classes_, encoded = np.unique(y, return_inverse=True)
        return y, encoded

    def _check_can_choose(self, data: Rows, n_cells: int) -> None:
        counts = np.bincount(data.encoded)
        if np.count_nonzero(counts) < 2:
            raise ValueError(
                f"{type(self).__name__} needs at least 2 classes, but the labelled rows of "
                f"positive weight hold only one class, {data.y[:1].tolist()[0]!r}. Label rows of "
                "another."
            )
        if counts.max() < 2 and n_cells > 1:
            raise ValueError(
                "Every class has one labelled row, so a held-out row's class is never in training "
                "and validation cannot choose. Label a second row per class, or pass a single "
                "dimension and a single penalty."
            )
