"""A display of the input columns that each component follows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._utils import Array, MatrixLike, check_integer
from ..diagnostics import component_loadings
from ._canvas import PanelAxes, numbers, panels, plain, pyplot
from ._functions import chosen_components


class LoadingsDisplay:
    """One panel for each component, with its strongest correlations with the input columns.

    Parameters
    ----------
    loadings : array-like of shape (n_components, n_features)
        Signed correlations.
    feature_names : list of str, default=None
        The names of the columns. By default they are numbered.

    Attributes
    ----------
    bars_ : list of matplotlib BarContainer
        The bars of each panel.
    axes_ : ndarray of matplotlib Axes
        The panels.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self, loadings: ArrayLike, *, feature_names: Sequence[str] | Array | None = None
    ) -> None:
        self.loadings = loadings
        self.feature_names = feature_names

    def plot(
        self,
        ax: PanelAxes = None,
        *,
        components: ArrayLike = 3,
        n_cols: int = 3,
        n_bars: int = 8,
        **kwargs: Any,
    ) -> Self:
        """Draw the panels, with positive bars in red and negative ones in blue.

        Parameters
        ----------
        ax : matplotlib Axes or array-like of them, default=None
            One for each panel, or one to be divided; by default a new figure.
        components : int or list of int, default=3
            How many leading components to draw, or which.
        n_cols : int, default=3
            Panels in a row.
        n_bars : int, default=8
            The most columns in a panel.
        **kwargs : dict
            Passed to `Axes.barh`.

        Returns
        -------
        display : LoadingsDisplay
            Itself.
        """
        loadings, names = numbers(self.loadings, "loadings", 2), self.feature_names
        if names is not None and len(names) != loadings.shape[1]:
            raise ValueError(
                f"Expected a name for each of {loadings.shape[1]} columns; got {len(names)}."
            )
        chosen, n_bars = (
            chosen_components(components, len(loadings)),
            check_integer(n_bars, "n_bars"),
        )
        n_cols = min(check_integer(n_cols, "n_cols"), len(chosen))
        height = 1 + 0.25 * min(n_bars, loadings.shape[1])
        self.axes_ = panels(
            ax, len(chosen), n_cols, (4 * n_cols, height * -(-len(chosen) // n_cols))
        )
        self.bars_ = []
        for panel, i in zip(self.axes_, chosen, strict=True):
            top = np.argsort(-np.abs(loadings[i]), kind="stable")[:n_bars][::-1]
            colors = np.where(loadings[i, top] > 0, "C3", "C0")
            self.bars_.append(
                panel.barh(range(len(top)), loadings[i, top], **{"color": colors} | kwargs)
            )
            labels = [f"x{j}" if names is None else plain(np.asarray(names)[j]) for j in top]
            panel.set_yticks(range(len(top)), labels)
            panel.axvline(0, color="k", linewidth=0.6)
            panel.set(title=f"$f_{{{i}}}$", xlabel="Correlation", xlim=(-1, 1))
        self.figure_ = self.axes_[0].figure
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
        ax, **kwargs
            As in `plot`.

        Returns
        -------
        display : LoadingsDisplay
            The drawn display.
        """
        pyplot()
        return cls(**component_loadings(estimator, X, columns=columns)).plot(ax, **kwargs)
