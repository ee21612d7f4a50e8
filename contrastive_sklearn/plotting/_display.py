"""What all Displays share: a constructor, axes, and checks of arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike

from .._compute import to_dense
from .._input import as_column, check_ids, check_integer
from .._typing import Array, MatrixLike
from ._canvas import pyplot
from ._docs import complete_docs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Where to draw one panel: in the given Axes, or in a new figure.
OneAxes: TypeAlias = "Axes | None"
#: Where to draw several panels: one Axes to be divided, one for each panel, or a new figure.
PanelAxes: TypeAlias = "Axes | Sequence[Axes] | Array | None"


@dataclass_transform(eq_default=False)
class Display:
    """The base of the Displays. Its methods find the axes to draw on, and record them.

    Each Display is a dataclass of its arrays. Its docstrings leave out what `_docs.py` describes.
    """

    def __init_subclass__(cls) -> None:
        if Display in cls.__bases__:  # A user's subclass of a Display is left as it is.
            has_docs = cls.__doc__ is not None  # `python -OO` strips them.
            dataclass(cls, eq=False, repr=False)
            if has_docs:
                complete_docs(cls)

    def _one_panel(self, ax: OneAxes, size: tuple[float, float] = (5.6, 4.0)) -> Axes:
        """Set `ax_` and `figure_`, and return the given axes or those of a new figure."""
        plt = pyplot()
        if ax is None:
            ax = plt.subplots(figsize=size, layout="constrained")[1]
        elif not isinstance(ax, plt.Axes):
            raise ValueError(f"This Display draws on one matplotlib Axes; got {type(ax).__name__}.")
        self.ax_, self.figure_ = ax, ax.figure
        return ax

    def _panels(
        self,
        ax: PanelAxes,
        n_panels: int,
        n_cols: int,
        size: tuple[float, float],
        heights: Sequence[float] | None = None,
    ) -> Array:
        """Set `axes_` and `figure_`, and return the given axes, parts of one, or a new figure's."""
        plt, shape = pyplot(), grid_shape(n_panels, n_cols)
        if ax is None:
            figure = plt.figure(figsize=size, layout="constrained")
            grid = figure.add_gridspec(*shape, height_ratios=heights)
            ax = [figure.add_subplot(grid[i]) for i in range(n_panels)]
        elif isinstance(ax, plt.Axes) and n_panels > 1:
            if (spec := ax.get_subplotspec()) is None:
                raise ValueError(f"Only a subplot can be divided. Pass a list of {n_panels} axes.")
            figure, grid = ax.figure, spec.subgridspec(*shape, height_ratios=heights)
            ax.remove()
            ax = [figure.add_subplot(grid[i]) for i in range(n_panels)]
        axes = np.asarray(ax, dtype=object).ravel()
        if len(axes) != n_panels:
            raise ValueError(
                f"This Display has {n_panels} panels, but ax holds {len(axes)} axes. Pass that "
                "many, or one Axes to be divided."
            )
        self.axes_, self.figure_ = axes, axes[0].figure
        return axes


def grid_shape(n_panels: int, n_cols: int) -> tuple[int, int]:
    """Return the rows and columns of a grid of panels with at most `n_cols` in a row."""
    n_cols = min(check_integer(n_cols, "n_cols"), n_panels)
    return -(-n_panels // n_cols), n_cols


def numbers(values: MatrixLike, name: str, ndim: int, length: int | None = None) -> Array:
    """Return a non-empty float array with `ndim` dimensions and, if given, `length` rows."""
    array = np.asarray(to_dense(values), dtype=np.float64)
    if array.ndim != ndim or not array.size or length not in (None, len(array)):
        rows = "" if length is None else f" of length {length}"
        raise ValueError(
            f"{name} must be a non-empty {ndim}-dimensional array{rows}; got shape {array.shape}."
        )
    return array


def row_labels(labels: ArrayLike, n_rows: int) -> Array:
    """Return one label for each row."""
    labels = as_column(labels)
    if labels.shape != (n_rows,):
        raise ValueError(f"Expected a label for each of {n_rows} rows; got shape {labels.shape}.")
    return labels


def chosen_components(components: ArrayLike, n_components: int) -> Array:
    """Return the listed column numbers, or for an integer n the first n that exist."""
    if np.ndim(components) == 0:
        return np.arange(min(check_integer(components, "components"), n_components))
    return check_ids(numbers(components, "components", 1), n_components, "components", remedy="")
