"""What all Displays share: a constructor, parts of docstrings, axes, and checks of arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import cleandoc, unwrap
from typing import TYPE_CHECKING, TypeAlias, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike

from .._utils import Array, MatrixLike, as_column, check_ids, check_integer, to_dense
from ..decomposition import with_docs
from ._canvas import pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

D = TypeVar("D", bound="Display")
#: Where to draw several panels: one Axes to be divided, one for each panel, or a new figure.
PanelAxes: TypeAlias = "Axes | Sequence[Axes] | Array | None"

_FRAGMENTS = {
    "{estimator}": """estimator : estimator
        One of the package's fitted estimators, or a pipeline that holds one.""",
    "{estimator_or_chain}": """estimator : estimator or PositivePairChain
        One of the package's fitted estimators, a pipeline that holds one, or a chain.""",
    "{legend_name}": """name : str, default=None
        The label in the legend.""",
    "{title_name}": """name : str, default=None
        The title.""",
    "{ax}": """ax : matplotlib Axes, default=None
        Where to draw; by default in a new figure.""",
    "{panel_axes}": """ax : matplotlib Axes or array-like of them, default=None
        One for each panel, or one to be divided; by default a new figure.""",
    "{colorbar}": """colorbar : bool, default=True
        Whether to add a colour bar.""",
    "{ax_ and figure_}": """ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.""",
    "{axes_ and figure_}": """axes_ : ndarray of matplotlib Axes
        The panels.
    figure_ : matplotlib Figure
        Their figure.""",
}
_RETURNS = "\n\nReturns\n-------\ndisplay : {name}\n    "
#: The last lines of these methods' docstrings, which are the same in every Display.
_ENDINGS = {
    "plot": _RETURNS + "Itself.",
    "from_estimator": "\nax, **kwargs\n    As in `plot`." + _RETURNS + "The drawn display.",
}


@dataclass_transform(eq_default=False)
def display_class(cls: type[D]) -> type[D]:
    """Give a Display a constructor that stores its fields, and complete its docstrings."""
    for name, ending in _ENDINGS.items():
        function = unwrap(vars(cls)[name])
        # Without its indentation, a method's docstring takes the same fragments as a class's.
        function.__doc__ = cleandoc(function.__doc__ or "") + ending.format(name=cls.__name__)
        with_docs(_FRAGMENTS)(function)
    return dataclass(with_docs(_FRAGMENTS)(cls), eq=False, repr=False)


class Display:
    """The base of the Displays. Its methods find the axes to draw on, and record them."""

    def _one_panel(self, ax: Axes | None, size: tuple[float, float] = (5.6, 4.0)) -> Axes:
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
        from matplotlib.axes import Axes  # After pyplot(), which explains a missing matplotlib.

        if ax is None:
            figure = plt.figure(figsize=size, layout="constrained")
            grid = figure.add_gridspec(*shape, height_ratios=heights)
            ax = [figure.add_subplot(grid[i]) for i in range(n_panels)]
        elif isinstance(ax, Axes) and n_panels > 1:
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
    return check_ids(numbers(components, "components", 1), n_components, "components")
