"""A display of the input columns that each component follows."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._input import check_integer
from .._typing import MatrixLike
from ..diagnostics import component_loadings
from ._canvas import Names, draw_bars
from ._display import Display, PanelAxes, chosen_components, grid_shape, numbers


class LoadingsDisplay(Display):
    """One panel for each component, with its strongest correlations with the input columns.

    Parameters
    ----------
    loadings : array-like of shape (n_components, n_features)
        Signed correlations.

    Attributes
    ----------
    bars_ : list of matplotlib BarContainer
        The bars of each panel.
    """

    loadings: ArrayLike
    _: KW_ONLY
    feature_names: Names = None

    def plot(
        self,
        ax: PanelAxes = None,
        *,
        components: ArrayLike = 3,
        n_cols: int = 3,
        n_bars: int = 8,
        **kwargs: Any,
    ) -> Self:
        """Draw the panels with `Axes.barh`: positive bars in red, and negative ones in blue."""
        loadings = numbers(self.loadings, "loadings", 2)
        chosen = chosen_components(components, len(loadings))
        n_rows, n_cols = grid_shape(len(chosen), n_cols)
        height = 1 + 0.25 * min(check_integer(n_bars, "n_bars"), loadings.shape[1])
        self._panels(ax, len(chosen), n_cols, (4 * n_cols, height * n_rows))
        self.bars_ = []
        for panel, i in zip(self.axes_, chosen, strict=True):
            bars = draw_bars(panel, loadings[i], self.feature_names, n_bars, kwargs, signed=True)
            self.bars_.append(bars)
            panel.axvline(0, color="k", linewidth=0.6)
            panel.set(title=f"$f_{{{i}}}$", xlabel="Correlation", xlim=(-1, 1))
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: MatrixLike,
        *,
        columns: MatrixLike | None = None,
        ax: PanelAxes = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the loadings of a fitted estimator's components on some rows.

        Parameters
        ----------
        estimator, X, columns
            As in `diagnostics.component_loadings`.
        """
        return cls(**component_loadings(estimator, X, columns=columns)).plot(ax, **kwargs)
