"""What the transformers of a Laplacian and a filter share."""

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from ..._storage import RowTransformer
from ..._typing import Array
from ..._utils import warn
from ...exceptions import DimensionWarning, PairsWarning
from .._filters import Filter, FilterLike, Heat, Spectrum, as_filter


class FilteredTransformer(ClassNamePrefixFeaturesOutMixin, RowTransformer):
    """A transformer that applies a `filter` to the eigenvalues of a Laplacian."""

    def _default_for(self, name: str) -> Filter | None:
        return Heat() if name == "filter" else None


class OrderedFeatures(FilteredTransformer):
    """A transformer whose columns are eigenfunctions, ordered by eigenvalue and filtered."""

    n_components: int
    filter: FilterLike | str

    def _record(self, eigenvalues: Array, owner: str, n_classes: int, remedy: str) -> None:
        """Store the eigenvalues. Warn if they are too few, or if all belong to class indicators."""
        self.eigenvalues_ = eigenvalues
        self.n_components_ = self._n_features_out = len(eigenvalues)
        if self.n_components_ < self.n_components:
            warn(
                f"n_components={self.n_components} was asked for, but {owner} has only "
                f"{self.n_components_}. All of them are returned.",
                DimensionWarning,
            )
        if n_classes > 1 and not eigenvalues.any():
            warn(
                f"The graph has {n_classes} disconnected classes, so the {len(eigenvalues)} "
                "column(s) only tell classes apart and are constant within each. Ask for more than "
                f"{n_classes} components, or {remedy}.",
                PairsWarning,
            )

    def _column_scales(self, space: Spectrum, width: int) -> Array:
        """Return √g(μ) for each column."""
        if isinstance(self.filter, str) and self.filter == "unit":
            return np.ones(self.n_components_)
        return np.exp(as_filter(self.filter)._on(space, width)._log(self.eigenvalues_) / 2)
