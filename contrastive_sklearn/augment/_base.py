"""The contract of an augmenter."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._utils.backend import NUMPY, Backend
from .._utils.chunks import rows_per_chunk, slices
from .._utils.estimator import Estimator, all_or_nothing
from .._utils.seeds import as_generator
from .._utils.types import Array, Matrix, Seed
from .._utils.validation import check_rows, float_dtype


class Augmenter(Estimator, metaclass=ABCMeta):
    """Base class of the augmenters, which draw random views of rows."""

    def fit(self, X: Matrix, y: Any = None) -> Self:
        """Learn what sampling needs, and take the rows of X as the sources.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_sources, n_features)
            The rows to augment.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted augmenter.
        """
        with all_or_nothing(self):
            X = check_rows(X, self, reset=True)
            self._fit(X)
            self._set_sources(X)
        return self

    def sample(self, X: Matrix, random_state: Seed = None) -> Matrix:
        """Draw one view of each row, independently. X is never written to.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Any rows, fitted or not.
        random_state : int, RandomState or Generator, default=None
            Seeds the draw.

        Returns
        -------
        views : {ndarray, sparse matrix} of shape (n_samples, n_features)
            Float32 for float32 input, otherwise float64.
        """
        check_is_fitted(self)
        X = check_rows(X, self)
        return self._sample(X.astype(float_dtype(X), copy=False), as_generator(random_state))

    def _fit(self, X: Matrix) -> None:
        """Check the parameters and learn what `_sample` needs, in bounded memory."""

    @abstractmethod
    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        """Return a view of each row of a validated, floating-point batch."""

    def _set_sources(self, X: Matrix | None) -> None:
        """Take X as the rows that likelihoods refer to, without copying; None forgets them."""

    def _check_views(self, views: Matrix) -> None:
        """Raise if a row is something that `sample` could never return."""

    def _list_views(self, X: Matrix) -> tuple[Array, Matrix] | None:
        """Return every possible view and the table p(view | row of X), if views can be listed."""
        return None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LikelihoodAugmenter(Augmenter):
    """An augmenter whose density p(view | source) is known, as the exact kernel requires."""

    def log_likelihood(self, views: Matrix) -> Array:
        """Return log p(view | source) for every view and every fitted row.

        Parameters
        ----------
        views : {array-like, sparse matrix} of shape (n_views, n_features)
            Possible views.

        Returns
        -------
        log_likelihood : ndarray of shape (n_views, n_sources)
            Normalised log densities; minus infinity where a source cannot give the view.
        """
        check_is_fitted(self)
        views = check_rows(views, self)
        self._check_views(views)
        dtype = float_dtype(views)
        result = np.empty((views.shape[0], self._sources.shape[0]), dtype=dtype)
        size = rows_per_chunk(32 * (result.shape[1] + views.shape[1]))
        for rows in slices(len(result), size):
            result[rows] = self._log_likelihood(views[rows].astype(dtype, copy=False), NUMPY)
        return result

    def _set_sources(self, X: Matrix | None) -> None:
        self._sources: Matrix = X

    @abstractmethod
    def _log_likelihood(self, views: Matrix, backend: Backend) -> Matrix:
        """Return a new array of log densities for checked views, in their dtype, on the backend."""
