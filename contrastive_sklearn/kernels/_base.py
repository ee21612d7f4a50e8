"""The contract of a feature map."""

from abc import ABCMeta, abstractmethod

import numpy as np
from numpy.typing import DTypeLike

from .._linalg import Moments
from .._utils import Array, Backend, DeviceArray, Matrix, tuning


class FeatureMap(metaclass=ABCMeta):
    """Maps views to `n_features` columns φ. It is complete once built, and never changes.

    The later stages and the diagnostics ask it what they need to know, and never look at its type.
    """

    n_features: int
    #: What was subtracted from the columns, so that their products lose no precision.
    shift: Array | float = 0.0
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
    #: The columns are a posterior p(x|a). Their variances are then the eigenvalues of a chain.
    is_posterior = False
    #: That chain leads from a row through a centre to a row, and does not follow the pairs.
    links_rows_itself = False
    #: The posterior is over training rows, which the augmenter must therefore keep.
    holds_sources = False
    #: X holds ids, whose values mean nothing as numbers.
    takes_ids = False
    #: The kernel comes from a fitted model.
    is_learned = False
    #: The kernel is the inner product of the rows, in their own units.
    is_linear = False

    @abstractmethod
    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        """Return φ(X) − shift, as a new array on the backend."""

    def metric(self) -> Array:
        """Return G, or its diagonal, such that v'Gv is the squared kernel norm of v·φ."""
        return np.ones(self.n_features)

    def signature(self, coef: Array, origin: Array) -> Array:
        """Return numbers, in a set order, that fix the signs of (φ − origin) @ coef."""
        return coef

    @property
    def n_basis(self) -> int:
        """The number of functions offered, counting those dropped as dependent."""
        return self.n_features

    @property
    def fewest_views(self) -> int:
        """The views of each row that an augmenter should draw at least."""
        return 1

    @property
    def gap_power(self) -> float:
        """The power of 1 − λ by which weighting="auto" divides the columns of a posterior."""
        return tuning.EXACT_GAP_POWER

    def product(self, X: Matrix, coef: Array, backend: Backend, dtype: DTypeLike) -> Array:
        """Return (φ(X) − shift) @ coef on the CPU."""
        F = self(X, backend, dtype)
        if self.is_sparse:
            return np.asarray(F @ coef)
        return backend.to_numpy(F @ backend.asarray(coef, dtype))

    def rounding_error(self, moments: Moments, variances: Array) -> Array:
        """Return the error in each of the columns' `variances`, as computed from the moments."""
        resolution = 1e-8 if moments.dtype == "float32" else self.resolution
        summed = np.diag(moments.second) / moments.weight
        return self.n_features * (resolution * summed + 1e-16 * np.abs(variances))

    def count_classes(self, moments: Moments) -> int | None:
        """Return the number of classes that no pair connects, if the moments show it directly."""
        return None

    def fewest_tested_pairs(self, n_columns: int) -> int:
        """Return the number of pairs from which their signal is tested against chance."""
        return tuning.FEWEST_TESTED_PAIRS

    def overfitting_remedy(self, or_regularize: str) -> str:
        """Return what to do about overfitting. `or_regularize` is a clause, which may be empty."""
        return f"Lower n_landmarks (now {self.n_basis:,}){or_regularize}, or use more rows."

    def can_miss(self, n_inputs: int) -> bool:
        """Tell whether rows unlike the first chunk's would silently be described worse."""
        return not self.takes_ids and not (self.is_linear and self.n_features >= n_inputs)

    def reach(self, X: Matrix) -> float:
        """Return the share of variance that a part keeps on these views, if the whole hides it."""
        return 1.0

    def coordinates(self, X: Matrix) -> Matrix:
        """Return new rows in a form in which the distances between them can be measured."""
        return X

    def compact(self) -> None:
        """Drop what only the solve needs. This is done to copies, by `compact`."""
        return None


class Probabilities(FeatureMap):
    """A feature map whose columns are non-negative and sum to one."""

    def rounding_error(self, moments: Moments, variances: Array) -> Array:
        # A sum of non-negative terms is accurate in every entry, so the errors do not add up.
        summed = np.diag(moments.second) / moments.weight
        return summed * (1e-7 if moments.dtype == "float32" else 1e-14)
