"""Kernels on views, their weighted sums, and the functions that are fitted with them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from .._storage import stored_as
from .._utils import Array, Matrix, issparse, rows_per_chunk, slices, thread_map, to_dense
from ..kernels import squared_norms, squares_from_products
from ._views import Coordinates, View

LINEAR, GAUSSIAN, EXPONENTIAL, CITYBLOCK = "linear", "Gaussian", "exponential", "city-block"


@dataclass
class Between:
    """Two sets of points. The kernels on one view share the products between them."""

    A: Matrix
    B: Matrix
    # Python 3.11's cached_property has one lock for all instances, which would hold up the threads.
    _products: Array | None = None
    _squares: Array | None = None

    @property
    def products(self) -> Array:
        if self._products is None:
            self._products = to_dense(self.A @ self.B.T)
        return self._products

    @property
    def squares(self) -> Array:
        if self._squares is None:
            norms = squared_norms(self.A), squared_norms(self.B)
            self._squares = squares_from_products(self.products, *norms)
        return self._squares

    def distances(self, shape: str) -> Array:
        """Return what the exponent of a kernel of this shape is proportional to."""
        if shape == GAUSSIAN:
            return self.squares
        if shape == CITYBLOCK:
            return cdist(self.A, self.B, "cityblock")
        # Without the offset, the root would magnify the rounding error of a zero distance.
        return np.sqrt(self.squares + 1e-8 * squared_norms(self.B))


@stored_as("few_label_kernel")
@dataclass(eq=False)
class Kernel:
    """`scale` times a·b, or times exp(−distance / `width`), in one view."""

    view: View
    shape: str
    width: float = 1.0
    scale: float = 1.0

    @classmethod
    def fit(cls, view: View, shape: str, probe: Coordinates) -> Kernel:
        """Return the kernel whose width is the median distance, and whose total variance is 1."""
        points = probe[view]
        kernel, between = cls(view, shape), Between(points, points)
        if shape != LINEAR:
            distances = between.distances(shape)
            apart = distances[between.squares > 1e-9 * between.squares.mean()]
            kernel.width = float(np.median(apart)) if len(apart) else 1.0
        K = kernel(between)
        variance = K.diagonal().mean() - K.mean()
        kernel.scale = 1 / variance if variance > 1e-12 * K.diagonal().mean() else 0.0
        return kernel

    @property
    def name(self) -> str:
        return f"{self.shape} on {self.view.name}"

    def __call__(self, between: Between) -> Array:
        if self.shape == LINEAR:
            return self.scale * between.products
        K = between.distances(self.shape) / -self.width
        return np.multiply(np.exp(K, out=K), self.scale, out=K)


#: A sum of kernels, as the share of each.
Mixture = dict[Kernel, float]


def mix(mixtures: Iterable[Mixture], weights: Iterable[float]) -> Mixture:
    """Return the weighted mean of mixtures."""
    total: Mixture = {}
    for mixture, weight in zip(mixtures, weights, strict=True):
        for kernel, share in mixture.items():
            total[kernel] = total.get(kernel, 0) + weight * share
    return {kernel: share / sum(total.values()) for kernel, share in total.items() if share > 0}


def gram(mixture: Mixture, A: Coordinates, B: Coordinates) -> Array:
    """Return the mixture's values between two sets of rows."""
    K = np.zeros((len(A), len(B)))
    for kernel, values in _evaluate(mixture, A, B):
        K += np.multiply(values, mixture[kernel], out=values)
    return K


def _evaluate(
    kernels: Iterable[Kernel], A: Coordinates, B: Coordinates
) -> Iterator[tuple[Kernel, Array]]:
    for view in dict.fromkeys(kernel.view for kernel in kernels):
        between = Between(A[view], B[view])
        yield from ((kernel, kernel(between)) for kernel in kernels if kernel.view is view)


@stored_as("few_label_expansion")
@dataclass
class Expansion:
    """f(x) = intercept + Σ k(x, centres) @ coef, with one matrix of coefficients a kernel."""

    kernels: list[Kernel]
    #: For each kernel: its share in the model, the centres in its view, and its coefficients.
    shares: list[float]
    centres: list[Matrix]
    coef: list[Array]
    intercept: Array

    @property
    def mixture(self) -> Mixture:
        """The kernel that the function amounts to."""
        return dict(zip(self.kernels, self.shares, strict=True))

    def __call__(self, rows: Coordinates, n_jobs: int | None = None) -> Array:
        known = {kernel.view: Z for kernel, Z in zip(self.kernels, self.centres, strict=True)}
        centres = Coordinates(self.centres[0], known)
        coef = dict(zip(self.kernels, self.coef, strict=True))

        def of_block(block: Coordinates) -> Array:
            terms = (K @ coef[kernel] for kernel, K in _evaluate(coef, block, centres))
            return sum(terms, self.intercept)

        return np.vstack([*in_blocks(of_block, rows, np.arange(len(rows)), centres, n_jobs)])


def in_blocks(
    function: Callable[[Coordinates], Array],
    pool: Coordinates,
    rows: Array,
    centres: Coordinates,
    n_jobs: int | None,
) -> Iterator[Array]:
    """Yield, for consecutive chunks of `rows`, a function of the views that the centres have."""
    width = sum(Z.shape[1] for Z in centres.known.values() if not issparse(Z)) + len(centres)
    for chunk in slices(len(rows), rows_per_chunk(32 * width, 4096)):
        # Views may run the user's code, so they are computed before the threads start.
        some = pool.take(rows[chunk]).only(centres.known)
        blocks = map(some.take, slices(len(some), max(2**16 // len(centres), 128)))
        yield np.vstack([*thread_map(function, blocks, n_jobs=n_jobs)])
