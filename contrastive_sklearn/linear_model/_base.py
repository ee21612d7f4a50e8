"""The search over dimensions and penalties that the three models share."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import LeaveOneOut
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._geometry import ColumnStep, Coordinates
from .._input import check_choice, check_rows, take_rows
from .._typing import Array, MatrixLike
from .._utils import all_or_nothing, caught_warnings, warn
from ..exceptions import OutlierWarning, ScoreWarning
from ._folds import CrossValidation, Split, split_labeled
from ._grid import Grid, Prior, best_cell, check_dims, check_penalties, feature_scales, is_geometric
from ._metrics import Metric
from ._mixins import LinearClassifier, LogitClassifier, PartlyLabeled
from ._rows import LabeledRows, linear_outputs
from ._scoring import GridModel, Path, Scorer, metric_scores, scorer_scores
from ._targets import (
    ClassWeight,
    check_classes,
    check_two_classes,
    group_codes,
    label_count,
    labeled_targets,
    labeled_weights,
)

#: The two sides of a split. Leave-one-out is one split whose two sides are the same.
TrainTest: TypeAlias = tuple[LabeledRows, LabeledRows]

#: Up to this many columns with far values are judged one by one, at the cost of a fit each.
TRIED_COLUMNS = 8


class TruncatedSearch(PartlyLabeled, metaclass=ABCMeta):
    """Base of the models that score a grid of dimensions and penalties, and fit the best pair."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    #: The scores that are computed for the whole grid at once, by name.
    _metrics: ClassVar[dict[str, type[Metric]]]
    #: The loss that the model minimises, negated. `_prior` is weighed against it; it breaks ties.
    _loss: ClassVar[type[Metric]]
    #: The class in which a model of the grid is passed to a scorer.
    _grid_model: ClassVar[type[GridModel]]
    #: Whether leave-one-out has a closed form.
    _has_leave_one_out: ClassVar[bool]
    #: The number of folds for cv=None, where leave-one-out is not used.
    _default_folds: ClassVar[int]
    #: "alpha" or "C". The parameter `alphas` or `Cs` and its two attributes are named after it.
    _penalty_name: ClassVar[str]
    #: The cells that are preferred when the loss chooses among the default penalties.
    _prior: ClassVar[Prior]

    dims: ArrayLike | None
    cv: CrossValidation | None
    scoring: str | Scorer | None
    refit: bool
    fit_intercept: bool
    #: None in a model that was stored without it, or made compact.
    held_out_predictions_: Array | None = None
    #: What replaces far values, if the fit found that they did harm.
    _column_step: ColumnStep | None = None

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
        check_choice(self.refit, "refit", (True, False))
        check_choice(self.fit_intercept, "fit_intercept", (True, False))
        if not (isinstance(self.scoring, str | None) or callable(self.scoring)):
            raise ValueError(
                f"scoring must be None, one score's name or a callable; got {self.scoring!r}."
            )
        with all_or_nothing(self):
            X = check_rows(X, self, reset=True, min_rows=2)
            name = type(self).__name__
            rows, y = labeled_targets(y, self.unlabeled, X, name, is_classes=is_classifier(self))
            weights = labeled_weights(sample_weight, X.shape[0], rows)
            groups = None if groups is None else group_codes(groups, X.shape[0])[rows]
            y, encoded = self._encode(y)
            data = LabeledRows(
                take_rows(X, rows),
                np.arange(len(rows)),
                y,
                encoded,
                weights=np.ones(len(rows)) if weights is None else weights,
                is_weighted=weights is not None,
                classes=getattr(self, "classes_", np.empty(0)),
                class_weight=getattr(self, "class_weight", None),
            )
            if np.count_nonzero(data.weights) < 2:
                raise ValueError(
                    f"{name} needs at least 2 labelled rows of positive weight to validate on; "
                    "got 1 sample. Label more rows."
                )
            dims = self._default_dims(X.shape[1]) if self.dims is None else self.dims
            self.dims_ = check_dims(dims, X.shape[1])
            self._fit_labeled(data, self._folds(data, groups, rows, X.shape[0]), rows)
        return self

    def _fit_labeled(self, data: LabeledRows, folds: list[Split] | None, rows: Array) -> None:
        """Fit on `data`, which are these `rows` of the user's X."""
        usable = data.with_weight()
        splits = [(usable, usable)] if folds is None else data.split(folds)
        if not self.refit and (folds is None or len(splits) > 1):
            raise ValueError(
                f"refit=False keeps the model of a single split, but cv={self.cv!r} makes "
                "several. Pass cv=[(train, validation)] or a PredefinedSplit with one fold, "
                "or refit=True."
            )
        codes = ColumnStep.for_codes(take_rows(data.X, usable.index))
        step = codes.only([j for j in codes.tails if j < self.dims_.max()])
        if step is None:
            self._column_step = None
            self._choose_and_fit(data, splits)
        else:
            self._fit_despite_far_values(data, splits, step, rows)

    def _choose_and_fit(self, data: LabeledRows, splits: list[TrainTest]) -> float:
        """Search the grid, fit the chosen model, and return the grid's least held-out loss."""
        name = self._penalty_name
        usable = data.with_weight()
        dims, dim_of = np.unique(self.dims_, return_inverse=True)
        variances = feature_scales(usable, dims[-1], self.fit_intercept)
        total_weight = float(usable.with_class_weights(usable).weights.sum())
        trace, given = variances[-1] * total_weight, getattr(self, f"{name}s")
        size, low, high = self._default_penalties(variances[-1], trace)
        penalties = check_penalties(size if given is None else given, f"{name}s", low, high)
        self._check_can_choose(usable, len(self.dims_) * len(penalties))

        scores, losses = self._search(Grid(dims, penalties, trace), splits)
        strengths = 1 / penalties if name == "C" else penalties
        # The prior was tuned on the default range. Any other list is searched as by GridSearchCV.
        is_loss = self.scoring is None or self._metric() is self._loss
        if is_loss and is_geometric(penalties, low, high):
            n_labels = label_count(self._evidence(data, splits).weights)
            scales = variances[dims - 1, None] * total_weight / label_count(usable.weights)
            merits = -self._prior.costs(losses, n_labels, dims, strengths / scales)
        else:
            merits = scores
        i, j = best_cell(merits, -losses, strengths)

        self.n_splits_ = sum(len(test) if test.is_same(train) else 1 for train, test in splits)
        self.cv_scores_, self.best_score_ = scores[dim_of], float(scores[i, j])
        self.n_components_ = int(dims[i])
        setattr(self, f"{name}s_", penalties)
        setattr(self, f"{name}_", float(penalties[j]))
        chosen = Grid(dims[[i]], penalties[[j]], trace)
        self._hold_out(data, splits, chosen)
        path = self._path(usable if self.refit else splits[0][0], chosen, is_chosen=True)
        _, _, coef, intercept = next(path.solutions())
        self.coef_, self.intercept_ = data.as_attributes(coef, intercept)
        return float(losses.min())

    def _fit_despite_far_values(
        self, data: LabeledRows, splits: list[TrainTest], step: ColumnStep, rows: Array
    ) -> None:
        """Read far values as their column's median, in the columns where that predicts better.

        A code such as 999999 would force the coefficient of its column to zero. But a far value may
        be real, as in a rare class, and then it helps. The held-out loss tells them apart.
        """

        def fitted(step: ColumnStep | None) -> tuple[TruncatedSearch, float]:
            model, X = copy(self), Coordinates(data.X)[step]
            own = [(replace(train, X=X), replace(test, X=X)) for train, test in splits]
            model._column_step = step
            return model, model._choose_and_fit(replace(data, X=X), own)

        (best, lowest), columns = fitted(step), set(step.tails)
        # The far values are put back one column at a time. Then they are all put back, and stay
        # unless they raise the loss by more than chance could.
        trials = [({j}, 1.0) for j in step.tails if 1 < len(columns) <= TRIED_COLUMNS]
        for some, margin in [*trials, (columns, 1.1)]:
            with caught_warnings(ConvergenceWarning) as unconverged, suppress(ValueError):
                model, loss = fitted(step.only(columns - some))
                if loss <= margin * lowest and not unconverged:
                    best, lowest, columns = model, loss, columns - some
        self.__dict__.update(vars(best))
        if self._column_step is not None:
            wild, places = self._column_step.wild_cells(data.X)
            warn(
                f"X has {data.X[wild[0], places[0]]:g} in row {rows[wild[0]]}, column {places[0]}, "
                f"far beyond the other labelled rows. {len(wild)} such value(s) harm the held-out "
                "predictions, so fit and predict read them as the median of their column. If they "
                "are codes or errors, impute them in an earlier step.",
                OutlierWarning,
            )

    def _folds(
        self, data: LabeledRows, groups: Array | None, rows: Array, n_rows: int
    ) -> list[Split] | None:
        """Return each (train, test) as positions in `data`, or None for exact leave-one-out."""
        cv = self.cv
        n_units = len(data) if groups is None else len(np.unique(groups))
        by_row = n_units == len(data)
        if self._has_leave_one_out and ((cv is None and by_row) or type(cv) is LeaveOneOut):
            if not by_row:
                warn(
                    "LeaveOneOut ignores `groups`, so each row is predicted from its own "
                    "replicates. Leave cv=None to hold out whole groups.",
                    ScoreWarning,
                )
            return None
        if cv is None:
            if n_units < 2:
                raise ValueError(
                    "All labelled rows are in one group, so no group can be held out. Label rows "
                    "of another group, or do not pass `groups` to this step."
                )
            cv = min(self._default_folds, n_units)
        stratify = is_classifier(self)
        return list(
            split_labeled(cv, data.X, data.y, groups, rows=rows, n_rows=n_rows, stratify=stratify)
        )

    def _search(self, grid: Grid, splits: list[TrainTest]) -> tuple[Array, Array]:
        """Return the scores and the losses of the held-out rows, each (n_dims, n_penalties)."""
        metric = self._metric()
        scorer = None if metric else check_scoring(self, self.scoring)
        results, shares = [], []
        for train, test in splits:
            weighed, counted = test.with_class_weights(train), test.predictable(train)
            whole_loss = loss = self._loss(weighed)
            if counted.any() and not counted.all():
                loss = self._loss(replace(weighed, weights=weighed.weights * counted))
            path = self._path(train, grid)
            if scorer is not None:
                results.append(scorer_scores(path, test, scorer, loss, self._grid_model))
            else:
                score = whole_loss if metric is None or self._scores_by_loss() else metric(test)
                results.append(metric_scores(path, test, [score, loss]))
            del path  # Its matrices are freed before the next split allocates its own.
            shares.append(weighed.weights @ counted)
        scores, neg_losses = np.stack(results, axis=1)
        weights = shares if any(shares) else None
        return scores.mean(axis=0), -np.average(neg_losses, axis=0, weights=weights)

    def _evidence(self, data: LabeledRows, splits: list[TrainTest]) -> LabeledRows:
        """Return the rows that some split tests, and whose class is among its training rows."""
        tested = [test.index[test.predictable(train)] for train, test in splits]
        return data.subset(np.unique(np.concatenate(tested)))

    def _hold_out(self, data: LabeledRows, splits: list[TrainTest], chosen: Grid) -> None:
        """Store each labelled row's outputs, averaged over the splits that test it."""
        counts, totals = np.zeros((len(data), 1)), np.zeros_like(data.targets())
        for train, test in splits:
            for _, _, part, outputs in self._path(train, chosen).outputs(test):
                np.add.at(totals, test.index[part], outputs[0].T)
            np.add.at(counts, test.index, 1)
        means = totals / np.where(counts > 0, counts, np.nan)
        is_flat = means.shape[1] == 1 and data.y.ndim == 1
        self.held_out_predictions_ = means[:, 0] if is_flat else means

    def _scores_by_loss(self) -> bool:
        """Say whether the score is the loss, class weights included, as it is in `RidgeCV`."""
        is_left_out = self._has_leave_one_out and (self.cv is None or type(self.cv) is LeaveOneOut)
        return self.scoring is None and is_left_out

    def _score_name(self) -> str | None:
        """Return scikit-learn's name for the score, unless it was given as a callable."""
        if self._scores_by_loss():
            return "neg_mean_squared_error"
        if self.scoring is None:
            return "accuracy" if is_classifier(self) else "r2"
        return self.scoring if isinstance(self.scoring, str) else None

    def _metric(self) -> type[Metric] | None:
        """Return the score's class, if it can be computed for the whole grid at once."""
        return self._metrics.get(self._score_name() or "")

    def _outputs(self, X: MatrixLike) -> Array:
        check_is_fitted(self)
        coef = self.coef_[..., : self.n_components_]
        X = Coordinates(check_rows(X, self))[self._column_step]
        return linear_outputs(X, coef, self.intercept_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _compact(self) -> None:
        self.__dict__.pop("held_out_predictions_", None)

    def _check_can_choose(self, data: LabeledRows, n_cells: int) -> None:
        """Refuse labels with which validation cannot tell the `n_cells` models apart."""

    @abstractmethod
    def _encode(self, y: Array) -> tuple[Array, Array]:
        """Return checked targets, and their form for `LabeledRows.encoded`."""

    @abstractmethod
    def _default_dims(self, n_features: int) -> Array:
        """Return the dimensions that dims=None stands for."""

    @abstractmethod
    def _default_penalties(self, variance: float, trace: float) -> tuple[int, float, float]:
        """Return the default grid's size and ends, given the summed variance and tr X'WX."""

    @abstractmethod
    def _path(self, train: LabeledRows, grid: Grid, is_chosen: bool = False) -> Path:
        """Return the models of one training set. `is_chosen` marks the model that will be kept."""


class TruncatedClassifier(LogitClassifier, LinearClassifier, TruncatedSearch):
    """Base of the two classifiers."""

    class_weight: ClassWeight = None

    def _encode(self, y: Array) -> tuple[Array, Array]:
        y = check_classes(y)
        self.classes_, encoded = np.unique(y, return_inverse=True)
        return y, encoded

    def _check_can_choose(self, data: LabeledRows, n_cells: int) -> None:
        check_two_classes(data.y, self)
        if np.bincount(data.encoded).max() < 2 and n_cells > 1:
            raise ValueError(
                "Every class has one labelled row, so a held-out row's class is never in training "
                "and validation cannot choose. Label a second row per class, or pass a single "
                "dimension and a single penalty."
            )
