"""A ring of nodes."""

import numpy as np
from scipy import fft, special

from ..._compute import check_fits_in_memory, to_dense
from ..._input import check_ids, check_integer
from ..._typing import Array, Matrix
from .._filters import Filter
from .._groups.base import Cyclic, Group
from .base import HomogeneousSpace, SpaceFunctions, by_blocks, shares, time_for_trace


class Cycle(HomogeneousSpace):
    """A ring of n nodes, such as hours or weekdays. X is one column of ids from 0 to n − 1.

    The kernel is (1/n) Σ g(μ_v) cos(2πv(i − j) / n) over v from 0 to n − 1, with
    μ_v = 2 − 2 cos(2πv / n). As a group, the ring is the integers modulo n.

    Parameters
    ----------
    n : int
        The number of nodes, at least 3. For two, use `CompleteGraph(2)`.
    """

    def __init__(self, n: int) -> None:
        self.n = n

    def _width(self) -> int:
        check_integer(self.n, "n", 3)
        return 1

    def _points(self, X: Matrix) -> Array:
        return check_ids(to_dense(X), self.n, "Node ids")

    def _eigenvalues(self) -> Array:
        check_fits_in_memory(
            64 * self.n,
            f"The spectrum of a cycle of {self.n:,} nodes",
            "Use Sphere(1), the circle.",
        )
        return _eigenvalue(np.arange(self.n), self.n)

    def _default_time(self, width: int) -> float:
        # Frequencies above 64 add nothing to the trace at the times that are tried.
        mu = self._basis(width, 129).eigenvalues
        return time_for_trace(lambda t: special.logsumexp(-t * mu), self.n, 1 / mu[1])

    def _spectral_bound(self, width: int) -> float:
        return 4.0

    def _log_peak(self, width: int, g: Filter) -> float:
        return float(special.logsumexp(g._log(self._eigenvalues())) - np.log(self.n))

    def _correlation(self, A: Array, B: Array, g: Filter) -> Array:
        f = fft.fft(shares(g._log(self._eigenvalues()))).real
        return by_blocks(A, B, lambda a: f[np.abs(a - B.T)])

    def _basis(self, width: int, n: int) -> SpaceFunctions:
        count = min(n, self.n)
        return SpaceFunctions(self, _eigenvalue((np.arange(count) + 1) // 2, self.n), count)

    def _evaluate(self, A: Array, count: int) -> Array:
        """Return the constant, then a cosine and a sine at each frequency."""
        j = np.arange(count)
        frequency = (j + 1) // 2
        angle = 2 * np.pi / self.n * (A * frequency % self.n)
        unpaired = 2 * frequency % self.n == 0
        waves = np.where(unpaired | (j % 2 == 1), np.cos(angle), np.sin(angle))
        return waves * np.where(unpaired, 1, np.sqrt(2))

    def _n_states(self, width: int) -> int:
        return self.n

    def _states(self, width: int) -> Array:
        return np.arange(self.n)[:, None]

    def _walk(self, A: Array, t: float, rng: np.random.Generator) -> Array:
        t = min(t, 2.0 * self.n**2)  # The walk is uniform to double precision by then.
        return (A + rng.poisson(t, A.shape) - rng.poisson(t, A.shape)) % self.n

    def _group_factors(self) -> list[Group]:
        return [Cyclic(check_integer(self.n, "n", 3))]


def _eigenvalue(frequency: Array, n: int) -> Array:
    """Return 2 − 2 cos(2πv / n), in a form that stays accurate near zero."""
    return 4 * np.sin(np.pi / n * np.minimum(frequency, n - frequency)) ** 2
