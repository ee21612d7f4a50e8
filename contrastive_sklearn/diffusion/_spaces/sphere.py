"""Directions on a sphere, and frequencies, whose square roots are directions."""

from itertools import islice

import numpy as np
from scipy import sparse, special
from sklearn.utils.extmath import safe_sparse_dot

from ..._compute import to_dense
from ..._input import check_choice, check_integer
from ..._linalg import unit_rows
from ..._typing import Array, Matrix, issparse
from .._filters import Filter, heat_time
from . import harmonics
from .base import HomogeneousSpace, SpaceFunctions, shares, time_for_trace

_MAX_TERMS = 2**16


class _Spherical(HomogeneousSpace):
    """A space of unit vectors, whose Laplacian is `_scale` times that of the unit sphere."""

    _scale = 1.0

    def _check_width(self, width: int) -> None:
        super()._check_width(width)
        if width < 2:
            raise ValueError(
                f"{type(self).__name__} needs at least 2 columns, but X has {width} feature(s). "
                "Give an angle as its cosine and sine, and a proportion as p and 1 − p."
            )

    def _default_time(self, width: int) -> float:
        mu, log_counts = harmonics.levels(width - 1, 64)
        guess = np.log(width) / (width - 1)
        t = time_for_trace(lambda t: special.logsumexp(log_counts - t * mu), np.inf, guess)
        return t / self._scale

    def _short_time(self, width: int, g: Filter) -> float | None:
        """Return the time on the unit sphere, if it is too short for the series of a heat filter.

        Such times cannot be refused, since a Gaussian process tries the lower end of `t_bounds`.
        """
        t = g._heat_time()
        if t is None or self._scale * t * width > 0.5:
            return None
        t = self._scale * t
        if t * _MAX_TERMS**2 > 200 * width:  # The weights peak below degree √(width / 2t).
            return None
        mu, log_counts = harmonics.levels(width - 1, _MAX_TERMS)
        return t if shares(log_counts - t * mu)[_MAX_TERMS // 2 :].sum() > 1e-16 else None

    def _log_weights(self, width: int, g: Filter) -> Array:
        """Return log(N_l g(μ_l)) for the degrees l up to where the remaining sum is negligible."""
        if g._resolvent_weight() is not None:
            raise g._refusal(
                type(self).__name__, "its series diverges, or on a circle barely converges"
            )
        size, limit = 64, _MAX_TERMS // 4 if g._heat_time() is None else _MAX_TERMS
        while True:
            mu, log_counts = harmonics.levels(width - 1, size)
            log_weights = log_counts + g._log(self._scale * mu)
            tail = np.cumsum(shares(log_weights)[::-1])[::-1]
            # A filter that decays like a power cannot reach 1e-16, so the last size accepts 1e-7.
            tol = 1e-16 if size < limit else 1e-7
            if tail[size // 2] <= tol:
                return log_weights[: np.argmax(tail <= tol)]
            if size >= limit:
                raise ValueError(
                    f"The series of this filter on a {type(self).__name__} of {width} columns has "
                    f"not converged after {size:,} terms. Use a longer time, or a filter that "
                    "falls faster."
                )
            size *= 2

    def _correlation(self, A: Matrix, B: Matrix, g: Filter) -> Array:
        width = A.shape[1]
        if (t := self._short_time(width, g)) is not None:
            return harmonics.short_time_correlation(_cosines(A, B), t, width - 1)
        return harmonics.sum_series(_cosines(A, B), shares(self._log_weights(width, g)), width - 1)

    def _basis(self, width: int, n: int) -> SpaceFunctions:
        labels = list(islice(harmonics.all_labels(width - 1), n))
        degree = np.array([len(label) for label in labels], dtype=float)
        return SpaceFunctions(self, self._scale * degree * (degree + width - 2), labels)

    def _evaluate(self, A: Matrix, labels: list[tuple[int, ...]]) -> Array:
        return harmonics.evaluate(A, labels)


class Sphere(_Spherical):
    """The unit sphere S^n. Each row of n + 1 columns is a direction, whatever its length.

    The kernel is Σ N_l g(l(l + n − 1)) G_l(x·y) / volume, where N_l counts the harmonics of degree
    l and G_l is the Gegenbauer polynomial scaled to G_l(1) = 1. The series is summed until the rest
    is under 1e-16 of the diagonal, or 1e-7 for a callable that falls slowly.

    Parameters
    ----------
    dim : int, default=None
        The dimension n: 1 for a circle, 2 for a globe. None takes it from X.
    """

    def __init__(self, dim: int | None = None) -> None:
        self.dim = dim

    def _width(self) -> int | None:
        return None if self.dim is None else check_integer(self.dim, "dim") + 1

    def _points(self, X: Matrix) -> Matrix:
        X = X.astype(np.float64, copy=False)
        # Dividing by the largest entry first keeps the squares from overflowing or underflowing.
        return unit_rows(_divide_rows(X, abs(X).max(axis=1), "has no direction"))

    def _log_peak(self, width: int, g: Filter) -> float:
        if (t := self._short_time(width, g)) is not None:
            return harmonics.short_time_log_peak(t, width - 1)
        log_volume = np.log(2) + width / 2 * np.log(np.pi) - special.gammaln(width / 2)
        return float(special.logsumexp(self._log_weights(width, g)) - log_volume)


class Simplex(_Spherical):
    """Frequencies under the Fisher metric. Rows are counts or proportions, dense or sparse.

    A row is divided by its sum to give θ, and c = Σ √(θθ') is the cosine between two rows. The
    kernel is 1 on the diagonal in both forms.

    Parameters
    ----------
    n_categories : int, default=None
        The number of columns. None takes it from X.
    form : {"series", "lafferty-lebanon"}, default="series"
        "series" is the positive semidefinite kernel of the sphere of radius 2, which holds 2√θ;
        it ignores the simplex's boundary. With n + 1 columns its useful times lie near
        (4/n) log n. "lafferty-lebanon" is exp(−arccos(c)² / t), which can be indefinite, takes
        only `Heat`, and has a default time of 1.
    """

    _scale = 0.25

    def __init__(self, n_categories: int | None = None, *, form: str = "series") -> None:
        self.n_categories = n_categories
        self.form = form

    def _width(self) -> int | None:
        check_choice(self.form, "form", ("series", "lafferty-lebanon"))
        if self.n_categories is None:
            return None
        return check_integer(self.n_categories, "n_categories", 2)

    def _points(self, X: Matrix) -> Matrix:
        X = X.astype(np.float64, copy=False)
        if X.min() < 0:
            raise ValueError(
                f"Negative values in data (down to {X.min():g}): Simplex takes counts or "
                "frequencies. Do not centre them; for signed directions use Sphere."
            )
        return _divide_rows(X, X.sum(axis=1), "has no frequencies") ** 0.5

    def _default_time(self, width: int) -> float:
        return super()._default_time(width) if self.form == "series" else 1.0

    def _log_peak(self, width: int, g: Filter) -> float:
        return 0.0

    def _correlation(self, A: Matrix, B: Matrix, g: Filter) -> Array:
        if self.form == "series":
            return super()._correlation(A, B, g)
        t = heat_time(g, "The Lafferty–Lebanon form", "it is a formula with no spectrum")
        K = _cosines(A, B)
        np.square(np.arccos(K.clip(0, 1, out=K), out=K), out=K)
        K /= -t
        return np.exp(K, out=K)

    def _basis(self, width: int, n: int) -> SpaceFunctions:
        if self.form != "series":
            raise ValueError("The Lafferty–Lebanon form has no eigenfunctions. Use form='series'.")
        return super()._basis(width, n)


def _divide_rows(X: Matrix, sizes: Matrix, fault: str) -> Matrix:
    sizes = np.ravel(to_dense(sizes))
    if not sizes.all():
        raise ValueError(
            f"Row {np.argmin(sizes != 0)} of X is all zero, so it {fault}. Drop such rows, or add "
            "a small constant column."
        )
    if not issparse(X):
        return X / sizes[:, None]
    values = X.data / np.repeat(sizes, np.diff(X.indptr))
    return sparse.csr_array((values, X.indices, X.indptr), X.shape)


def _cosines(A: Matrix, B: Matrix) -> Array:
    # The copy keeps NumPy from using its routine for A @ A.T, which is slower with few columns.
    return safe_sparse_dot(A, B.T.copy() if A.shape[1] < 64 else B.T, dense_output=True)
