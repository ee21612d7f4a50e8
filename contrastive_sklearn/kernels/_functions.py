"""Kernels as functions of rows, with one side fixed at the landmarks."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg, sparse
from sklearn.metrics import pairwise

from .._storage import stored_as
from .._utils import Array, Backend, DeviceArray, Matrix, issparse, to_dense


class KernelFunction(metaclass=ABCMeta):
    """k(X, landmarks), as a function of X."""

    #: It runs none of the user's code, and starts no threads of its own.
    is_thread_safe = False

    @abstractmethod
    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        """Return the kernel values, as a new array on the backend."""

    @abstractmethod
    def gram(self) -> Array:
        """Return the kernel between the landmarks."""

    @abstractmethod
    def keep(self, landmarks: Array) -> None:
        """Drop all landmarks but those at the given positions."""

    def coordinates(self, X: Matrix) -> Matrix:
        """Return new rows in a form in which the distances between them can be measured."""
        return X

    def compact(self) -> None:
        """Drop what `__call__` does not need."""
        return None


@stored_as("gaussian")
class Gaussian(KernelFunction):
    """exp(−γ‖x − l‖²) for every landmark l, as one matrix product and one exponential.

    γ defaults to one over the median squared distance between distinct landmarks.
    """

    is_thread_safe = True

    def __init__(self, landmarks: Matrix, gamma: float | None) -> None:
        self.origin = None
        points = landmarks.astype(np.float64)
        if not issparse(landmarks):
            # Data far from the origin would lose their digits in the product.
            self.origin = points.mean(axis=0).astype(landmarks.dtype)
            points -= self.origin
        norms, distances = squared_norms(points), _squared_distances(points)
        self.gamma = 1 / typical(distances, 1e-12 * norms.max()) if gamma is None else gamma
        self._gram: Array | None = np.exp(-self.gamma * distances)
        # With u = √γ x, the exponent is (u, ‖u‖², 1) · (2√γ l, −1, −γ‖l‖²).
        extra = np.column_stack([-np.ones(len(norms)), -self.gamma * norms])
        blocks = [points * (2 * np.sqrt(self.gamma)), extra]
        is_sparse = self.origin is None
        self.table: Matrix = sparse.hstack(blocks, "csr") if is_sparse else np.hstack(blocks)

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        root = float(np.sqrt(self.gamma))
        if self.origin is None:
            U = sparse.csr_array(X, dtype=np.float64) * root
            extra = np.column_stack([squared_norms(U), np.ones(U.shape[0])])
            exponents = to_dense(U @ self.table[:, :-2].T) + extra @ to_dense(self.table[:, -2:]).T
            K = backend.asarray(exponents, dtype)
        else:
            U = np.empty((X.shape[0], X.shape[1] + 2), dtype=dtype)
            with np.errstate(over="ignore", invalid="ignore"):
                if X.dtype == np.float32 or U.dtype == np.float64:
                    np.subtract(to_dense(X), self.origin, out=U[:, :-2])
                    U[:, :-2] *= root
                else:
                    np.multiply(to_dense(X) - self.origin, root, out=U[:, :-2])
                U[:, -2], U[:, -1] = squared_norms(U[:, :-2]), 1
            too_far = ~np.isfinite(U[:, -2])
            U[too_far, :-2], U[too_far, -2] = 0, 1e4
            K = backend.asarray(U) @ backend.asarray(self.table, dtype).T
        return backend.xp.exp(K, out=K)

    def gram(self) -> Array:
        if self._gram is None:  # The table holds the landmarks times 2√γ.
            return np.exp(-_squared_distances(self.table[:, :-2]) / 4)
        return self._gram

    def keep(self, landmarks: Array) -> None:
        self.table, self._gram = self.table[landmarks], None


@stored_as("kernel_function")
@dataclass
class General(KernelFunction):
    """function(embed(X), points), for a function of two matrices; `points` are embedded already."""

    function: Callable[..., Matrix]
    points: Matrix
    embed: Callable[[Matrix], Matrix] | None = None

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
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

    def compact(self) -> None:
        # An embedding that is itself a feature map's has something to drop; a network's has not.
        getattr(self.embed, "compact", lambda: None)()

    def _evaluate(self, X: Matrix) -> Array:
        K = np.asarray(to_dense(self.function(X, self.points)))
        if K.shape != (X.shape[0], self.points.shape[0]):
            raise ValueError(
                f"A kernel must take two matrices, here of {X.shape[0]} and "
                f"{self.points.shape[0]} rows, and return their Gram matrix; got shape {K.shape}. "
                "Wrap a function of two rows in sklearn.metrics.pairwise_kernels."
            )
        return K


@stored_as("precomputed")
@dataclass
class Precomputed(KernelFunction):
    """The landmarks' columns of a given Gram matrix."""

    columns: Array
    block: Array | None

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        return backend.asarray(to_dense(X[:, self.columns]), dtype)

    def gram(self) -> Array:
        if self.block is None:
            raise ValueError(
                "This model was made by `compact`, which drops the landmarks' kernel values, so it "
                "can only transform. Use the model from before `compact`."
            )
        return self.block

    def keep(self, landmarks: Array) -> None:
        self.columns, self.block = self.columns[landmarks], self.gram()[landmarks][:, landmarks]

    def coordinates(self, X: Matrix) -> Matrix:
        """Return Nyström features, since X holds no kernel values among new rows."""
        factor = linalg.cholesky(self.gram().astype(np.float64), lower=True)
        return linalg.solve_triangular(factor, to_dense(X[:, self.columns]).T, lower=True).T

    def compact(self) -> None:
        self.block = None


@stored_as("named_kernel")
@dataclass
class Named:
    """A kernel of `sklearn.metrics.pairwise` with its parameters.

    "additive_chi2" is taken as Σ 4ab / (a + b), a positive definite form of −Σ (a − b)² / (a + b).
    The two differ by Σ a + Σ b, so they give the same distances and the same centred features.
    """

    name: str
    params: dict[str, object]

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        if "chi2" in self.name:
            require_non_negative(A)
            # scikit-learn's code for these kernels refuses read-only arrays.
            A, B = (np.require(to_dense(X), requirements="W") for X in (A, B))
        K = pairwise.pairwise_kernels(A, B, metric=self.name, **self.params)
        return K + A.sum(axis=1)[:, None] + B.sum(axis=1) if self.name == "additive_chi2" else K


def require_non_negative(X: Matrix) -> None:
    """Refuse rows that a chi-squared kernel, which compares histograms, cannot take."""
    if X.min() < 0:
        raise ValueError(
            f"The chi-squared kernels take non-negative values, but got {X.min():g}. Leave out any "
            "centring step or additive noise, or use kernel='rbf'."
        )


def default_gamma(name: str, landmarks: Matrix) -> float | None:
    """Return the γ that puts a named kernel on the scale of the data, if it has one."""
    if name == "laplacian":
        return 1 / typical(pairwise.manhattan_distances(landmarks), 0)
    if name == "chi2":
        return 1 / typical(-pairwise.additive_chi2_kernel(landmarks), 0)
    if name in ("poly", "polynomial", "sigmoid"):
        return 1 / typical(squared_norms(landmarks), 0)
    return None


def typical(distances: Array, negligible: float) -> float:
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


def _squared_distances(X: Matrix) -> Array:
    norms = squared_norms(X)
    return squares_from_products(to_dense(X @ X.T), norms, norms)


def squares_from_products(products: Array, norms: Array, other_norms: Array) -> Array:
    """Return ‖a − b‖² from a·b, ‖a‖² and ‖b‖²."""
    squares = -2 * products
    squares += norms[:, None]
    squares += other_norms
    return np.maximum(squares, 0, out=squares)


def squared_norms(X: Matrix) -> Array:
    if issparse(X):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", X, X)
