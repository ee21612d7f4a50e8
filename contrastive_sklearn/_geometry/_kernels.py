"""Distances and kernels on views, which the transformers and the few-label models share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from sklearn.metrics import pairwise_kernels

from .._compute import NUMPY, Backend, cityblock, library_of, like, side_by_side, to_dense, to_numpy
from .._linalg import squared_norms, squares_from_products
from .._storage import stored_as
from .._typing import Array, DeviceArray, Matrix, issparse
from ._views import View

LINEAR, GAUSSIAN, EXPONENTIAL, CITYBLOCK = "linear", "Gaussian", "exponential", "city-block"


class Points:
    """Rows about an origin, and their squared lengths. Sparse rows stay uncentred and on the CPU.

    Dense rows are centred before they are rounded, so that a distant origin costs no digits.
    """

    def __init__(
        self,
        Z: DeviceArray,
        origin: Array | None = None,
        backend: Backend = NUMPY,
        dtype: DTypeLike = np.float64,
    ) -> None:
        self.given, self.backend, self.dtype = Z, backend, dtype
        #: What has yet to be subtracted from `values`.
        self.origin = origin if issparse(Z) else None
        if issparse(Z):
            self.values = Z.astype(np.float64)
            norms = squared_norms(self.values)
            if origin is not None:
                norms = np.maximum(norms - 2 * (self.values @ origin) + origin @ origin, 0)
            self.norms = backend.asarray(norms, dtype)
            return
        with np.errstate(over="ignore"):
            if origin is not None:
                Z = backend.asarray(Z, np.float64)
                Z = Z - like(origin, Z)
            self.values = backend.asarray(Z, dtype)
            self.norms = squared_norms(self.values)
        if np.dtype(dtype) == np.float32 and not self.norms.max() < 1e30:
            # Such a row is far from every landmark, and still is once its square fits float32.
            self.values = self.values.clip(-1e15, 1e15)
            self.norms = squared_norms(self.values)


@dataclass
class Between:
    """Two sets of points. The kernels on one view share the products between them."""

    A: Points
    B: Points
    # Python 3.11's cached_property has one lock for all instances, which would hold up the threads.
    _products: Array | None = None

    def __post_init__(self) -> None:
        if self.A.backend.device is not None:  # B is fitted, and stays on the CPU.
            self.B = B = copy(self.B)
            B.norms = like(B.norms, self.A.norms)
            B.values = B.values if issparse(B.values) else like(B.values, self.A.norms)

    @classmethod
    def of(
        cls,
        A: Matrix,
        B: Matrix | None = None,
        origin: Array | None = None,
        backend: Backend = NUMPY,
    ) -> Self:
        """Compare the rows of A with those of B, or with each other."""
        points = Points(A, origin, backend)
        return cls(points, points if B is None else Points(B, origin))

    @property
    def products(self) -> Array:
        """a·b about the origin. It is shared, and must not be written to."""
        if self._products is not None:
            return self._products
        A, B = self.A, self.B
        if not (issparse(A.values) or issparse(B.values)):
            self._products = A.values @ B.values.T
            return self._products
        a, b = to_numpy(A.values), to_numpy(B.values)
        products = to_dense(a @ b.T)
        if A.origin is not None:
            products -= b @ A.origin
        if B.origin is not None:
            products -= (a @ B.origin - (0 if A.origin is None else A.origin @ B.origin))[:, None]
        self._products = A.backend.asarray(products, A.dtype)
        return self._products

    @property
    def squares(self) -> Array:
        """‖a − b‖², as a new array."""
        return squares_from_products(self.products, self.A.norms, self.B.norms)


def squared_distances(A: Matrix, B: Matrix) -> Array:
    """Return ‖a − b‖², accurately even for rows that are far from 0.

    Dense rows are centred on the median of B, which a few far rows do not move. Of two middle
    values the one nearer to 0 is taken, since the other may belong to a far row.
    """
    origin = None
    if not (issparse(A) or issparse(B)):
        middle = [(len(B) - 1) // 2, len(B) // 2]
        origin = np.clip(0, *np.partition(B, middle, axis=0)[middle])
    squares = Between.of(A, None if A is B else B, origin).squares
    if A is B:
        np.fill_diagonal(squares, 0)
    return squares


@stored_as("kernel")
@dataclass(eq=False)
class Kernel:
    """`scale` times a kernel of some `shape` between rows in a view.

    The package's own shapes are a·b, and exp(−distance / `width`) for the squared Euclidean, the
    Euclidean or the city-block distance. In a·b, a positive `width` is a length by which rows are
    divided, or by their own if they are longer. Any other shape is a name from
    `sklearn.metrics.pairwise` or a function of two matrices, and gets the `params`.
    """

    view: View | None
    shape: str | Callable[..., Matrix]
    width: float = 0.0
    scale: float = 1.0
    #: The point about which products are taken. The kernels of a sum on one view share it.
    origin: Array | None = None
    #: Added under the root of the Euclidean distance, which would otherwise magnify the rounding
    #: error of a zero. By default it is in proportion to the squared length of the second row.
    floor: float = 0.0
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.shape} on {self.view.name if self.view else 'X'}"

    @property
    def is_own(self) -> bool:
        """Whether the shape is one of the package's own, which run on any backend."""
        return self.shape in (LINEAR, GAUSSIAN, EXPONENTIAL, CITYBLOCK)

    def __call__(self, between: Between, factor: float = 1.0) -> DeviceArray:
        """Return the values times a factor, as a new array."""
        factor = float(factor * self.scale)
        if not self.is_own:
            return factor * self._by_function(to_numpy(between.A.given), between.B.given)
        A, B = between.A, between.B
        is_narrow = A.values.shape[1] <= 128 and not (issparse(A.values) or issparse(B.values))
        if self.shape == LINEAR:
            a, b = (
                1 / (P.norms**0.5).clip(self.width) if self.width else P.norms**0 for P in (A, B)
            )
            if is_narrow:  # Scaling the rows takes less than scaling their products.
                return (A.values * a[:, None]) @ (B.values * (factor * b)[:, None]).T
            K = between.products * (factor * b)
            K *= a[:, None]
            return K
        if self.shape == GAUSSIAN and is_narrow and 1e-30 < B.norms.max() < 1e3 * self.width:
            # One product gives the exponent, which rounding cannot make large at this width.
            a, b = A.norms[:, None], B.norms[:, None]
            right = side_by_side([2 * B.values, -(b**0), -b]) / self.width
            K = side_by_side([A.values, a, a**0]) @ right.T
        else:
            with np.errstate(over="ignore"):
                K = self.distances(between)
                K *= -1 / self.width
        library_of(K).exp(K, out=K)
        if factor != 1:
            K *= factor
        return K

    def distances(self, between: Between) -> DeviceArray:
        """Return the distances that this shape divides by its width, as a new array."""
        if self.shape == CITYBLOCK:
            return cityblock(between.A.values, between.B.values)
        squares = between.squares
        if self.shape == EXPONENTIAL:
            squares += self.floor or 1e-8 * between.B.norms
            library_of(squares).sqrt(squares, out=squares)
        return squares

    def with_median_width(self, among: Between, share: float = 1.0) -> Self:
        """Set the width to a share of the median distance between different rows."""
        is_apart = (squares := among.squares) > 1e-12 * among.A.norms.max()
        distances = squares if self.shape == GAUSSIAN else self.distances(among)
        self.width = share * typical(distances[is_apart]) if is_apart.any() else 1.0
        return self

    def with_unit_variance(self, K: Array) -> Self:
        """Set the scale that gives its Gram matrix K a total variance of 1, or 0 if it has none."""
        variance = K.diagonal().mean() - K.mean()
        self.scale = float(self.scale / variance) if variance > 1e-12 * K.trace() / len(K) else 0.0
        return self

    def _by_function(self, A: Matrix, B: Matrix) -> Array:
        A, B = A.astype(np.float64, copy=False), B.astype(np.float64, copy=False)
        if isinstance(self.shape, str):
            K = _named(self.shape, A, B, self.params)
        else:
            K = np.asarray(to_dense(self.shape(A, B, **self.params)))
        if K.shape != (A.shape[0], B.shape[0]):
            raise ValueError(
                f"A kernel must take two matrices, here of {A.shape[0]} and {B.shape[0]} rows, and "
                f"return their Gram matrix; got shape {K.shape}. Wrap a function of two rows in "
                "sklearn.metrics.pairwise_kernels."
            )
        if not np.isfinite(K).all():
            raise ValueError(
                "The kernel gave NaN or infinity. Check `kernel_params`, and that the rows are "
                "scaled, as by StandardScaler, in the same way as the training rows."
            )
        return K


#: A sum of kernels, as the share of each.
Mixture: TypeAlias = dict[Kernel, float]


def mix(mixtures: Iterable[Mixture], weights: Iterable[float]) -> Mixture:
    """Return the weighted mean of mixtures."""
    total: Mixture = {}
    for mixture, weight in zip(mixtures, weights, strict=True):
        for kernel, share in mixture.items():
            total[kernel] = total.get(kernel, 0) + weight * share
    return {kernel: share / sum(total.values()) for kernel, share in total.items() if share > 0}


def typical(distances: Array) -> float:
    """Return the median of the distances that are not zero, so that repeated rows do no harm."""
    distances = distances[distances > 0]
    return float(np.median(distances)) if len(distances) else 1.0


def _named(name: str, A: Matrix, B: Matrix, params: dict[str, Any]) -> Array:
    """Return a kernel of `sklearn.metrics.pairwise`.

    "additive_chi2" is taken as Σ 4ab / (a + b), a positive definite form of −Σ (a − b)² / (a + b).
    The two differ by Σ a + Σ b, so they give the same distances and the same centred features.
    """
    if "chi2" in name:
        if A.min() < 0:
            raise ValueError(
                f"The chi-squared kernels take non-negative values, but got {A.min():g}. Leave out "
                "any centring step or additive noise, or use kernel='rbf'."
            )
        # scikit-learn's code for these kernels refuses read-only arrays.
        A, B = (np.require(to_dense(X), requirements="W") for X in (A, B))
    K = pairwise_kernels(A, B, metric=name, **params)
    return K + A.sum(axis=1)[:, None] + B.sum(axis=1) if name == "additive_chi2" else K
