"""Kernels as functions of rows, with one side fixed at the landmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise

from .._utils import Array, Backend, Matrix, issparse, to_dense


class Gaussian:
    """exp(−γ‖x − l‖²) for every landmark l, as one matrix product and one exponential.

    γ defaults to one over the median squared distance between distinct landmarks.
    """

    def __init__(self, landmarks: Matrix, gamma: float | None) -> None:
        self.origin = None
        points = landmarks.astype(np.float64)
        if not issparse(landmarks):
            # Data far from the origin would lose their digits in the product.
            self.origin = points.mean(axis=0).astype(landmarks.dtype)
            points -= self.origin
        norms = _squared_norms(points)
        distances = np.maximum(norms[:, None] + norms - 2 * to_dense(points @ points.T), 0)
        self.gamma = 1 / _typical(distances, 1e-12 * norms.max()) if gamma is None else gamma
        self._gram: Array | None = np.exp(-self.gamma * distances)
        # With u = √γ x, the exponent is (u, ‖u‖², 1) · (2√γ l, −1, −γ‖l‖²).
        extra = np.column_stack([-np.ones(len(norms)), -self.gamma * norms])
        blocks = [points * (2 * np.sqrt(self.gamma)), extra]
        is_sparse = self.origin is None
        self.table: Matrix = sparse.hstack(blocks, "csr") if is_sparse else np.hstack(blocks)

    def __call__(self, X: Matrix, backend: Backend, dtype: Any) -> Matrix:
        root = float(np.sqrt(self.gamma))
        if self.origin is None:
            U = sparse.csr_array(X, dtype=np.float64) * root
            extra = np.column_stack([_squared_norms(U), np.ones(U.shape[0])])
            exponents = (U @ self.table[:, :-2].T).toarray() + extra @ self.table[
                :, -2:
            ].toarray().T
            K = backend.asarray(exponents, dtype)
        else:
            U = np.empty((X.shape[0], X.shape[1] + 2), dtype=dtype)
            with np.errstate(over="ignore", invalid="ignore"):
                if X.dtype == np.float32 or U.dtype == np.float64:
                    np.subtract(to_dense(X), self.origin, out=U[:, :-2])
                    U[:, :-2] *= root
                else:
                    np.multiply(to_dense(X) - self.origin, root, out=U[:, :-2])
                U[:, -2], U[:, -1] = _squared_norms(U[:, :-2]), 1
            too_far = ~np.isfinite(U[:, -2])
            U[too_far, :-2], U[too_far, -2] = 0, 1e4
            K = backend.asarray(U) @ backend.asarray(self.table, dtype).T
        return backend.xp.exp(K, out=K)

    def gram(self) -> Array:
        assert self._gram is not None
        return self._gram

    def keep(self, landmarks: Array) -> None:
        self.table, self._gram = self.table[landmarks], None


@dataclass
class General:
    """function(embed(X), points), for a function of two matrices; `points` are embedded already."""

    function: Callable[..., Matrix]
    points: Matrix
    embed: Callable[[Matrix], Matrix] | None = None

    def __call__(self, X: Matrix, backend: Backend, dtype: Any) -> Matrix:
        # An embedding sees the rows' own dtype, since a network is far faster in float32.
        X = X if self.embed is None else self.embed(X)
        K = self._evaluate(X.astype(np.float64, copy=False))
        if not np.isfinite(K).all():
            raise ValueError(
                "The kernel gave NaN or infinity. Check `kernel_params`, and that the rows are "
                "on the scale of the training rows."
            )
        return backend.asarray(np.array(K, dtype=dtype))

    def gram(self) -> Array:
        return self._evaluate(self.points)

    def keep(self, landmarks: Array) -> None:
        self.points = self.points[landmarks]

    def _evaluate(self, X: Matrix) -> Array:
        K = np.asarray(to_dense(self.function(X, self.points)))
        if K.shape != (X.shape[0], self.points.shape[0]):
            raise ValueError(
                f"A kernel must take two matrices, here of {X.shape[0]} and "
                f"{self.points.shape[0]} rows, and return their Gram matrix; got shape {K.shape}. "
                "Wrap a function of two rows in sklearn.metrics.pairwise_kernels."
            )
        return K


@dataclass
class Precomputed:
    """The landmarks' columns of a given Gram matrix."""

    columns: Array
    block: Array

    def __call__(self, X: Matrix, backend: Backend, dtype: Any) -> Matrix:
        return backend.asarray(to_dense(X[:, self.columns]), dtype)

    def gram(self) -> Array:
        return self.block

    def keep(self, landmarks: Array) -> None:
        self.columns, self.block = self.columns[landmarks], self.block[landmarks][:, landmarks]


@dataclass
class Named:
    """A kernel of `sklearn.metrics.pairwise` with its parameters."""

    name: str
    params: dict[str, Any]

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        if "chi2" in self.name:  # scikit-learn's code for these refuses read-only arrays.
            A, B = (np.require(X, requirements="W") for X in (A, B))
        return pairwise.pairwise_kernels(A, B, metric=self.name, **self.params)


def default_gamma(name: str, landmarks: Matrix) -> float | None:
    """Return the γ that puts a named kernel on the scale of the data, if it has one."""
    if name == "laplacian":
        return 1 / _typical(pairwise.manhattan_distances(landmarks), 0)
    if name == "chi2":
        return 1 / _typical(-pairwise.additive_chi2_kernel(landmarks), 0)
    if name in ("poly", "polynomial", "sigmoid"):
        return 1 / _typical(_squared_norms(landmarks), 0)
    return None


def _typical(distances: Array, negligible: float) -> float:
    """Return the median of the distances that are not zero, so that repeated rows do no harm."""
    distances = distances[distances > negligible]
    if not len(distances):
        raise ValueError(
            "The data do not vary: all landmarks are the same row. Pass rows that differ, raise "
            "n_landmarks, or choose distinct `landmarks`."
        )
    typical = float(np.median(distances))
    if not 1e-300 < typical < 1e300:
        raise ValueError("The data are too large or too small to square. Add a StandardScaler.")
    return typical


def _squared_norms(X: Matrix) -> Array:
    if issparse(X):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", X, X)
