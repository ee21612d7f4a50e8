"""Kernel values against landmarks, as features."""

import numpy as np
from numpy.typing import DTypeLike

from .._linalg import independent_landmarks
from .._storage import stored_as
from .._utils import Array, Backend, DeviceArray, Matrix
from ._base import FeatureMap
from ._functions import KernelFunction

#: Float32 resolves the landmarks if the median pivot of their Gram matrix is above this.
FLOAT32_PIVOT = 2e-2


@stored_as("nystrom")
class Nystrom(FeatureMap):
    """φ(a) = k(a, landmarks), for as many of the landmarks as are linearly independent.

    The usual factor k(S, S)^(-1/2) is left to the eigenproblem, as its metric, so it is applied
    to the moments once rather than to every row.
    """

    def __init__(self, kernel: KernelFunction) -> None:
        gram = kernel.gram()
        kept, pivots = independent_landmarks(gram)
        kernel.keep(kept)
        self.kernel = kernel
        self.n_features = len(kept)
        self.is_thread_safe = kernel.is_thread_safe
        self.shift = gram[:, kept].mean(axis=0, dtype=np.float64)
        self.allows_float32 = bool(np.median(pivots) > FLOAT32_PIVOT and len(kept) > len(gram) / 2)
        if gram.dtype == np.float32:
            self.resolution = 1e-12
        self._at_landmarks = gram[:, kept]
        self._kept = kept

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        K = self.kernel(X, backend, dtype)
        K -= backend.asarray(self.shift, dtype)
        return K

    def metric(self) -> Array:
        is_compact = not self._at_landmarks.size
        gram = self.kernel.gram() if is_compact else self._at_landmarks[self._kept]
        return gram.astype(np.float64, copy=False)

    def signature(self, coef: Array, origin: Array) -> Array:
        values = self._at_landmarks - self.shift - origin
        if self.allows_float32:
            return values.astype(np.float32) @ coef.astype(np.float32)
        return values @ coef

    @property
    def n_basis(self) -> int:
        return len(self._at_landmarks)

    def coordinates(self, X: Matrix) -> Matrix:
        return self.kernel.coordinates(X)

    def compact(self) -> None:
        self._at_landmarks = np.empty((self.n_basis, 0))
        self.kernel.compact()
