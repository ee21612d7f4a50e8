"""Feature maps of two views of the same items, whose columns stand side by side in one matrix."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from .._storage import stored_as
from .._utils import NUMPY, Array, Backend, DeviceArray, Matrix, to_dense
from ._base import FeatureMap


@stored_as("side")
@dataclass
class Side:
    """Where one view's columns stand in the joined rows, and whether the view was sparse."""

    start: int
    stop: int
    is_sparse: bool

    def __call__(self, joined: Matrix) -> Matrix:
        view = joined[:, self.start : self.stop]
        return view if self.is_sparse else to_dense(view)


@stored_as("both_views")
class BothViews(FeatureMap):
    """(φ(a), ψ(b)) for a row (a, b). Its second moment holds the cross moment of the views."""

    def __init__(self, maps: list[FeatureMap], sides: list[Side]) -> None:
        self.maps, self.sides = maps, sides
        self.n_features = sum(features.n_features for features in maps)
        self.is_thread_safe = all(features.is_thread_safe for features in maps)
        self.allows_float32 = all(features.allows_float32 for features in maps)
        self.resolution = max(features.resolution for features in maps)

    @property
    def blocks(self) -> list[slice]:
        """The features of each view."""
        return [slice(self.maps[0].n_features), slice(self.maps[0].n_features, None)]

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        both = zip(self.maps, self.sides, strict=True)
        return backend.xp.hstack([features(side(X), backend, dtype) for features, side in both])

    def signature(self, coef: Array, origin: Array) -> Array:
        return self.maps[0].signature(coef[self.blocks[0]], origin[self.blocks[0]])

    def overfitting_remedy(self, or_regularize: str) -> str:
        return max(self.maps, key=lambda one: one.n_basis).overfitting_remedy(or_regularize)

    def compact(self) -> None:
        for features in self.maps:
            features.compact()


@stored_as("either_view")
class EitherView(FeatureMap):
    """The features of a row that shows one view, with the other view's at their `mean`.

    A last column holds the number of the view that a joined row shows. So the score and the
    diagnostics can treat two views as rows of one matrix. Plain rows of the first view serve too.
    """

    def __init__(self, both: BothViews, mean: Array) -> None:
        self.both, self.mean, self.n_features = both, mean, both.n_features

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        is_joined = X.shape[1] > self.both.sides[0].stop
        shown = to_dense(X[:, -1:])[:, 0] if is_joined else np.zeros(X.shape[0])
        F = np.tile(self.mean, (X.shape[0], 1))
        for view in np.unique(shown).astype(int):
            rows = np.flatnonzero(shown == view)
            own = self.both.maps[view](self.both.sides[view](X[rows]), NUMPY, dtype)
            F[rows, self.both.blocks[view]] = own
        return backend.asarray(F, dtype)
