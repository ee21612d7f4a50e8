"""What `DiffusionFeatures` and `DiffusionMap` share."""

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from ..._storage import Estimator
from ..._utils import Array, warn
from ...exceptions import DimensionWarning
from .._filters import Filter, Heat


class OrderedFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A transformer whose columns are eigenfunctions, ordered by eigenvalue and filtered."""

    n_components: int

    def _record(self, eigenvalues: Array, owner: str) -> None:
        """Store one eigenvalue per column, and warn if there are fewer than were asked for."""
        self.eigenvalues_ = eigenvalues
        self.n_components_ = self._n_features_out = len(eigenvalues)
        if self.n_components_ < self.n_components:
            warn(
                f"n_components={self.n_components} was asked for, but {owner} has only "
                f"{self.n_components_}. All of them are returned.",
                DimensionWarning,
            )

    def _default_for(self, name: str) -> Filter | None:
        return Heat() if name == "filter" else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
