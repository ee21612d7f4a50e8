"""What the kernels on spaces share."""

from abc import abstractmethod
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.gaussian_process.kernels import Kernel

from ..._compute import check_fits_in_memory
from ..._storage import Estimator
from ..._typing import Array, Matrix, MatrixLike, issparse
from .._spaces.base import Space

#: The step in log t of central differences. Truncation and rounding errors are both near 1e-9.
_STEP = 2e-5


class SpaceKernel(Estimator, Kernel):
    """A Gaussian-process kernel on a space, with at most one parameter to learn."""

    def __call__(
        self, X: MatrixLike, Y: MatrixLike | None = None, eval_gradient: bool = False
    ) -> Array | tuple[Array, Array]:
        """Return the kernel matrix.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples_X, n_features)
            Points of the space, or elements of the group.
        Y : {array-like, sparse matrix} of shape (n_samples_Y, n_features), default=None
            More points. None means X.
        eval_gradient : bool, default=False
            Also return the derivative with respect to `theta`, by central differences.

        Returns
        -------
        K : ndarray of shape (n_samples_X, n_samples_Y)
            The kernel, in float64.
        gradient : ndarray of shape (n_samples_X, n_samples_X, n_dims)
            Only if `eval_gradient`. It is empty if the kernel has nothing to learn.
        """
        if eval_gradient and Y is not None:
            raise ValueError("The gradient can only be evaluated when Y is None.")
        A = self._domain()._check(X)
        B = A if Y is None or Y is X else self._domain()._check(Y)
        if A.shape[1] != B.shape[1]:
            raise ValueError(f"X has {A.shape[1]} columns but Y has {B.shape[1]}; they must agree.")
        check_fits_in_memory(
            8 * A.shape[0] * B.shape[0],
            f"A kernel matrix of {A.shape[0]:,} by {B.shape[0]:,} rows",
            "Use Nystroem with this kernel, or DiffusionFeatures.",
        )
        # An optimiser that asks for gradients may try any time, so it gets no warnings about that.
        K = self._gram(A, B, quiet=eval_gradient)
        if not eval_gradient:
            return K
        if not self.n_dims:
            return K, np.empty((*K.shape, 0))
        above, below = (self.clone_with_theta(self.theta + h) for h in (_STEP, -_STEP))
        change = above._gram(A, A, quiet=True) - below._gram(A, A, quiet=True)
        return K, change[:, :, None] / (2 * _STEP)

    def diag(self, X: MatrixLike) -> Array:
        """Return k(x, x) for each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Points of the space, or elements of the group.

        Returns
        -------
        diagonal : ndarray of shape (n_samples,)
            The diagonal of the kernel matrix.
        """
        return self._diagonal(self._domain()._check(X))

    def is_stationary(self) -> bool:
        """Return False: the kernel is not in general a function of the difference of two rows."""
        return False

    def __eq__(self, other: object) -> bool:
        return _same(self, other)

    @abstractmethod
    def _domain(self) -> Space:
        """Return the space whose points the kernel takes."""

    @abstractmethod
    def _gram(self, A: Matrix, B: Matrix, quiet: bool) -> Array:
        """Return the kernel between checked points. If `quiet`, give no warnings."""

    @abstractmethod
    def _diagonal(self, A: Matrix) -> Array:
        """Return k(a, a) at checked points."""


def _same(a: Any, b: Any) -> bool:
    """Tell whether two parameters, which may hold estimators, arrays or graphs, are equal."""
    if a is b:
        return True
    if isinstance(a, BaseEstimator) or isinstance(b, BaseEstimator):
        return type(a) is type(b) and all(
            _same(value, getattr(b, name)) for name, value in a.get_params(deep=False).items()
        )
    if issparse(a) or issparse(b):
        return issparse(a) == issparse(b) and a.shape == b.shape and not (a != b).nnz
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    if hasattr(a, "is_directed") or hasattr(b, "is_directed"):
        return type(a) is type(b) and list(a) == list(b) and a.adj == b.adj
    return bool(np.array_equal(a, b))
