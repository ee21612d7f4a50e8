"""The solution of an eigenproblem: ordered functions in the span of a feature map."""

from dataclasses import dataclass, replace
from typing import Self

from .._storage import stored_as
from .._typing import Array
from ..kernels import FeatureMap

_BY_COLUMN = ("coef", "offset", "mean", "eigenvalues", "invariance", "strength")


@stored_as("basis")
@dataclass
class Basis:
    """Functions f = φ @ coef − offset with E f² = 1, best first."""

    coef: Array
    offset: Array
    #: E f.
    mean: Array
    #: What the estimator reports as `eigenvalues_`.
    eigenvalues: Array
    #: λ = E f(a) f(b).
    invariance: Array
    #: The scale of each function under weighting="auto".
    strength: Array
    #: E φ. A blend does not keep it.
    feature_mean: Array
    #: The classes of views that no pair connects, as far as they are known.
    n_classes: int = 1
    #: The map φ of a blend, or of either of two views. None means the fit's own feature map.
    features: FeatureMap | None = None

    def __len__(self) -> int:
        return len(self.eigenvalues)

    def select(self, columns: Array | slice) -> Self:
        """Return a copy of some columns."""
        return replace(
            self, **{name: getattr(self, name)[..., columns].copy() for name in _BY_COLUMN}
        )
