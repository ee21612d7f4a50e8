"""The infinite regular tree."""

import numpy as np
from scipy import fft, special

from ..._compute import to_dense
from ..._input import check_integer
from ..._typing import Array, Matrix
from .._filters import DEFAULT_STEPS, Filter
from .base import HomogeneousSpace, by_blocks, shares


class RegularTree(HomogeneousSpace):
    """The infinite tree in which every node has the same degree k. Rows are paths from a root.

    Column j of X says which child is taken at depth j: 0 to k − 1 in the first column, 0 to k − 2
    in later ones. A shorter path is padded with −1, so the root is a row of −1.

    With q = k − 1 and z = 2t√q, the heat kernel at distance d is the positive series
    exp(−kt) Σ q^(−m/2) (2(m + 1) / z) I_{m+1}(z) over m = d, d + 2, ..., which keeps its relative
    accuracy at any distance. Other filters are integrated over the spectrum, k ± 2√q.

    Parameters
    ----------
    degree : int
        The number of neighbours k of each node, at least 2.
    """

    def __init__(self, degree: int) -> None:
        self.degree = degree

    def _width(self) -> None:
        check_integer(self.degree, "degree", 2)

    def _points(self, X: Matrix) -> Array:
        X = to_dense(X)
        limit = self.degree - (np.arange(X.shape[1]) > 0)
        wrong = (X < -1) | (limit <= X) | (np.floor(X) != X)
        wrong[:, 1:] |= (X[:, :-1] < 0) & (X[:, 1:] >= 0)
        if wrong.any():
            row = np.argmax(wrong.any(axis=1))
            raise ValueError(
                f"Row {row}, {X[row].tolist()}, is not a path from the root. Give a child from 0 "
                f"to {self.degree - 1}, then children from 0 to {self.degree - 2}, then −1 to the "
                "end of the row."
            )
        return X.astype(np.intp)

    def _default_time(self, width: int) -> float:
        return DEFAULT_STEPS / self.degree

    def _spectral_bound(self, width: int) -> float:
        return float(self.degree + 2 * np.sqrt(self.degree - 1))

    def _profile(self, farthest: int, g: Filter) -> tuple[Array, float]:
        """Return the kernel at each distance up to `farthest`, and the log of a common factor."""
        k, q = self.degree, self.degree - 1.0
        if (t := g._heat_time()) is None:
            return self._integrate(farthest, g)
        z = 2 * t * np.sqrt(q)
        if z > 1e9:
            raise ValueError(f"t={t:g} is beyond the range of the tree's series. Lower it.")
        extra = min(60 + 10 * np.sqrt(z), 100 / np.log(q) if q > 1 else np.inf)
        m = np.arange(2 * int((farthest + extra) // 2 + 2))
        terms = q ** (-m / 2) * 2 * (m + 1) / z * special.ive(m + 1, z)
        return terms.reshape(-1, 2)[::-1].cumsum(axis=0)[::-1].ravel(), z - k * t

    def _integrate(self, farthest: int, g: Filter) -> tuple[Array, float]:
        """Integrate g against the spherical functions by the midpoint rule, as a sine transform."""
        k, q, n = self.degree, self.degree - 1.0, 2**15 + 2 * farthest
        x = (np.arange(n) + 0.5) * np.pi / n
        log_g = g._log((np.sqrt(q) - 1) ** 2 + 4 * np.sqrt(q) * np.sin(x / 2) ** 2)
        density = np.sin(x) / ((k - 2) ** 2 + 4 * q * np.sin(x) ** 2)
        sines = fft.dst(shares(log_g) * density)[: farthest + 2]
        sines = np.r_[-sines[0], 0, sines]  # Frequencies from −1 upwards.
        d = np.arange(farthest + 1)
        values = q ** (1 - d / 2) * (q * sines[d + 2] - sines[d]) / n
        return values, float(special.logsumexp(log_g))

    def _log_peak(self, width: int, g: Filter) -> float:
        values, log_factor = self._profile(0, g)
        return float(np.log(values[0]) + log_factor)

    def _correlation(self, A: Array, B: Array, g: Filter) -> Array:
        values = self._profile(2 * A.shape[1], g)[0]
        values /= values[0]
        depths = (B >= 0).sum(axis=1)

        def block(a: Array) -> Array:
            distance = (a >= 0).sum(axis=1)[:, None] + depths
            together = np.ones(distance.shape, dtype=bool)
            for j in range(a.shape[1]):
                together &= (a[:, [j]] == B[:, j]) & (B[:, j] >= 0)
                distance -= 2 * together
            return values[distance]

        return by_blocks(A, B, block)
