"""The contract of a space: rows in; kernels, eigenfunctions and random walks out."""

import copy
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import optimize, special

from ..._storage import Estimator, stored_as
from ..._utils import Array, Matrix, check_integer, check_rows, issparse, rows_per_chunk, slices
from .._filters import Filter, Heat
from .._groups.base import Group

#: The most states that are ever listed one by one for a space that has closed forms.
MAX_LISTED = 5040

#: Elementwise work runs on blocks of this many entries, which stay in the processor's cache.
BLOCK = 2**15


class Eigenfunctions(metaclass=ABCMeta):
    """Leading eigenfunctions of a Laplacian, the constant first, each of unit mean square."""

    eigenvalues: Array

    @abstractmethod
    def __call__(self, A: Matrix) -> Array:
        """Return the functions at checked points, with shape (n_points, n_functions)."""


@stored_as("tabulated_functions")
class TabulatedEigenfunctions(Eigenfunctions):
    """Eigenfunctions held as one row per node."""

    def __init__(self, eigenvalues: Array, table: Array) -> None:
        self.eigenvalues = eigenvalues
        self.table = table

    def __call__(self, A: Matrix) -> Array:
        return self.table[A[:, 0]]


class Space(Estimator, metaclass=ABCMeta):
    """Base class of the spaces, whose points are the rows of X.

    Whatever is costly to derive from the parameters sits in a cache that clones share. Setting a
    parameter leaves that cache behind, and pickles omit it.
    """

    def default_time(self, n_features: int | None = None) -> float:
        """Return the time that `Heat(t=None)` takes on this space.

        Parameters
        ----------
        n_features : int, default=None
            The number of columns of X. Needed only where the space leaves it open.

        Returns
        -------
        t : float
            The diffusion time.
        """
        width = self._width() if n_features is None else check_integer(n_features, "n_features")
        if width is None:
            raise ValueError(f"{self!r} takes its dimension from X, so pass n_features.")
        self._check_width(width)
        return self._default_time(width)

    def _check(self, X: Matrix) -> Matrix:
        """Return the rows of any input as points, refusing rows outside the space."""
        return self._from_rows(check_rows(X))

    def _from_rows(self, X: Matrix) -> Matrix:
        """Return the rows of a finite numeric matrix as points."""
        self._check_width(X.shape[1])
        return self._points(X)

    def _check_width(self, width: int) -> None:
        if self._width() not in (None, width):
            raise ValueError(
                f"Points of this {type(self).__name__} have {self._width()} column(s), but X has "
                f"{width}. Select the space's columns with a ColumnTransformer, or join several "
                "spaces with Product."
            )

    @abstractmethod
    def _width(self) -> int | None:
        """Return the number of columns of a point, or None if X decides."""

    @abstractmethod
    def _points(self, X: Matrix) -> Matrix:
        """Return checked rows in the form that the other methods take, one column per column."""

    @abstractmethod
    def _default_time(self, width: int) -> float:
        """Return the time that `Heat(t=None)` takes."""

    def _default_walk_time(self, width: int) -> float:
        """Return the time that `Diffuse(t=None)` takes: short, so that a view recalls its row."""
        return self._default_time(width) / 10

    def _spectral_bound(self, width: int) -> float:
        """Return an upper bound on the Laplacian's eigenvalues."""
        return np.inf

    @abstractmethod
    def _kernel(self, A: Matrix, B: Matrix, g: Filter, normalize: bool) -> Array:
        """Return the kernel of a settled filter between two sets of points."""

    @abstractmethod
    def _log_diagonal(self, A: Matrix, g: Filter) -> Array:
        """Return log k(a, a) for each point."""

    def _basis(self, width: int, n: int) -> Eigenfunctions:
        """Return the first n eigenfunctions, or all if there are fewer."""
        raise ValueError(
            f"{type(self).__name__} has a continuous spectrum, so it has no leading "
            "eigenfunctions. Use Nystroem(DiffusionKernel(space)), or DiffusionMap for a point "
            "cloud."
        )

    def _n_states(self, width: int) -> int | None:
        """Return the number of points, or None if there are infinitely many."""
        return None

    def _states(self, width: int) -> Array:
        """Return every point of a finite space, in lexicographic order."""
        raise TypeError(f"{type(self).__name__} is infinite, so its points cannot be listed.")

    def _walk(self, A: Matrix, t: float, rng: np.random.Generator) -> Array:
        """Return where a diffusion from each point is after time t."""
        raise ValueError(
            f"Diffuse cannot sample on {type(self).__name__}. It takes the finite spaces, "
            "Euclidean, and their products."
        )

    def _log_transition(self, A: Matrix, B: Matrix, t: float) -> Array:
        """Return log p(b | a) after time t, with one row per point of A."""
        g = Heat(t)
        # Spectral sums cancel, so what lies under their rounding error is known only to be small.
        correlation = np.maximum(self._kernel(A, B, g, True), np.finfo(float).eps)
        return np.log(correlation) + self._log_diagonal(A, g)[:, None]

    def _group_factors(self) -> list[Group]:
        """Return the groups whose direct product this space is."""
        raise ValueError(
            f"{type(self).__name__} is not a finite group. Use Cycle, CompleteGraph, Hamming, "
            "SymmetricGroup, FiniteGroup or a Product of them."
        )

    def _cached(self, key: str, compute: Callable[[], Any]) -> Any:
        cache = self.__dict__.setdefault("_cache", {})
        if key not in cache:
            cache[key] = compute()
        return cache[key]

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and self.__dict__.get(name, self) is not value:
            self.__dict__.pop("_cache", None)
        super().__setattr__(name, value)

    def __sklearn_clone__(self) -> Self:
        twin = copy.copy(self)
        twin.__dict__["_cache"] = self.__dict__.setdefault("_cache", {})
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_cache"}


class HomogeneousSpace(Space):
    """A space that looks the same from every point, so that k(a, a) is one number."""

    @abstractmethod
    def _correlation(self, A: Matrix, B: Matrix, g: Filter) -> Array:
        """Return k(a, b) / k(a, a) in a new array."""

    @abstractmethod
    def _log_peak(self, width: int, g: Filter) -> float:
        """Return log k(a, a)."""

    def _kernel(self, A: Matrix, B: Matrix, g: Filter, normalize: bool) -> Array:
        K = self._correlation(A, B, g)
        if not normalize:
            K *= np.exp(self._log_peak(A.shape[1], g))
        return K

    def _log_diagonal(self, A: Matrix, g: Filter) -> Array:
        return np.full(A.shape[0], self._log_peak(A.shape[1], g))


def check_space(space: Any) -> Space:
    """Return a parameter that must be a space."""
    if not isinstance(space, Space):
        raise ValueError(
            "space must be a space of contrastive_sklearn.diffusion, such as Graph(adjacency), "
            f"Hamming(4) or Sphere(); got {type(space).__name__}."
        )
    return space


def by_blocks(A: Matrix, B: Matrix, compute: Callable[[Matrix], Array]) -> Array:
    """Fill a matrix between A and B, giving `compute` a few rows of A at a time."""
    K = np.empty((A.shape[0], B.shape[0]))
    size = rows_per_chunk(32 * B.shape[0] * (A.shape[1] + 2), 1 + 2 * BLOCK // B.shape[0])
    for rows in slices(len(K), size):
        K[rows] = compute(A[rows])
    return K


def shares(log_weights: Array) -> Array:
    """Return weights that sum to 1 from their logarithms."""
    if np.isneginf(log_weights).all():
        raise ValueError(
            "filter is zero at every eigenvalue of the space, so the kernel is zero. Give the "
            "eigenvalue 0 a positive weight."
        )
    return special.softmax(log_weights)


def time_for_trace(log_trace: Callable[[float], float], n_states: float, guess: float) -> float:
    """Return the t at which Σ exp(−tμ) is 3, or half-way from 1 to a smaller number of states.

    The trace is the kernel's diagonal over its mean, so two random points then have a third of
    the similarity of a point with itself, on average.
    """
    target = np.log((1 + min(n_states, 5)) / 2)
    low = high = guess
    while log_trace(low) < target:
        low /= 2
    while log_trace(high) > target:
        high *= 2
    if low == high:
        return guess
    return float(optimize.brentq(lambda t: log_trace(t) - target, low, high, xtol=1e-13 * low))


def same(a: Any, b: Any) -> bool:
    """Tell whether two parameters, which may hold estimators, arrays or graphs, are equal."""
    if a is b:
        return True
    if isinstance(a, Estimator) or isinstance(b, Estimator):
        return type(a) is type(b) and all(
            same(value, getattr(b, name)) for name, value in a.get_params(deep=False).items()
        )
    if issparse(a) or issparse(b):
        return issparse(a) == issparse(b) and a.shape == b.shape and not (a != b).nnz
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if hasattr(a, "is_directed") or hasattr(b, "is_directed"):
        return type(a) is type(b) and list(a) == list(b) and a.adj == b.adj
    return bool(np.array_equal(a, b))
