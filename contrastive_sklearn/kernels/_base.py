"""The contract of a feature map."""

from typing import Literal

import numpy as np
from scipy import linalg

from .._geometry import Linear, View
from .._linalg import Moments
from .._typing import Array


class FeatureMap(View):
    """A view of `n_features` columns φ − shift. It is complete once built, and never changes."""

    n_features: int
    #: What was subtracted from the columns, so that their products lose no precision.
    shift: Array | float = 0.0
    #: What the columns are: values of a "kernel", of the "linear" one or of a "learned" one, marks
    #: of "states", a posterior over an augmenter's "sources" or over the "centres" of an older
    #: format, or the constant and the slow functions of a "graph".
    family: Literal["kernel", "linear", "learned", "states", "sources", "centres", "graph"]
    family = "kernel"
    #: Whether float32 products of the columns would resolve most of their spectrum.
    allows_float32 = False
    #: The relative variance under which a direction is rounding error, in float64.
    resolution = 1e-14
    #: The rows whose columns are best computed at once, if they fit in `working_memory`.
    block_rows = 1024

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

    def whitened(self) -> Linear:
        """Return R⁻¹φ, where RR' is the metric. Its inner products are the map's kernel."""
        metric, shift = self.metric(), -np.asarray(self.shift) if np.any(self.shift) else None
        if metric.ndim == 1:
            return Linear(self, metric**-0.5, shift)
        root = linalg.cholesky(metric, lower=True, check_finite=False)
        return Linear(self, linalg.lapack.dtrtri(root, lower=True)[0].T, shift)

    def rounding_error(self, moments: Moments, variances: Array) -> Array:
        """Return the error in each of the columns' `variances`, as computed from the moments."""
        summed, is_single = np.diag(moments.second) / moments.weight, moments.dtype == "float32"
        if self.family in ("states", "sources", "centres"):
            # A sum of probabilities is accurate in every entry, so the errors do not add up.
            return summed * (1e-7 if is_single else 1e-14)
        resolution = 1e-8 if is_single else self.resolution
        return self.n_features * (resolution * summed + 1e-16 * np.abs(variances))
