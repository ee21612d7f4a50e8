"""Transformers as views: the package's slow functions, and the bases that a user supplies."""

from collections.abc import Mapping
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace

from sklearn.base import BaseEstimator

from .._geometry import ColumnStep, Linear, Transformed, View
from .._input import as_frame
from .._storage import compact_within
from .._typing import Array, Matrix
from .._utils import caught_warnings, fit_clone
from ..decomposition import BLENDED_COLUMNS, PositivePairEigenbasis
from ..exceptions import DimensionWarning
from ..kernels import BLENDED_LANDMARKS


def slow_functions(kernel: str, **params: object) -> PositivePairEigenbasis:
    """Return an eigenbasis of the size that a blend uses, without the blend."""
    n_landmarks = None if kernel == "graph" else BLENDED_LANDMARKS
    basis = PositivePairEigenbasis(BLENDED_COLUMNS, kernel=kernel, n_landmarks=n_landmarks)
    return basis.set_params(blend=0, **params)


@dataclass
class Unfitted:
    """A view whose transformer has yet to be fitted. Slow functions count by their direction."""

    name: str
    view: Transformed
    is_slow: bool = False

    def fit(
        self, Z: Matrix, y: Array | None, metadata: Mapping[str, Array], seed: int
    ) -> BaseEstimator:
        """Return a clone of the transformer, fitted on some values of the view's source."""
        given = as_frame(Z, self.view.names, self.view.library)
        # The user did not choose the number of slow functions.
        with caught_warnings(DimensionWarning) if self.is_slow else nullcontext():
            fitted = fit_clone(self.view.transformer, given, y, metadata, seed)
        if not self.is_slow:
            return fitted
        # A clone shares any frozen space in the user's pairs, and that must stay whole.
        fitted = fitted if fitted.pairs is None else deepcopy(fitted)
        compact_within(fitted)
        return fitted.set_output(transform="default")

    def with_fitted(self, transformer: BaseEstimator) -> View:
        """Return the view of what `fit` returned."""
        view = replace(self.view, transformer=transformer)
        if self.is_slow and transformer.kernel == "graph":
            # A row that is far from the graph has a shorter output, which must stay short.
            return ColumnStep(view, radius=1.0).named(self.name)
        return (Linear(view, is_unit=True) if self.is_slow else view).named(self.name)
