"""The labels, class weights and predictions that the two classifiers share."""

from __future__ import annotations

import numpy as np

from .._utils import Array, MatrixLike
from ._base import TruncatedSearch
from ._mixins import LogitClassifier
from ._rows import LabeledRows, class_logits, decided_classes
from ._targets import ClassWeight, check_classes, check_two_classes, class_factors


class TruncatedClassifier(LogitClassifier, TruncatedSearch):
    """The labels and predictions of the two classifiers."""

    class_weight: ClassWeight = None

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
        decided = decided_classes(self._outputs(X))  # This raises first if the model is not fitted.
        return self.classes_[decided]

    def _logits(self, X: MatrixLike) -> Array:
        return class_logits(self._outputs(X))

    def _encode(self, y: Array) -> tuple[Array, Array]:
        y = check_classes(y)
        self.classes_, encoded = np.unique(y, return_inverse=True)
        return y, encoded

    def _with_class_weights(self, rows: LabeledRows, train: LabeledRows) -> LabeledRows:
        if self.class_weight is None:
            return rows
        totals = np.bincount(train.encoded, train.weights, len(self.classes_))
        return rows.times(class_factors(self.class_weight, self.classes_, totals)[rows.encoded])

    def _predictable(self, train: LabeledRows, test: LabeledRows) -> Array:
        # Every model is wrong on a row whose class is absent from training, so such rows would
        # favour the least confident model.
        counts = np.bincount(train.encoded, minlength=len(self.classes_))
        return counts[test.encoded] > (1 if test.is_same(train) else 0)

    def _check_can_choose(self, data: LabeledRows, n_cells: int) -> None:
        check_two_classes(data.y, self)
        if np.bincount(data.encoded).max() < 2 and n_cells > 1:
            raise ValueError(
                "Every class has one labelled row, so a held-out row's class is never in training "
                "and validation cannot choose. Label a second row per class, or pass a single "
                "dimension and a single penalty."
            )
