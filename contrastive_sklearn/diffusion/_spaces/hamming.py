"""Strings of letters, and the complete graph, which is the case of one letter per string."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from math import prod

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from ..._compute import check_fits_in_memory, rows_per_chunk, slices, to_dense
from ..._input import check_ids, check_integer
from ..._linalg import contrasts
from ..._typing import Array, Matrix
from .._filters import Filter, Heat
from .._groups.base import Cyclic, Group
from .base import HomogeneousSpace, SpaceFunctions, shares, time_for_trace
from .product import Terms, cartesian, lowest_terms, multiply


class Hamming(HomogeneousSpace):
    """Strings of letters, joined when they differ in one place. X holds integer codes from 0.

    With q letters, n columns and e = exp(−qt), the heat kernel at Hamming distance d is
    ((1 + (q − 1)e) / q)^n ρ^d, where ρ = (1 − e) / (1 + (q − 1)e). Other filters are sums of
    Krawtchouk polynomials. The prefactor is tiny on long strings, so use `normalize=True` there.

    Parameters
    ----------
    n_categories : int or list of int, default=2
        The number of letters, or one such number per column. Two gives the hypercube.
    """

    def __init__(self, n_categories: int | Sequence[int] | Array = 2) -> None:
        self.n_categories = n_categories

    def _width(self) -> int | None:
        return np.shape(self.n_categories)[0] if np.ndim(self.n_categories) else None

    def _counts(self, width: int) -> Array:
        """Return the number of letters of each column."""
        if isinstance(self.n_categories, Iterable) and np.ndim(self.n_categories):
            return np.array([check_integer(q, "Each of n_categories") for q in self.n_categories])
        return np.full(width, check_integer(self.n_categories, "n_categories", 2))

    def _alphabets(self, width: int) -> list[tuple[int, Array]]:
        """Return each distinct number of letters, with the columns that have it."""
        counts = self._counts(width)
        return [(int(q), np.flatnonzero(counts == q)) for q in np.unique(counts)]

    def _points(self, X: Matrix) -> Array:
        X, counts = to_dense(X), self._counts(X.shape[1])
        wrong = ((X < 0) | (counts <= X) | (np.floor(X) != X)).any(axis=0)
        for column in np.flatnonzero(wrong):
            check_ids(X[:, column], counts[column], f"The codes in column {column}")
        return X.astype(np.intp)

    def _default_time(self, width: int) -> float:
        q = self._counts(width)
        if q.max() == 1:
            return 1.0
        return time_for_trace(
            lambda t: np.log1p((q - 1) * np.exp(-q * t)).sum(), self._n_states(width), 1 / q.max()
        )

    def _spectral_bound(self, width: int) -> float:
        return float(self._counts(width).sum())

    def _levels(self, width: int, g: Filter) -> Array:
        """Return log(g(μ) × multiplicity / number of states), with one axis per alphabet."""
        alphabets = [(q, len(columns)) for q, columns in self._alphabets(width) if q > 1]
        check_fits_in_memory(
            64 * prod(n + 1 for _, n in alphabets),
            f"The spectrum of {len(alphabets)} different alphabets",
            "Use Heat, which factorises over the columns.",
        )
        mu = log_shares = np.zeros(())
        for q, n in alphabets:
            j = np.arange(n + 1)
            log_binomial = -np.log(n + 1) - special.betaln(n - j + 1, j + 1)
            mu = np.add.outer(mu, q * j)
            log_shares = np.add.outer(log_shares, log_binomial + j * np.log(q - 1) - n * np.log(q))
        return log_shares + g._log(mu.ravel()).reshape(mu.shape)

    def _log_peak(self, width: int, g: Filter) -> float:
        if (t := g._heat_time()) is None:
            return float(special.logsumexp(self._levels(width, g)))
        q = self._counts(width)
        return float((np.log1p((q - 1) * np.exp(-q * t)) - np.log(q)).sum())

    def _correlation(self, A: Array, B: Array, g: Filter) -> Array:
        alphabets = [(q, columns) for q, columns in self._alphabets(A.shape[1]) if q > 1]
        K, t = np.ones((len(A), len(B))), g._heat_time()
        if t is None:
            table = shares(self._levels(A.shape[1], g))
            for q, columns in alphabets:
                table = np.tensordot(table, _krawtchouk(len(columns), q), axes=(0, 0))
        for rows in slices(len(A), rows_per_chunk(16 * len(B) * (len(alphabets) + 1), 1024)):
            distances = [_distances(A[rows, c], B[:, c], q) for q, c in alphabets]
            if t is None:
                K[rows] = table[tuple(distances)]
                continue
            for (q, columns), d in zip(alphabets, distances, strict=True):
                K[rows] *= (_ratio(q, t) ** np.arange(len(columns) + 1)).take(d)
        return K

    def _log_transition(self, A: Array, B: Array, t: float) -> Array:
        width = A.shape[1]
        terms = (
            np.log(_ratio(q, t)) * _distances(A[:, columns], B[:, columns], q)
            for q, columns in self._alphabets(width)
        )
        return reduce(np.add, terms) + self._log_peak(width, Heat(t))

    def _basis(self, width: int, n: int) -> SpaceFunctions:
        spectra = [np.r_[0.0, np.full(min(q, n) - 1, q)] for q in self._counts(width)]
        return SpaceFunctions(self, *lowest_terms(spectra, n))

    def _evaluate(self, A: Array, terms: Terms) -> Array:
        counts = self._counts(A.shape[1])

        def letter_contrasts(j: int) -> Array:
            # No term uses more than k functions of a column, so the later letters form one class.
            q, k = counts[j], min(counts[j], len(terms))
            return contrasts(A[:, j], np.r_[np.ones(k - 1), q - k + 1] / q, k)

        return multiply(terms, len(A), letter_contrasts)

    def _n_states(self, width: int) -> int:
        return prod(self._counts(width).tolist())

    def _states(self, width: int) -> Array:
        return cartesian([np.arange(q)[:, None] for q in self._counts(width)])

    def _walk(self, A: Array, t: float, rng: np.random.Generator) -> Array:
        q = self._counts(A.shape[1])
        return np.where(rng.random(A.shape) < np.exp(-q * t), A, rng.integers(q, size=A.shape))

    def _group_factors(self) -> list[Group]:
        width = self._width()
        if width is None:
            raise ValueError(
                "As a group, Hamming needs its length. Give one count per column, as in "
                "Hamming([2] * 8)."
            )
        return [Cyclic(q) for q in self._counts(width).tolist()]


class CompleteGraph(Hamming):
    """A graph with every two nodes joined. X is one column of node ids, counted from 0.

    With e = exp(−nt), the heat kernel is (1 + (n − 1)e) / n on the diagonal and (1 − e) / n off it.

    Parameters
    ----------
    n : int
        The number of nodes.
    """

    def __init__(self, n: int) -> None:
        self.n = n

    def _width(self) -> int:
        return 1

    def _counts(self, width: int) -> Array:
        return np.array([check_integer(self.n, "n", 2)])


def _ratio(q: int, t: float) -> float:
    """Return ρ, the heat kernel between two different letters over that of one with itself."""
    return float(-np.expm1(-q * t) / (1 + (q - 1) * np.exp(-q * t)))


def _distances(A: Array, B: Array, q: int) -> Array:
    """Return the number of columns in which each row of A differs from each row of B."""
    n = A.shape[1]
    if n == 1:
        return (A != B.T).astype(np.intp)
    if q > 32:
        return np.rint(n * cdist(A, B, "hamming")).astype(np.intp)
    # One-hot products count matches exactly in float32, at the speed of BLAS.
    letters = np.eye(q, dtype=np.float32)
    matches = np.zeros((len(A), len(B)), dtype=np.float32)
    for span in slices(n, rows_per_chunk(4 * q * (len(A) + len(B)), 1024 // q)):
        left, right = (letters[X[:, span]].reshape(len(X), -1) for X in (A, B))
        matches += left @ right.T
    return np.subtract(n, matches, out=matches).astype(np.intp)


@lru_cache(maxsize=8)
def _krawtchouk(n: int, q: int) -> Array:
    """Return K_j(d) / K_j(0) at [j, d]. The recurrence is unstable, so it runs in integers."""
    check_fits_in_memory(
        8 * (n + 1) ** 2, f"The Krawtchouk polynomials of {n:,} columns", "Use Heat."
    )
    d = np.arange(n + 1).astype(object)
    table, previous, current = np.ones((n + 1, n + 1)), 0 * d, 0 * d + 1
    for j in range(n):
        step = ((q - 1) * (n - j) + j - q * d) * current - (q - 1) * (n - j + 1) * previous
        previous, current = current, step // (j + 1)
        table[j + 1] = current / current[0]
    return table
