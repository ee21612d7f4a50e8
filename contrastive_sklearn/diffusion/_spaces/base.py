"""The base classes of the spaces and of their eigenfunctions."""

import copy
from abc import ABCMeta, abstractmethod
from collections import UserDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from scipy import optimize, special

from ..._compute import rows_per_chunk, slices, stack
from ..._input import check_integer, check_rows
from ..._storage import Estimator, State, stored_as
from ..._typing import Array, Matrix, MatrixLike
from .._filters import Filter, Heat
from .._groups.base import Group

T = TypeVar("T")

#: The most points that a space with closed forms will list, in order to sum over all of them.
MAX_LISTED = 5040

#: Elementwise work runs on blocks of this many entries, which stay in the processor's cache.
BLOCK = 2**15


class Eigenfunctions(metaclass=ABCMeta):
    """Base class of the leading eigenfunctions of a Laplacian, which `Space._basis` returns.

    The functions are orthogonal, each has a mean square of 1 over the space, and the constant
    comes first. A subclass sets `eigenvalues` and writes `__call__(A)`, which takes points as the
    space's `_points` returns them, and returns an array of shape (n_points, n_functions).

    Attributes
    ----------
    eigenvalues : ndarray of shape (n_functions,)
        The eigenvalue μ of each function, ascending from 0.
    """

    eigenvalues: Array

    @abstractmethod
    def __call__(self, A: Matrix) -> Array: ...


class _Evaluator(Protocol):
    def _evaluate(self, A: Any, data: Any, /) -> Array:
        """Return the eigenfunctions at A. The layout of `data` is a stored format."""


@stored_as("space_functions")
@dataclass(eq=False, repr=False)
class SpaceFunctions(Eigenfunctions):
    """The eigenfunctions of a built-in space, which its `_evaluate` computes from plain `data`."""

    space: _Evaluator
    eigenvalues: Array
    data: object

    def __call__(self, A: Matrix) -> Array:
        return self.space._evaluate(A, self.data)


class Space(Estimator, metaclass=ABCMeta):
    """Base class of the spaces, whose points are the rows of X.

    Notes
    -----
    A subclass stores its parameters unchanged in `__init__`, and writes the hooks below. In them,
    `width` is the number of columns of X, `A` and `B` hold one point per row, and `g` is a
    `Filter`, to be called on an array of eigenvalues. The kernel is k(a, b) = Σ g(μ) v(a) v(b) over
    orthonormal eigenfunctions v, so on a finite space it is the matrix g(L).

    The first five are enough for `DiffusionKernel` and a `Product` under `Heat`, and each later one
    adds a use. Subclass `HomogeneousSpace` if k(a, a) is the same everywhere.

    `_width()`
        Return the number of columns of a point, or None if any number will do.
    `_points(X)`
        Return the rows of X as points, with the same shape, in the form that the other hooks take.
        X is a finite numeric array or CSR matrix of the right width, and must not be written to.
        Raise ValueError for a row that is not in the space.
    `_default_time(width)`
        Return the time that `Heat(t=None)` takes, as a float.
    `_kernel(A, B, g, normalize)`
        Return k(a, b) as a new float64 array of shape (n_A, n_B). If `normalize` is true, divide
        it by √(k(a, a) k(b, b)).
    `_log_diagonal(A, g)`
        Return log k(a, a), with shape (n_A,).
    `_basis(width, n)`
        For `DiffusionFeatures`. Return an `Eigenfunctions` that holds the n functions with the
        smallest eigenvalues, or all of them if there are fewer.
    `_walk(A, t, rng)`
        For `Diffuse`. Return rows of the shape of A: where a diffusion from each point is after
        time t, drawn with the NumPy Generator `rng`.
    `_n_states(width)` and `_states(width)`
        For exact sums in `Diffuse` and, together with `_basis`, for `DiffusionKernel.norm` and a
        `Product` under other filters. Return the number of points of a finite space, and an array
        of all of them in lexicographic order, whose rows are valid both in X and as points.
    `_spectral_bound(width)`
        For `RandomWalk`. Return an upper bound on the eigenvalues.

    A hook can keep a costly result with `self._cached(key, compute)`, which calls `compute()` once
    per string `key`. Clones share the results, setting a parameter discards them, and pickles omit
    them.
    """

    #: The most points at which `DiffusionKernel.norm` accepts a function.
    _max_norm_points: float = MAX_LISTED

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

    def _check(self, X: MatrixLike) -> Matrix:
        """Return the rows of any input as points, refusing rows outside the space."""
        return self._from_rows(check_rows(X))

    def _from_rows(self, X: Matrix) -> Matrix:
        """Return the rows of a finite numeric matrix as points."""
        self._check_width(X.shape[1])
        return self._points(X)

    def _check_all(self, X: Matrix) -> None:
        """Refuse rows outside the space, without holding all of their points at once."""
        for rows in slices(X.shape[0], rows_per_chunk(32 * X.shape[1])):
            self._from_rows(X[rows])

    def _check_width(self, width: int) -> None:
        if self._width() not in (None, width):
            raise ValueError(
                f"Points of this {type(self).__name__} have {self._width()} column(s), but X has "
                f"{width}. Select the space's columns with a ColumnTransformer, or join several "
                "spaces with Product."
            )

    @abstractmethod
    def _width(self) -> int | None: ...

    @abstractmethod
    def _points(self, X: Matrix) -> Matrix: ...

    @abstractmethod
    def _default_time(self, width: int) -> float: ...

    def _default_walk_time(self, width: int) -> float:
        """Return the time of `Diffuse(t=None)`. It is short, so that a view stays near its row."""
        return self._default_time(width) / 10

    def _spectral_bound(self, width: int) -> float:
        return np.inf

    @abstractmethod
    def _kernel(self, A: Matrix, B: Matrix, g: Filter, normalize: bool) -> Array: ...

    @abstractmethod
    def _log_diagonal(self, A: Matrix, g: Filter) -> Array: ...

    def _log_scale(self, A: Matrix, g: Filter) -> float | None:
        """Return a typical log k(a, a) that holds for all rows, if one is at hand."""
        return None

    def _warn_if_unresolved(self, g: Filter) -> None:
        """Warn if the kernel of this filter has finer detail than the space can compute."""

    def _squared_norm(self, states: Array, F: Array, g: Filter) -> Array:
        """Return f' g(L)⁻¹ f for each column f of F, which has a row for each of `_states`."""
        n, width = states.shape
        functions = self._basis(width, n)
        return penalty(functions(states).T @ F / np.sqrt(n), g._log(functions.eigenvalues))

    def _n_connected_components(self) -> int:
        """Return the number of parts of the space between which nothing diffuses."""
        return 1

    def _basis(self, width: int, n: int) -> Eigenfunctions:
        raise ValueError(
            f"{type(self).__name__} has a continuous spectrum, so it has no leading "
            "eigenfunctions. Use Nystroem(DiffusionKernel(space)), or DiffusionMap for a point "
            "cloud."
        )

    def _n_states(self, width: int) -> int | None:
        return None

    def _states(self, width: int) -> Array:
        raise TypeError(f"{type(self).__name__} is infinite, so its points cannot be listed.")

    def _walk(self, A: Matrix, t: float, rng: np.random.Generator) -> Array:
        raise ValueError(
            f"Diffuse cannot sample on {type(self).__name__}. It takes the finite spaces, "
            "Euclidean, and their products."
        )

    def _log_transition(self, A: Matrix, B: Matrix, t: float) -> Array:
        """Return log p(b | a) after time t, with one row per point of A."""
        g = Heat(t)
        # Values are clipped, since rounding error can make a tiny spectral sum negative.
        correlation = np.maximum(self._kernel(A, B, g, True), np.finfo(float).eps)
        log_scale = (self._log_diagonal(A, g)[:, None] + self._log_diagonal(B, g)) / 2
        return np.log(correlation) + log_scale

    def _group_factors(self) -> list[Group]:
        """Return the groups whose direct product this space is."""
        raise ValueError(
            f"{type(self).__name__} is not a finite group. Use Cycle, CompleteGraph, Hamming, "
            "SymmetricGroup, FiniteGroup or a Product of them."
        )

    def _results(self) -> UserDict[str, Any]:
        # `Estimator.__getstate__` iterates over a plain dict, which fails if a thread adds to it.
        return self.__dict__.setdefault("_cache", UserDict())

    def _cached(self, key: str, compute: Callable[[], T]) -> T:
        cache = self._results()
        if key not in cache:
            cache[key] = compute()
        return cache[key]

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and self.__dict__.get(name, self) is not value:
            self.__dict__.pop("_cache", None)
        super().__setattr__(name, value)

    def __sklearn_clone__(self) -> Self:
        twin = copy.copy(self)
        twin.__dict__["_cache"] = self._results()
        return twin

    def __getstate__(self) -> State:
        return {key: value for key, value in super().__getstate__().items() if key != "_cache"}


class HomogeneousSpace(Space):
    """Base class of the spaces that look the same from every point, so k(a, a) is one number.

    Notes
    -----
    A subclass writes the hooks of `Space`, with these two in place of `_kernel` and
    `_log_diagonal`.

    `_correlation(A, B, g)`
        Return k(a, b) / k(a, a) as a new float64 array of shape (n_A, n_B).
    `_log_peak(width, g)`
        Return log k(a, a) as a float.
    """

    @abstractmethod
    def _correlation(self, A: Matrix, B: Matrix, g: Filter) -> Array: ...

    @abstractmethod
    def _log_peak(self, width: int, g: Filter) -> float: ...

    def _kernel(self, A: Matrix, B: Matrix, g: Filter, normalize: bool) -> Array:
        K = self._correlation(A, B, g)
        if not normalize:
            K *= np.exp(self._log_peak(A.shape[1], g))
        return K

    def _log_diagonal(self, A: Matrix, g: Filter) -> Array:
        return np.full(A.shape[0], self._log_peak(A.shape[1], g))

    def _log_scale(self, A: Matrix, g: Filter) -> float | None:
        return self._log_peak(A.shape[1], g)


class ExpandedSpace(Space):
    """A space that computes its kernel as a finite sum over eigenfunctions."""

    @abstractmethod
    def _features(self, A: Matrix, g: Filter) -> Array:
        """Return √g(μ) v(a) for each point a and each v. Their inner products are the kernel."""

    def _kernel(self, A: Matrix, B: Matrix, g: Filter, normalize: bool) -> Array:
        F = self._features(A if A is B else stack([A, B]), g)
        if normalize:
            F /= np.linalg.norm(F, axis=1, keepdims=True)
        return F[: A.shape[0]] @ F[-B.shape[0] :].T

    def _log_diagonal(self, A: Matrix, g: Filter) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(np.square(self._features(A, g)).sum(axis=1))


def check_space(space: object) -> Space:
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
    """Return the t at which the trace Σ exp(−tμ) is 3, or (1 + n_states) / 2 if that is less.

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


def penalty(coefficients: Array, log_g: Array) -> Array:
    """Return Σ c² / g down each column of coefficients in an orthonormal eigenbasis."""
    size = np.abs(coefficients)
    # Coefficients at the level of rounding error count as 0. Divided by a tiny g, they would
    # dominate the sum.
    real = size > 1e-14 * np.sqrt(len(size)) * np.linalg.norm(size, axis=0)
    with np.errstate(over="ignore"):
        terms = np.exp(2 * np.log(np.where(real, size, 1)) - log_g[:, None])
    return np.where(real, terms, 0).sum(axis=0)
