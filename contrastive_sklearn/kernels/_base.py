"""The contract of a feature map."""

from abc import ABCMeta, abstractmethod
from typing import Any

import numpy as np

from .._utils import Array, Backend, Matrix


class FeatureMap(metaclass=ABCMeta):
    """Maps views to `n_features` columns φ. It is complete once built, and never changes."""

    n_features: int
    #: What was subtracted from the columns, so that their products lose no precision.
    shift: Any = 0.0
    #: The columns are a SciPy sparse array, and stay on the CPU.
    is_sparse = False
    #: It runs none of the user's code, and starts no threads of its own.
    is_thread_safe = False
    #: Rows whose columns are best computed at once, if they fit in `working_memory`.
    block_rows = 1024
    #: Float32 products of the columns would resolve most of their spectrum.
    allows_float32 = False
    #: The relative variance under which a direction is rounding error, in float64.
    resolution = 1e-14

    @abstractmethod
    def __call__(self, X: Matrix, backend: Backend, dtype: Any) -> Matrix:
        """Return φ(X) − shift, as a new array on the backend."""

    @abstractmethod
    def metric(self) -> Array:
        """Return G, or its diagonal, such that v'Gv is the squared kernel norm of v·φ."""

    def signature(self, coef: Array, origin: Array) -> Array:
        """Return numbers, in a set order, that fix the signs of (φ − origin) @ coef."""
        return coef

    @property
    def n_basis(self) -> int:
        """The number of functions offered, counting those dropped as dependent."""
        return self.n_features

    def product(self, X: Matrix, coef: Array, backend: Backend, dtype: Any) -> Array:
        """Return (φ(X) − shift) @ coef on the CPU."""
        F = self(X, backend, dtype)
        if self.is_sparse:
            return np.asarray(F @ coef)
        return backend.to_numpy(F @ backend.asarray(coef, dtype))
