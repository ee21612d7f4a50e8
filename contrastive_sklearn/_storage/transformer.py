"""The methods of the transformers that read nothing but X."""

from abc import ABCMeta, abstractmethod
from typing import Self

from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._typing import Matrix, MatrixLike
from .._utils import all_or_nothing
from .estimator import Estimator


class RowTransformer(TransformerMixin, Estimator, metaclass=ABCMeta):
    """A transformer of dense or sparse rows, whose failed fit leaves it as it was."""

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Learn the map from the rows, as the class describes it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        with all_or_nothing(self):
            self._fit(X)
        return self

    def transform(self, X: MatrixLike) -> Matrix:
        """Return the features of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Any rows with the columns seen in `fit`.

        Returns
        -------
        features : {ndarray, sparse matrix} of shape (n_samples, n_features_out)
            Computed features are dense, and float32 for float32 input.
        """
        check_is_fitted(self)
        return self._transform(X)

    @abstractmethod
    def _fit(self, X: MatrixLike) -> None:
        """Check X and the parameters, and set the fitted attributes."""

    @abstractmethod
    def _transform(self, X: MatrixLike) -> Matrix:
        """Check X, and return its columns."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
