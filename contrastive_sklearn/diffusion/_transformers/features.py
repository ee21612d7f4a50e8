"""Ordered Laplacian eigenfeatures of a known space."""

import numpy as np
from sklearn.base import clone

from ..._compute import check_fits_in_memory, rows_per_chunk, slices
from ..._input import check_choice, check_integer, check_rows, float_dtype
from ..._typing import Array, MatrixLike
from .._filters import FilterLike
from .._spaces.base import Space, check_space
from .base import OrderedFeatures


class DiffusionFeatures(OrderedFeatures):
    """The smoothest eigenfunctions of a space's Laplacian, as columns for a linear model.

    Column i is √g(μ_i) f_i(x). The f_i are orthonormal under the uniform distribution, or on a
    normalised graph under the degrees, where they are the random walk's eigenfunctions. They
    depend on the space alone, and the first d are the same for every `n_components`. `fit` checks
    the rows of X, but uses only their number of columns.

    Parameters
    ----------
    space : space
        Any space but `Euclidean` and `RegularTree`, whose spectra are continuous.
    n_components : int, default=64
        The number of columns. Among equal eigenvalues the order is fixed but arbitrary, so it is
        best to end where the eigenvalue changes.
    filter : filter, callable or "unit", default=None
        The function g, which rescales columns and never reorders them. None means `Heat()`, and
        "unit" leaves each column with a mean square of 1.
    center : bool, default=True
        Leave out the constant eigenfunction.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (`n_components_`,)
        The Laplacian's eigenvalue μ of each column, ascending.
    n_components_ : int
        The number of columns, which is below `n_components` if the space has no more.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if X had any.

    Examples
    --------
    >>> from contrastive_sklearn.diffusion import Cycle, DiffusionFeatures
    >>> DiffusionFeatures(Cycle(4), 2, "unit").fit_transform([[0], [1]]).round(3)
    array([[1.414, 0.   ],
           [0.   , 1.414]])
    """

    def __init__(
        self,
        space: Space,
        n_components: int = 64,
        filter: FilterLike | str = None,
        *,
        center: bool = True,
    ) -> None:
        self.space = space
        self.n_components = n_components
        self.filter = filter
        self.center = center

    def _fit(self, X: MatrixLike) -> None:
        n = check_integer(self.n_components, "n_components")
        check_choice(self.center, "center", (False, True))
        X = check_rows(X, self, reset=True)
        self._space = space = clone(check_space(self.space))
        width, self._first = X.shape[1], int(self.center)
        space._check_all(X)
        count = min(n + self._first, space._n_states(width) or n + 1)
        check_fits_in_memory(
            count * (400 + 4 * X.shape[0]), f"{n:,} components", "Lower n_components."
        )
        self._basis = space._basis(width, count)
        eigenvalues = self._basis.eigenvalues[self._first :]
        n_classes = space._n_connected_components()
        self._record(eigenvalues, f"this {type(space).__name__}", n_classes, "join them by edges")
        self._scales = self._column_scales(space, width)

    def _transform(self, X: MatrixLike) -> Array:
        X = check_rows(X, self)
        result = np.empty((X.shape[0], self.n_components_), dtype=float_dtype(X))
        size = rows_per_chunk(64 * (X.shape[1] + self.n_components_), 4096)
        for rows in slices(len(result), size):
            values = self._basis(self._space._from_rows(X[rows]))
            result[rows] = values[:, self._first :] * self._scales
        return result
