"""A wrapper that hides the unlabelled rows from any supervised estimator."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._input import count_rows, is_auto, take_rows, with_length
from .._storage import Estimator
from .._typing import Array, MatrixLike
from ..linear_model import labeled_targets

_PREDICTIONS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


def _inner_has(method: str) -> Callable[[LabeledOnly], bool]:
    return lambda self: hasattr(self._inner_estimator, method)


class LabeledOnly(MetaEstimatorMixin, Estimator):
    """Fit and score an estimator on the labelled rows alone.

    As the last step of a Pipeline, it lets the earlier steps learn from every row while the
    marker never becomes a class or a target.

    Parameters
    ----------
    estimator : estimator
        Any classifier or regressor. It is cloned.
    unlabeled : "auto", scalar or None, default="auto"
        Rows whose target is missing or this value have no label. "auto" adds -1 where it clearly
        marks rows among classes, and refuses what may be another marker.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone.
    labeled_rows_ : ndarray of shape (n_labeled,)
        Numbers of the training rows that had a label.
    classes_ : ndarray of shape (n_classes,)
        The classes, for a classifier.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from contrastive_sklearn.model_selection import LabeledOnly
    >>> LabeledOnly(LogisticRegression()).fit([[0], [1], [2], [3]], [0, None, None, 1]).classes_
    array([0, 1])
    """

    def __init__(self, estimator: BaseEstimator, unlabeled: object = "auto") -> None:
        self.estimator = estimator
        self.unlabeled = unlabeled

    def fit(self, X: MatrixLike, y: ArrayLike, **params: object) -> Self:
        """Fit a clone of the estimator on the labelled rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            All rows, in any form that the estimator takes.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets, with the marker where there is none.
        **params : dict
            Passed to the estimator's `fit`. Those with an entry per row, such as `sample_weight`
            and `groups`, are cut down to the labelled rows.

        Returns
        -------
        self : object
            The fitted wrapper.
        """
        X, name = with_length(X), type(self).__name__
        n_rows = count_rows(X)
        rows, y = labeled_targets(y, self.unlabeled, X, name, is_classes=is_classifier(self))
        X = take_rows(X, rows)
        if get_tags(self.estimator).input_tags.pairwise and len(rows) < n_rows:
            X = _safe_indexing(X, rows, axis=1)
        params = _cut(self._route("fit", params), rows, n_rows)
        # Every row that is left has a label, which no part may take for a marker.
        given = self.estimator.get_params().items()
        parts = {k: None for k, v in given if k.rpartition("__")[2] == "unlabeled" and is_auto(v)}
        self.estimator_ = clone(self.estimator).set_params(**parts).fit(X, y, **params)
        self.labeled_rows_ = rows
        self._n_rows = n_rows
        return self

    @available_if(_inner_has("predict"))
    def predict(self, X: MatrixLike, **params: object) -> Array:
        """Return the estimator's predictions for X of shape (n_samples, n_features)."""
        return self._call("predict", X, params)

    @available_if(_inner_has("predict_proba"))
    def predict_proba(self, X: MatrixLike, **params: object) -> Array:
        """Return the estimator's probabilities, of shape (n_samples, n_classes)."""
        return self._call("predict_proba", X, params)

    @available_if(_inner_has("predict_log_proba"))
    def predict_log_proba(self, X: MatrixLike, **params: object) -> Array:
        """Return the estimator's log probabilities, of shape (n_samples, n_classes)."""
        return self._call("predict_log_proba", X, params)

    @available_if(_inner_has("decision_function"))
    def decision_function(self, X: MatrixLike, **params: object) -> Array:
        """Return the estimator's decision values for X of shape (n_samples, n_features)."""
        return self._call("decision_function", X, params)

    @available_if(_inner_has("score"))
    def score(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: object
    ) -> float:
        """Return the estimator's score on the labelled rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Test rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets, with the marker where there is none.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows.
        **params : dict
            Passed to the estimator's `score`, cut down as in `fit`.

        Returns
        -------
        score : float
            The estimator's own score.
        """
        check_is_fitted(self)
        rows, y = labeled_targets(y, self.unlabeled, X, type(self).__name__, fitted=self)
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        params = _cut(self._route("score", params), rows, count_rows(X))
        return float(self.estimator_.score(self._columns(take_rows(X, rows)), y, **params))

    @property
    def classes_(self) -> Array:
        """The classes of the fitted classifier."""
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        """Number of columns seen in `fit`."""
        return self._n_rows if self._drops_columns() else self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """Names of the columns seen in `fit`."""
        return self.estimator_.feature_names_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """Return a router that gives each method's metadata to the same method of the estimator."""
        mapping = MethodMapping()
        for method in ("fit", "score", *_PREDICTIONS):
            mapping.add(caller=method, callee=method)
        router = MetadataRouter(owner=type(self).__name__)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = deepcopy(get_tags(self.estimator))
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags = inner.classifier_tags
        tags.regressor_tags = inner.regressor_tags
        tags.input_tags = inner.input_tags
        tags.target_tags = inner.target_tags
        tags.target_tags.required = True
        return tags

    @property
    def _inner_estimator(self) -> BaseEstimator:
        """The fitted clone, or before `fit` the given estimator."""
        return getattr(self, "estimator_", self.estimator)

    def _route(self, method: str, params: dict[str, object]) -> dict[str, object]:
        if not get_config()["enable_metadata_routing"]:
            return params
        return dict(process_routing(self, method, **params).estimator[method])

    def _call(self, method: str, X: MatrixLike, params: dict[str, object]) -> Array:
        check_is_fitted(self)
        return getattr(self.estimator_, method)(self._columns(X), **self._route(method, params))

    def _drops_columns(self) -> bool:
        """Say whether X is a precomputed kernel, with columns for rows that were left out."""
        pairwise = get_tags(self.estimator_).input_tags.pairwise
        return pairwise and len(self.labeled_rows_) < self._n_rows

    def _columns(self, X: MatrixLike) -> MatrixLike:
        if not self._drops_columns():
            return X
        X = with_length(X)
        if np.shape(X)[1:] != (self._n_rows,):
            raise ValueError(
                f"A precomputed X needs a column for each of the {self._n_rows} training rows, "
                f"labelled or not; got shape {np.shape(X)}."
            )
        return _safe_indexing(X, self.labeled_rows_, axis=1)


def _cut(params: dict[str, object], rows: Array, n_rows: int) -> dict[str, object]:
    """Keep the entries of `rows` in every parameter that has one per row."""

    def is_aligned(value: object) -> bool:
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        return shape[:1] == (n_rows,)

    params = {name: with_length(value) for name, value in params.items()}
    return {k: take_rows(v, rows) if is_aligned(v) else v for k, v in params.items()}
