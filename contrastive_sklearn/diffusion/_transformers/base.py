"""What the transformers of a Laplacian and a filter share."""

from sklearn.base import ClassNamePrefixFeaturesOutMixin

from ..._storage import RowTransformer
from ..._utils import Array, warn
from ...exceptions import DimensionWarning, PairsWarning
from .._filters import Filter, Heat


class FilteredTransformer(ClassNamePrefixFeaturesOutMixin, RowTransformer):
    """A transformer that applies a `filter` to the eigenvalues of a Laplacian."""

    def _default_for(self, name: str) -> Filter | None:
        return Heat() if name == "filter" else None


class OrderedFeatures(FilteredTransformer):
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


def warn_if_disconnected(n_classes: int, eigenvalues: Array, remedy: str) -> None:
    """Warn if the columns do nothing but tell the connected components apart."""
    if n_classes > 1 and not eigenvalues.any():
        warn(
            f"The graph has {n_classes} disconnected classes, so the {len(eigenvalues)} column(s) "
            "only tell classes apart and are constant within each. Ask for more than "
            f"{n_classes} components, or {remedy}.",
            PairsWarning,
        )
