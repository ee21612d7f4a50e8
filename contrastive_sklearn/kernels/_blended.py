"""The feature map of a blend: the plain geometry, beside slow functions scaled to length one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg

from .._linalg import unit_rows
from .._storage import stored_as
from .._utils import NUMPY, Array, Backend, DeviceArray, Matrix, float_dtype, tuning
from ._base import FeatureMap


@stored_as("direction")
@dataclass
class Direction:
    """The slow functions φ @ coef − offset, with each row scaled to length one.

    A row's length says mostly how small its cluster is. Its direction says which cluster it is in.
    Without `features`, φ is the blend's own map of the plain geometry.
    """

    coef: Array
    offset: Array
    features: FeatureMap | None = None
    allows_float32: bool = False

    def __call__(self, X: Matrix, plain: Array | None = None, backend: Backend = NUMPY) -> Array:
        """Return the slow functions before they are scaled. `plain` is φ, if that is read."""
        if self.features is None:
            return plain @ self.coef - self.offset
        dtype = float_dtype(X) if self.allows_float32 else np.float64
        return self.features.product(X, self.coef, backend, dtype) - self.offset


@stored_as("blended")
class Blended(FeatureMap):
    """φ(a) = (plain(a), directions of a), whose kernel is a weighted sum over these blocks."""

    block_rows = 512

    def __init__(self, plain: FeatureMap, directions: list[Direction]) -> None:
        self.plain, self.directions = plain, directions
        self.widths = [plain.n_features, *(len(direction.offset) for direction in directions)]
        self.weights = np.ones(len(self.widths))
        self.n_features = sum(self.widths)
        self.shift = np.r_[plain.shift, np.zeros(self.n_features - plain.n_features)]
        maps = [direction.features for direction in directions if direction.features is not None]
        self.is_thread_safe = all(features.is_thread_safe for features in maps)

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        plain = self.plain(X, NUMPY, np.float64)
        blocks = [unit_rows(direction(X, plain, backend)) for direction in self.directions]
        return backend.asarray(np.hstack([plain, *blocks]), dtype)

    def set_shares(self, shares: list[float], variances: Array) -> None:
        """Give each block this share of the kernel's variance, given that of each column."""
        directions = np.split(variances, np.cumsum(self.widths)[:-1])[1:]
        # The plain kernel has a total variance of 1 already.
        self.weights = shares / np.array([1, *(max(block.sum(), 1e-6) for block in directions)])

    def reach(self, X: Matrix) -> float:
        # The linear kernel keeps the columns varied even where the slow functions are flat.
        plain = self.plain(X, NUMPY, np.float64)
        variances = [direction(X, plain, NUMPY).var(axis=0).sum() for direction in self.directions]
        return float(variances[-1]) / tuning.TOTAL_VARIANCE if variances else 1.0

    def metric(self) -> Array:
        blocks = [self.plain.metric(), *map(np.eye, self.widths[1:])]
        return linalg.block_diag(*(G / w for G, w in zip(blocks, self.weights, strict=True)))

    def compact(self) -> None:
        self.plain.compact()
