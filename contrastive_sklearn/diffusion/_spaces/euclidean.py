"""Flat space."""

import numpy as np

from ..._compute import to_dense
from ..._geometry import squared_distances
from ..._input import check_integer
from ..._typing import Array, Matrix
from .._filters import Filter, Heat, heat_time
from .base import HomogeneousSpace

_REASON = "its spectrum is continuous, and only the heat kernel has a closed form"


class Euclidean(HomogeneousSpace):
    """Ordinary d-dimensional space, where the heat kernel is (4πt)^(−d/2) exp(−r² / 4t).

    That is the RBF kernel with gamma = 1 / 4t, or the normal density of variance 2t. The default
    time, d / 4, gives scikit-learn's gamma = 1 / d and suits standardised columns.

    Parameters
    ----------
    dim : int, default=None
        The number of columns. None takes it from X.
    """

    def __init__(self, dim: int | None = None) -> None:
        self.dim = dim

    def _width(self) -> int | None:
        return None if self.dim is None else check_integer(self.dim, "dim")

    def _points(self, X: Matrix) -> Matrix:
        return X.astype(np.float64, copy=False)

    def _default_time(self, width: int) -> float:
        return width / 4

    def _default_walk_time(self, width: int) -> float:
        return 0.125

    def _log_peak(self, width: int, g: Filter) -> float:
        return float(-width / 2 * np.log(4 * np.pi * heat_time(g, "Euclidean", _REASON)))

    def _correlation(self, A: Matrix, B: Matrix, g: Filter) -> Array:
        t = heat_time(g, "Euclidean", _REASON)
        K = squared_distances(A, B)
        K /= -4 * t
        return np.exp(K, out=K)

    def _log_transition(self, A: Matrix, B: Matrix, t: float) -> Array:
        return squared_distances(A, B) / (-4 * t) + self._log_peak(A.shape[1], Heat(t))

    def _walk(self, A: Matrix, t: float, rng: np.random.Generator) -> Array:
        return to_dense(A) + np.sqrt(2 * t) * rng.standard_normal(A.shape)
