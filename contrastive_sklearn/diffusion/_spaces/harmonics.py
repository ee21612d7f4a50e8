"""Spherical harmonics on the sphere S^n in n + 1 columns: their sums, and the functions."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement, count

import numpy as np
from scipy import fft, special

from ..._compute import slices, to_dense
from ..._typing import Array, Matrix
from .base import BLOCK

#: A series of at most this many terms is cheaper to sum than to interpolate.
_SHORT = 24


def levels(n: int, size: int) -> tuple[Array, Array]:
    """Return the first eigenvalues l(l + n − 1), and the logarithms of their multiplicities."""
    degree = np.arange(size, dtype=float)
    positive = degree[1:]
    # N_l / N_{l−1} is a simple ratio; differences of log-gammas would lose digits at large n.
    ratios = np.log1p((n - 2) / positive[1:])
    log_counts = np.log(2 * positive + n - 1) + np.r_[0, np.cumsum(ratios)]
    return degree * (degree + n - 1), np.r_[0, log_counts]


def sum_series(C: Array, weights: Array, n: int) -> Array:
    """Overwrite cosines c with Σ w_l G_l(c), for Gegenbauer polynomials scaled to G_l(1) = 1."""
    degree = max(len(weights) - 1, 1)
    nodes = np.cos(np.linspace(0, np.pi, degree + 1))
    cosines = fft.dct(_recur(nodes, weights, n), type=1) / degree
    cosines[[0, -1]] /= 2
    if degree <= _SHORT:
        powers = np.polynomial.chebyshev.cheb2poly(cosines)
        if np.abs(powers).sum() < 100:  # Larger coefficients would cancel and lose digits.
            return _overwrite(C, lambda c: _horner(c, reversed(powers)))
    # The sum is a cosine series in the angle, so FFTs give its Taylor terms on a fine grid.
    cells = fft.next_fast_len(max(32 * degree, 1024), real=True)
    step = 1j * np.pi / cells * np.arange(degree + 1)
    size = np.abs(step) / 2
    order = next(p for p in count(1) if np.abs(cosines) @ size**p / special.factorial(p) < 1e-15)
    taylor = [
        fft.ifft(cosines * step**p / special.factorial(p), 2 * cells, norm="forward")[: cells + 1]
        for p in reversed(range(order))
    ]
    tables = [np.ascontiguousarray(table.real) for table in taylor]

    def interpolate(c: Array) -> Array:
        position = np.arccos(c, out=c)
        position *= cells / np.pi
        nearest = np.rint(position)
        position -= nearest
        cell = nearest.astype(np.intp)
        return _horner(position, (table.take(cell, mode="clip") for table in tables))

    return _overwrite(C, interpolate)


def _overwrite(C: Array, function: Callable[[Array], Array]) -> Array:
    """Replace cosines by a function of them, in blocks that stay in the processor's cache."""
    flat = C.reshape(-1)
    for span in slices(flat.size, BLOCK):
        flat[span] = function(flat[span].clip(-1, 1))
    return flat.reshape(C.shape)


def _horner(x: Array, coefficients: Iterator[Array]) -> Array:
    total = np.full_like(x, next(coefficients))
    for coefficient in coefficients:
        total *= x
        total += coefficient
    return total


def _recur(c: Array, weights: Array, n: int) -> Array:
    """Return Σ w_l G_l(c) by the three-term recurrence."""
    previous, current, total = np.ones_like(c), c, np.full_like(c, weights[0])
    for k, weight in enumerate(weights[1:], start=1):
        total += weight * current
        if k % 64 == 0:
            small = np.abs(current) + np.abs(previous) < 1e-100  # Set to 0, as denormals are slow.
            previous, current = np.where(small, 0, previous), np.where(small, 0, current)
        following = ((2 * k + n - 1) * c * current - k * previous) / (k + n - 1)
        previous, current = current, following
    return total


def short_time_correlation(C: Array, t: float, n: int) -> Array:
    """Overwrite cosines with the heat kernel over its diagonal, to third order in nt.

    With α = (n − 1)/2, the kernel at the angle θ is (θ / sin θ)^α exp(α²t) times that of flat space
    under the potential α(α − 1)(1/sin²θ − 1/θ²) = α(α − 1)(1/3 + θ²/15 + 2θ⁴/189 + ...), which is
    averaged here over a Brownian bridge.
    """
    alpha = (n - 1) / 2
    strength = alpha * (alpha - 1) * t
    exponent = [
        alpha / 2835,
        alpha / 180 - 2 * strength / 945,
        alpha / 6 - 1 / (4 * t) - strength * (1 / 45 + 2 * (n + 2) * t / 945),
        0.0,
    ]
    return _overwrite(C, lambda c: np.exp(np.polyval(exponent, np.arccos(c) ** 2)))


def short_time_log_peak(t: float, n: int) -> float:
    """Return the logarithm of the diagonal that `short_time_correlation` divides by."""
    alpha = (n - 1) / 2
    potential = alpha * (alpha - 1) * (1 / 3 + n * t / 45 + 4 * n * (n + 2) * t**2 / 2835)
    return float(t * (alpha**2 - potential) - n / 2 * np.log(4 * np.pi * t))


def evaluate(A: Matrix, labels: list[tuple[int, ...]]) -> Array:
    """Return real spherical harmonics at unit vectors, with one column for each label.

    A harmonic is Re or Im (x_0 + i x_1)^m, times a Gegenbauer polynomial in x_j / r_j for each
    later column j, where r_j is the length of (x_0, ..., x_j). Its label is a tuple of columns,
    each repeated as often as the degree of its factor.
    """
    # The first harmonics read only the first columns, so wide sparse rows stay sparse.
    last = max(max(label, default=0) for label in labels)
    X = np.asfortranarray(to_dense(A[:, : max(last + 1, 2)]))
    squares = np.cumsum(X * X, axis=1)
    return np.column_stack([_harmonic(label, X, squares, A.shape[1]) for label in labels])


def _harmonic(label: tuple[int, ...], X: Array, squares: Array, width: int) -> Array:
    degrees = Counter(label)
    m = degrees[0] + degrees[1]
    values = np.ones(len(X))
    if m:
        wave = np.sqrt(2) * (X[:, 0] + 1j * X[:, 1]) ** m
        values = wave.imag if degrees[0] else wave.real
    used = 2
    for j in sorted(degrees.keys() - {0, 1}):
        values = values * _rescaling(m, used, j + 1)
        values *= _orthonormal(degrees[j], m + (j - 1) / 2, X[:, j], squares[:, j])
        m, used = m + degrees[j], j + 1
    return values * _rescaling(m, used, width)


def _rescaling(m: int, used: int, width: int) -> float:
    """Return the factor that keeps a mean square of 1 when the sphere grows to `width` columns.

    The function has degree m in the first `used` columns, so its mean square shrinks by the mean of
    r^2m, where r is the length of those columns.
    """
    i = 2 * np.arange(m)
    return float(np.exp(np.log((width + i) / (used + i)).sum() / 2))


def all_labels(n: int) -> Iterator[tuple[int, ...]]:
    """Yield the labels by degree. Column 0 appears at most once, and marks the imaginary part."""
    yield ()
    for degree in count(1):
        for rest in combinations_with_replacement(range(1, n + 1), degree - 1):
            yield (0, *rest)
        yield from combinations_with_replacement(range(1, n + 1), degree)


def _orthonormal(degree: int, index: float, x: Array, squared_radius: Array) -> Array:
    """Return r^k p_k(x / r), for p_k orthonormal under the density ∝ (1 − c²)^(index − 1/2)."""
    previous, current, b = np.zeros_like(x), np.ones_like(x), 0.0
    for k in range(1, degree + 1):
        following = x * current - b * squared_radius * previous
        b = np.sqrt(k * (k + 2 * index - 1) / (4 * (k + index) * (k + index - 1)))
        previous, current = current, following / b
    return current
