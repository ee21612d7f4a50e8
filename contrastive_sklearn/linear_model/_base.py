"""The search over dimensions and penalties that the three models share."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, is_classifier
from sklearn.metrics import accuracy_score, get_scorer
from sklearn.model_selection import LeaveOneOut
from sklearn.utils import Tags, assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from .._storage import Estimator
from .._utils import Array, MatrixLike, all_or_nothing, check_choice, check_rows, warn
from ..exceptions import ScoreWarning
from ._folds import CrossValidation, split_labeled
from ._grid import best_cell, check_dims
from ._metrics import Metric
from ._rows import LabeledRows, decided_classes, linear_outputs
from ._scoring import Candidate, Scoreboard, Scorer
from ._targets import (
    count_rows,
    group_codes,
    labeled_targets,
    labeled_weights,
    take_rows,
    warn_if_marker_is_a_class,
)

TrainTest: TypeAlias = tuple[LabeledRows, LabeledRows]


class TruncatedSearch(Estimator, metaclass=ABCMeta):
    """Base of the models that score a grid of dimensions and penalties, and fit the best pair."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    #: The scores that are computed for the whole grid at once, by name.
    _metrics: ClassVar[dict[str, type[Metric]]]
    #: The loss that the model minimises, negated. It breaks ties between scores.
    _loss: ClassVar[type[Metric]]
    #: The class in which a model of the grid is passed to a scorer.
    _candidate: ClassVar[type[Candidate]]
    #: Whether leave-one-out has a closed form.
    _has_leave_one_out: ClassVar[bool]
    #: The number of folds for cv=None, where leave-one-out is not used.
    _default_folds: ClassVar[int]
    #: "alpha" or "C", after which the fitted grid and the chosen penalty are named.
    _penalty_name: ClassVar[str]

    dims: ArrayLike | None
    cv: CrossValidation | None
    scoring: str | Scorer | None
    refit: bool
    fit_intercept: bool
    unlabeled: object

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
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
            weights = labeled_weights(sample_weight, n_rows, rows)
            groups = None if groups is None else group_codes(groups, n_rows)[rows]
            y, encoded = self._encode(y)
            positions = np.arange(len(rows))
            filled = np.ones(len(rows)) if weights is None else weights
            data = LabeledRows(take_rows(X, rows), positions, y, encoded, filled)
            usable = data.subset(positions)
            if len(usable) < 2:
                raise ValueError(
                    f"{type(self).__name__} needs at least 2 labelled rows of positive weight to "
                    "validate on; got 1 sample. Label more rows."
                )
            self.dims_ = check_dims(self.dims, X.shape[1], self._default_dims)
            penalties = self._penalties(usable)
            self._check_can_choose(usable, len(self.dims_) * len(penalties))
            splits: Iterable[TrainTest] = self._splits(data, usable, groups, rows, n_rows)
            if not self.refit:
                splits = self._only_split(splits)
            d, penalty = self._search(splits, penalties, is_weighted=weights is not None)
            train = usable if self.refit else next(iter(splits))[0]
            coef, intercept = self._solve(train, d, penalty)
            self.n_components_ = d
            self._store(np.pad(coef, ((0, 0), (0, X.shape[1] - d))), intercept, y)
        return self

    def _splits(
        self, data: LabeledRows, usable: LabeledRows, groups: Array | None, rows: Array, n_rows: int
    ) -> Iterator[TrainTest]:
        """Yield (train, test). Leave-one-out is a single split in which `train is test`."""
        cv = self.cv
        by_row = groups is None or len(np.unique(groups)) == len(groups)
        if self._has_leave_one_out and ((cv is None and by_row) or type(cv) is LeaveOneOut):
            if not by_row:
                warn(
                    "LeaveOneOut ignores `groups`, so each row is predicted from its own "
                    "replicates. Leave cv=None to hold out whole groups.",
                    ScoreWarning,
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
        stratify = is_classifier(self)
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

    def _only_split(self, splits: Iterable[TrainTest]) -> list[TrainTest]:
        """Return the splits as a list, refusing more than one."""
        found = [split for _, split in zip(range(2), splits, strict=False)]
        if len(found) > 1 or any(train is test for train, test in found):
            raise ValueError(
                f"refit=False keeps the model of a single split, but cv={self.cv!r} makes several. "
                "Pass cv=[(train, validation)] or a PredefinedSplit with one fold, or refit=True."
            )
        return found

    def _search(
        self, splits: Iterable[TrainTest], penalties: Array, is_weighted: bool
    ) -> tuple[int, float]:
        """Store the scores in the user's order of the grid, and return the best cell."""
        dims, dim_of = np.unique(self.dims_, return_inverse=True)
        metric, scorer = self._resolve_scoring()
        total, self.n_splits_ = np.zeros((2, len(dims), len(penalties))), 0
        n_boards = 0
        for train, test in splits:
            board = Scoreboard(
                test,
                (len(dims), len(penalties)),
                loss=self._loss,
                metric=metric,
                scorer=scorer,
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

    def _resolve_scoring(self) -> tuple[type[Metric] | None, Scorer | None]:
        """Return a metric of the whole grid, or else a scorer to call on each model."""
        scoring = self.scoring
        if scoring is None:
            if self._has_leave_one_out and (self.cv is None or type(self.cv) is LeaveOneOut):
                return self._loss, None
            scoring = "accuracy" if is_classifier(self) else "r2"
        if isinstance(scoring, str):
            metric = self._metrics.get(scoring)
            return metric, None if metric else get_scorer(scoring)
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
        return None, scoring

    def _outputs(self, X: MatrixLike) -> Array:
        check_is_fitted(self)
        coef = np.atleast_2d(self.coef_)[:, : self.n_components_]
        return linear_outputs(check_rows(X, self), coef, self.intercept_)

    def _score_labeled(
        self,
        metric: Callable[..., float],
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
    ) -> float:
        check_is_fitted(self)
        n_rows = count_rows(X)
        rows, y = labeled_targets(y, self.unlabeled, n_rows, type(self).__name__)
        weights = labeled_weights(sample_weight, n_rows, rows)
        return float(metric(y, self.predict(take_rows(X, rows)), sample_weight=weights))

    def _store(self, coef: Array, intercept: Array, y: Array) -> None:
        self.coef_: Array = coef
        self.intercept_: Array | float = intercept

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_can_choose(self, data: LabeledRows, n_cells: int) -> None:
        """Refuse labels with which validation cannot tell the `n_cells` models apart."""

    @abstractmethod
    def _encode(self, y: Array) -> tuple[Array, Array]:
        """Return checked targets, and their form for `LabeledRows.encoded`."""

    @abstractmethod
    def _default_dims(self, n_features: int) -> Array:
        """Return the dimensions that dims=None stands for."""

    @abstractmethod
    def _penalties(self, data: LabeledRows) -> Array:
        """Store and return the grid of penalties."""

    @abstractmethod
    def _strength(self, penalties: Array) -> Array:
        """Return values that grow with the regularisation."""

    @abstractmethod
    def _score_split(
        self, train: LabeledRows, dims: Array, penalties: Array, board: Scoreboard
    ) -> None:
        """Fit the whole grid on one training set, and enter its scores on the board."""

    @abstractmethod
    def _solve(self, train: LabeledRows, d: int, penalty: float) -> tuple[Array, Array]:
        """Store the chosen penalty, and return its coefficients and intercepts."""


class TruncatedClassifier(ClassifierMixin, TruncatedSearch):
    """The labels and predictions of the two classifiers."""

    def decision_function(self, X: MatrixLike) -> Array:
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

    def predict(self, X: MatrixLike) -> Array:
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

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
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
        with warnings.catch_warnings():
            # scikit-learn warns when most labels are distinct, which is normal with few labels.
            warnings.filterwarnings("ignore", "The number of unique classes")
            check_classification_targets(y)
        if self.unlabeled is None:
            warn_if_marker_is_a_class(y, type(self).__name__)
        self.classes_, encoded = np.unique(y, return_inverse=True)
        return y, encoded

    def _check_can_choose(self, data: LabeledRows, n_cells: int) -> None:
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
