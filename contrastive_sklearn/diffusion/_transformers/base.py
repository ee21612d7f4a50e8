"""What the transformers of a Laplacian and a filter share."""

from abc import abstractmethod
from typing import Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._storage import Estimator
from ..._utils import Array, MatrixLike, all_or_nothing, warn
from ...exceptions import DimensionWarning, PairsWarning
from .._filters import Filter, Heat


class FilteredTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A transformer that applies a `filter` to the eigenvalues of a Laplacian."""

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Compute the columns from the Laplacian and the filter.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            One point in each row.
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

    def transform(self, X: MatrixLike) -> Array:
        """Evaluate the columns at any points.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            One point in each row, whether or not `fit` saw it.

        Returns
        -------
        features : ndarray of shape (n_samples, n_features_out)
            Float32 if X is, or in a `GraphSmoother` if `features` is. Otherwise float64.
        """
        check_is_fitted(self)
        return self._transform(X)

    @abstractmethod
    def _fit(self, X: MatrixLike) -> None:
        """Check X and the parameters, and set the fitted attributes."""

    @abstractmethod
    def _transform(self, X: MatrixLike) -> Array:
        """Check X, and return its columns."""

    def _default_for(self, name: str) -> Filter | None:
        return Heat() if name == "filter" else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class OrderedFeatures(FilteredTransformer):
    """A transformer whose columns are eigenfunctions, ordered by eigenvalue and filtered."""

    n_components: int

    def _record(self, eigenvalues: Array, owner: str) -> None:
        """Store one eigenvalue per column, and warn if there are fewer than were asked for."""
        self.eigenvalues_ = eigenvalues
        self.n_components_ = self._n_features_out = len(eigenvalues)
        if self.n_components_ < self.n_components:
            warn(
                f"n_components={self.n_components} was asked for, but {owner} has only "
                f"{self.n_components_}. All of them are returned.",
                DimensionWarning,
            )


def warn_if_disconnected(n_classes: int, eigenvalues: Array, remedy: str) -> None:
    """Warn if the columns do nothing but tell the connected components apart."""
    if n_classes > 1 and not eigenvalues.any():
        warn(
            f"The graph has {n_classes} disconnected classes, so the {len(eigenvalues)} column(s) "
            "only tell classes apart and are constant within each. Ask for more than "
            f"{n_classes} components, or {remedy}.",
            PairsWarning,
        )
