"""Selection of the first columns."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin

from .._input import check_integer, check_rows
from .._storage import RowTransformer
from .._typing import Array, Matrix, MatrixLike
from .._utils import warn
from ..exceptions import DimensionWarning


class LeadingComponents(OneToOneFeatureMixin, RowTransformer):
    """Keep the first columns of ordered features.

    After a `FrozenEstimator`, it lets a search choose the dimension without refitting the basis.

    Parameters
    ----------
    n_components : int, default=None
        How many columns to keep; None keeps all. If there are fewer, all are kept with a warning.

    Attributes
    ----------
    n_components_ : int
        The number of columns kept.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if X had string names.

    Examples
    --------
    >>> from contrastive_sklearn import LeadingComponents
    >>> LeadingComponents(2).fit_transform([[1.0, 2.0, 3.0]])
    array([[1., 2.]])
    """

    def __init__(self, n_components: int | None = None) -> None:
        self.n_components = n_components

    def _fit(self, X: MatrixLike) -> None:
        wanted = width = check_rows(X, self, reset=True).shape[1]
        if self.n_components is not None:
            wanted = check_integer(self.n_components, "n_components")
        if wanted > width:
            warn(
                f"n_components={wanted} was asked for, but X has only {width} columns, and those "
                "are returned.",
                DimensionWarning,
            )
        self.n_components_ = min(wanted, width)

    def _transform(self, X: MatrixLike) -> Matrix:
        return check_rows(X, self)[:, np.arange(self.n_components_)]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the columns kept.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input columns, by default those seen in `fit`.

        Returns
        -------
        names : ndarray of shape (`n_components_`,)
            The first names.
        """
        return super().get_feature_names_out(input_features)[: self.n_components_]
