"""Scores and predictions that the linear models share with grid models and few-label models."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from .._input import count_rows, is_unlabeled, known_marker, take_rows
from .._storage import Estimator
from .._typing import Array, MatrixLike
from .._utils import without_underflow
from ._rows import class_logits, decided_classes
from ._targets import labeled_targets, labeled_weights


class PartlyLabeled(Estimator):
    """A model of a y in which some rows have no label."""

    unlabeled: object
    predict: Callable[..., Array]

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R², or a classifier's accuracy, on the labelled rows.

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
        score : float
            The coefficient of determination, or the weighted share of labelled rows that are
            predicted rightly. Several outputs are scored one by one, and averaged.
        """
        check_is_fitted(self)
        name, columns = type(self).__name__, self._columns(y)
        marker = known_marker(self.unlabeled, getattr(self, "classes_", None))
        # An output that has no label among these rows is not scored.
        is_empty = [len(columns) > 1 and is_unlabeled(part, marker).all() for part in columns]
        scored = [j for j, empty in enumerate(is_empty) if not empty] or [0]
        found = [labeled_targets(columns[j], self.unlabeled, X, name, fitted=self) for j in scored]
        known = np.unique(np.concatenate([rows for rows, _ in found]))
        try:
            predicted = self.predict(take_rows(X, known))
        except ValueError:  # Predicting all of X gives the error a row number of X.
            predicted = self.predict(X)[known]
        parts = self._columns(predicted)
        if len(parts) != len(columns):
            raise ValueError(f"y has {len(columns)} outputs, but the fit had {len(parts)}.")
        metric, scores = accuracy_score if is_classifier(self) else r2_score, []
        for (rows, y), j in zip(found, scored, strict=True):
            weights = labeled_weights(sample_weight, count_rows(X), rows)
            own = np.asarray(parts[j])[known.searchsorted(rows)]
            scores.append(metric(y, own, sample_weight=weights))
        return float(np.mean(scores))

    def _columns(self, y: ArrayLike) -> Sequence[ArrayLike]:
        """Return the parts of y that each have their own labelled rows."""
        return [y]


class LinearClassifier(ClassifierMixin):
    """A classifier whose decision values are its `_outputs(X)`, with one column for two classes."""

    _outputs: Callable[..., Array]

    @without_underflow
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

    @without_underflow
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
        decided = decided_classes(self._outputs(X))  # This raises first if the model is not fitted.
        return self.classes_[decided]

    def _logits(self, X: MatrixLike) -> Array:
        return class_logits(self._outputs(X))


class LogitClassifier(ClassifierMixin):
    """A classifier whose probabilities are the softmax of its `_logits(X)`."""

    _logits: Callable[..., Array]
    score = PartlyLabeled.score  # The mixin's would count the rows without a label.

    @without_underflow
    def predict_proba(self, X: MatrixLike) -> Array:
        """Return the probability of each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. With several labels a row, each is that of its label.
        """
        return np.exp(self.predict_log_proba(X))

    @without_underflow
    def predict_log_proba(self, X: MatrixLike) -> Array:
        """Return the logarithm of each class's probability.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        log_proba = log_softmax(self._logits(X), axis=-1)
        return log_proba if log_proba.ndim == 2 else log_proba[..., 1]
