"""What the Displays share: the optional import of matplotlib, axes, inputs and images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._utils import Array, MatrixLike, as_column, check_rows, issparse, to_dense
from ..augment import check_image_shape
from ..diagnostics import PositivePairChain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.image import AxesImage

#: Where to draw several panels: one Axes to be divided, one for each panel, or a new figure.
PanelAxes: TypeAlias = "Axes | Sequence[Axes] | Array | None"


def pyplot() -> ModuleType:
    """Return matplotlib.pyplot, or say how to install it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib, which is an optional extra. Install it from the project's "
            'folder with `pip install ".[plot]"`.'
        ) from error
    return plt


def whole_chain(estimator: object, X: MatrixLike | None) -> PositivePairChain | None:
    """Return `estimator` if it is a chain and X is None, which asks for all the chain's views."""
    return estimator if isinstance(estimator, PositivePairChain) and X is None else None


def one_axes(ax: Axes | None, size: tuple[float, float] = (5.6, 4.0)) -> Axes:
    """Return the user's axes, or those of a new figure."""
    plt = pyplot()
    if ax is None:
        return plt.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, plt.Axes):
        raise ValueError(f"This Display draws on one matplotlib Axes; got {type(ax).__name__}.")
    return ax


def panels(
    ax: PanelAxes,
    n_panels: int,
    n_columns: int,
    size: tuple[float, float],
    heights: Sequence[float] | None = None,
) -> Array:
    """Return a flat array of axes: those given, parts of the one given, or a new figure's."""
    plt, n_rows = pyplot(), -(-n_panels // n_columns)
    from matplotlib.axes import Axes  # This follows pyplot(), which explains a missing matplotlib.

    if ax is not None and not isinstance(ax, Axes):
        axes = np.asarray(ax, dtype=object).ravel()
        if len(axes) != n_panels:
            raise ValueError(
                f"This Display has {n_panels} panels, but ax holds {len(axes)} axes. Pass that "
                "many, or one Axes to be divided."
            )
        return axes
    if ax is None:
        figure = plt.figure(figsize=size, layout="constrained")
        grid = figure.add_gridspec(n_rows, n_columns, height_ratios=heights)
    elif n_panels == 1:
        return np.array([ax], dtype=object)
    else:
        if (spec := ax.get_subplotspec()) is None:
            raise ValueError(f"Only a subplot can be divided. Pass a list of {n_panels} axes.")
        figure = ax.figure
        grid = spec.subgridspec(n_rows, n_columns, height_ratios=heights)
        ax.remove()
    return np.array([figure.add_subplot(grid[i]) for i in range(n_panels)], dtype=object)


def whole_ticks(*axes: Axis) -> None:
    """Put ticks only at whole numbers."""
    for axis in axes:
        axis.set_major_locator(pyplot().MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def style(
    defaults: Mapping[str, object], given: dict[str, object], artist: str = "Line2D"
) -> dict[str, Any]:
    """Return the default options updated with the given ones, reading aliases such as `lw`."""
    from matplotlib import cbook, collections, lines

    kind = lines.Line2D if artist == "Line2D" else collections.Collection
    return {**defaults, **cbook.normalize_kwargs(given, kind)}


def numbers(values: MatrixLike, name: str, ndim: int, length: int | None = None) -> Array:
    """Return a non-empty float array with `ndim` dimensions and, if given, `length` rows."""
    array = np.asarray(values.toarray() if issparse(values) else values, dtype=np.float64)
    if array.ndim != ndim or not array.size or length not in (None, len(array)):
        rows = "" if length is None else f" of length {length}"
        raise ValueError(
            f"{name} must be a non-empty {ndim}-dimensional array{rows}; got shape {array.shape}."
        )
    return array


def row_labels(labels: ArrayLike, n_rows: int) -> Array:
    """Return one label for each row, as text."""
    labels = as_column(labels)
    if labels.shape != (n_rows,):
        raise ValueError(f"Expected a label for each of {n_rows} rows; got shape {labels.shape}.")
    return labels.astype(str)


def plain(text: object) -> str:
    """Return a user's label so that matplotlib does not read dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def draw_images(
    ax: Axes, rows: Array, image_shape: Sequence[int] | None, **kwargs: Any
) -> AxesImage:
    """Draw flat rows as a strip of images, the i-th centred on x = i, each scaled to its range."""
    rows = to_dense(check_rows(rows)).astype(np.float64)
    height, width, channels = check_image_shape(image_shape, rows.shape[1])
    rows -= rows.min(axis=1, keepdims=True)
    rows /= np.maximum(rows.max(axis=1, keepdims=True), 1e-300)
    images = rows.reshape(-1, height, width, channels)
    is_colour = channels == 3
    if not is_colour:
        images = images.mean(axis=3, keepdims=True)
    strip = np.hstack(list(images))
    kwargs = {"cmap": "gray_r", "interpolation": "nearest"} | kwargs
    extent = (-0.5, len(rows) - 0.5, 0, height / width)
    image = ax.imshow(strip if is_colour else strip[..., 0], extent=extent, **kwargs)
    ax.vlines(np.arange(len(rows) - 1) + 0.5, 0, height / width, color="0.6", linewidth=0.6)
    ax.set(xticks=[], yticks=[])
    return image
