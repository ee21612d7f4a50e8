"""The one interface through which diagnostics and plots read a fitted transformer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._input import Rows, check_rows
from .._typing import Array, Matrix, MatrixLike
from ..kernels import Joined, Posterior
from ..pairs import Pairing
from ._base import StagedTransformer
from ._blend import slow_variance
from ._fit import Fit
from ._projection import Projection


class Inspection:
    """A fitted transformer as it was when this was made. Nothing here changes it.

    `basis` holds the components, which a network has even if it outputs its embedding. The
    `rows` of two views hold both, and the projections take those as well as rows of the first view.
    """

    def __init__(self, transformer: StagedTransformer[Fit]) -> None:
        self._transformer, self._fit = transformer, transformer._held_out_model()
        self.name = type(transformer).__name__
        self.pairing, self.features = self._fit.pairing, self._fit.features
        self.basis, self.solver = self._fit.basis, self._fit.solver
        self.chunk_rows = self._fit.chunk_rows
        self.has_two_views = transformer.__sklearn_tags__().target_tags.required
        self.n_inputs: int = transformer.n_features_in_
        self.is_gram = transformer.__sklearn_tags__().input_tags.pairwise
        #: The names of the input columns, if they have names and are not a Gram matrix's.
        self.names: Array | None = (
            None if self.is_gram else getattr(transformer, "feature_names_in_", None)
        )
        #: The whole kernel between views, if the transformer has one.
        self.gram: Callable[[MatrixLike], Array] | None = getattr(transformer, "gram", None)

    @property
    def posterior(self) -> Posterior:
        """The feature map of an exact kernel."""
        return self._fit.posterior

    def check(self, X: MatrixLike) -> Matrix:
        """Return X validated as `transform` would."""
        return check_rows(X, self._transformer)

    def rows(
        self, X: MatrixLike, pairing: Pairing, min_rows: int = 1, **metadata: ArrayLike | None
    ) -> Rows:
        """Return validated rows, with the metadata that `pairing` reads."""
        return self._transformer._rows(X, pairing, metadata, min_rows=min_rows)

    def locate(self, rows: Rows) -> Rows:
        """Return the rows in the coordinates in which their neighbours are found."""
        return self._fit.locate(rows, self.is_gram)

    def slow_variance(self, views: Matrix) -> float:
        """Return the share of their fitted variance that a blend's slow functions have on views."""
        blended = self.basis.features
        return slow_variance(blended, views) if isinstance(blended, Joined) else 1.0

    def unit_projection(self) -> Projection:
        """Return the map from views to the components at E f² = 1."""
        return self._fit.projection(np.ones(len(self.basis)), self._transformer.device)

    def unit_columns(self, X: MatrixLike) -> Array:
        """Return the components that `weighting="unit"` would give for the rows."""
        n_views = self._transformer._transform_views(self.pairing)
        return replace(self.unit_projection(), n_views=n_views)(self.check(X))
