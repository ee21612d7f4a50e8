"""The contract of an augmenter."""

from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._compute import (
    NUMPY,
    Backend,
    as_generator,
    check_fits_in_memory,
    rows_per_chunk,
    slices,
    stack,
    to_dense,
)
from .._input import check_rows, float_dtype
from .._linalg import columns_in_use
from .._storage import Estimator
from .._typing import Array, DeviceArray, Matrix, MatrixLike, Seed, issparse
from .._utils import all_or_nothing


class AugmenterLike(Protocol):
    """Any object that can serve as an augmenter, whether or not it derives from `Augmenter`."""

    def fit(self, X: Matrix, /) -> object:
        """Learn from the rows. The result is ignored."""

    def sample(self, X: Matrix, /, *, random_state: int) -> MatrixLike:
        """Return one view of each row."""


class Augmenter(Estimator, metaclass=ABCMeta):
    """Base class of the augmenters, which draw random views of rows.

    A subclass stores its parameters in `__init__`, as any scikit-learn estimator does, and writes
    the methods below. It inherits `fit` and `sample`, which validate their input. It then works as
    `pairs`, as a part of `Compose` or `ColumnAugmenter`, and as a `perturbation`.

    `_sample(X, rng)`
        Required. X is a batch of shape (n_samples, n_features), float32 or float64, and dense or
        CSR as the data are. Return one view of each row, in the shape and dtype of X. Do not write
        to X, and draw only from the `numpy.random.Generator` `rng`.
    `_fit(X)`
        Optional. X holds the validated training rows, dense or CSR, in their own dtype. Check the
        parameters, and store what the other methods need in attributes. Return nothing.
    `log_likelihood(views)`
        Optional; the exact kernel needs it. Return log p(view | source) as an array of shape
        (n_views, n_sources), where the sources are the rows that `_fit` last received. Give minus
        infinity where a source cannot produce the view.

    See Also
    --------
    FunctionAugmenter : An augmenter made from one function.

    Examples
    --------
    >>> from contrastive_sklearn.augment import Augmenter
    >>> class FlipSign(Augmenter):
    ...     def _sample(self, X, rng):
    ...         return X * rng.choice([-1, 1], size=(len(X), 1)).astype(X.dtype)
    >>> abs(FlipSign().fit([[1, 2]]).sample([[3, 4]]))
    array([[3., 4.]])
    """

    #: The rows that `_log_likelihood` refers to. Only an augmenter with a likelihood sets it.
    _sources: Matrix | None = None
    #: If nearly all columns of the sparse training rows are empty, and stay empty in their views,
    #: this lists the other columns. Otherwise it is None, which stands for all columns.
    _used_columns: Array | None = None

    def fit(self, X: MatrixLike, y: object = None) -> Self:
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
            rows = check_rows(X, self, reset=True)
            return self._fit_named(rows, getattr(self, "feature_names_in_", None))

    def sample(self, X: MatrixLike, random_state: Seed = None) -> Matrix:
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
        rows = check_rows(X, self)
        return self._sample(rows.astype(float_dtype(rows), copy=False), as_generator(random_state))

    def _fit_named(self, X: Matrix, names: ArrayLike | None) -> Self:
        """Fit on rows that the caller has validated, whose columns had these names (or None)."""
        self.n_features_in_ = X.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.asarray(names, dtype=object)
        self._fit(X)
        self._set_sources(X)
        return self

    def _fit(self, X: Matrix) -> None:
        """Check the parameters and learn what `_sample` needs, in bounded memory.

        The package's own augmenters may receive `LazyColumns`, so they use only `X.shape`,
        `X.dtype` and `X[rows]`. A user's subclass always receives a matrix; see `as_augmenter`.
        """

    def _weigh(self, X: Matrix, weights: Array) -> None:
        """Revise what was learned from X, so that a row of weight w > 0 counts as w copies."""

    @abstractmethod
    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        """Return a view of each row of a validated, floating-point batch."""

    def _sample_keyed(self, X: Matrix, keys: Array) -> Matrix:
        """Return views that each depend on their own row and 64-bit key alone.

        X is sparse only if the augmenter has `_used_columns`, and the views are sparse if X is.
        """
        views = []
        for i, key in enumerate(keys):
            # `_sample` may draw other numbers for a sparse row than for a dense one.
            view = self._sample(to_dense(X[i : i + 1]), np.random.default_rng(key))
            views.append(sparse.csr_array(view) if issparse(X) else to_dense(view))
        return stack(views)

    def _set_sources(self, X: Matrix | None) -> None:
        """Take X as the rows that likelihoods refer to, without copying; None forgets them."""

    def _check_views(self, views: Matrix) -> None:
        """Raise if a row of a chunk is something that `sample` could never return."""

    def _list_views(self, X: Matrix) -> tuple[Array, Matrix] | None:
        """Return every possible view and the table p(view | row of X), if views can be listed."""
        return None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LikelihoodAugmenter(Augmenter):
    """An augmenter whose density p(view | source) is known, as the exact kernel requires."""

    def _has_likelihood(self) -> bool:
        """Say whether the density is known. An augmenter that holds others asks them."""
        return True

    @available_if(lambda self: self._has_likelihood())
    def log_likelihood(self, views: MatrixLike) -> Array:
        """Return log p(view | source) for every view and every fitted row.

        An augmenter made of parts has this method only if every part has it.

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
        X = check_rows(views, self)
        dtype = float_dtype(X)
        shape = X.shape[0], sources_of(self).shape[0]
        check_fits_in_memory(
            shape[0] * shape[1] * np.dtype(dtype).itemsize,
            f"The log-likelihood of {shape[0]:,} views under {shape[1]:,} sources",
            "Pass fewer views at a time.",
        )
        result = np.empty(shape, dtype=dtype)
        for rows in slices(len(result), rows_per_chunk(32 * (shape[1] + view_width(X, [self])))):
            block = X[rows].astype(dtype, copy=False)
            self._check_views(block)
            result[rows] = self._log_likelihood(block, NUMPY)
        return result

    @abstractmethod
    def _log_likelihood(self, views: Matrix, backend: Backend) -> DeviceArray:
        """Return a new array of log densities for checked views, in their dtype, on the backend."""

    def _set_sources(self, X: Matrix | None) -> None:
        self._sources = X if self._has_likelihood() else None


def view_width(X: Matrix, augmenters: Sequence[Augmenter]) -> int:
    """Return how many columns can have values in these fitted augmenters' views of X."""
    used = [augmenter._used_columns for augmenter in augmenters] or [columns_in_use(X)]
    return int(max(len(u) if u is not None and issparse(X) else X.shape[1] for u in used))


def sources_of(augmenter: Augmenter) -> Matrix:
    """Return the rows that an augmenter's likelihood refers to."""
    if augmenter._sources is None:
        raise ValueError(
            f"This {type(augmenter).__name__} belongs to an estimator that keeps no training rows, "
            "so it can sample but has no likelihood. Call its `fit` on the source rows first."
        )
    return augmenter._sources
