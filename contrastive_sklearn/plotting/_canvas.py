"""Drawing with matplotlib, which is imported only when it is needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from sklearn.decomposition import PCA

from .._compute import to_dense
from .._input import check_integer, check_rows
from .._typing import Array, Matrix, issparse
from ..augment import check_image_shape

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.container import BarContainer
    from matplotlib.image import AxesImage

#: A name for each column, or None to number them.
Names: TypeAlias = Sequence[str] | Array | None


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


def colour_range(low: float, high: float, given: Mapping[str, object]) -> dict[str, Any]:
    """Return default colour limits: none if they are equal, or if the user gave a `norm`."""
    return {} if "norm" in given or low == high else {"vmin": low, "vmax": high}


def plain(text: object) -> str:
    """Return a user's label so that matplotlib does not read dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def in_plane(X: Matrix, names: Array | None = None) -> tuple[Array, list[str]]:
    """Return the rows in at most two named columns: their own, or two principal components."""
    # PCA(2) needs two rows, or three if they are sparse.
    if X.shape[1] > 2 and X.shape[0] >= 2 + issparse(X):
        points = np.asarray(PCA(2, random_state=0).fit_transform(X))
        return points, ["Principal component 0", "Principal component 1"]
    numbered = ["Column 0", "Column 1"][: X.shape[1]]
    return to_dense(X[:, :2]), numbered if names is None else list(names[:2])


def draw_bars(
    ax: Axes, values: Array, names: Names, n_bars: int, given: dict[str, Any], signed: bool = False
) -> BarContainer:
    """Draw the `n_bars` values of largest size as named bars, coloured by sign if `signed`."""
    if names is not None and len(names) != len(values):
        raise ValueError(f"Expected a name for each of {len(values)} columns; got {len(names)}.")
    top = np.argsort(-np.abs(values), kind="stable")[: check_integer(n_bars, "n_bars")][::-1]
    labels = [f"x{j}" if names is None else plain(np.asarray(names)[j]) for j in top]
    ax.set_yticks(range(len(top)), labels)
    colours: dict[str, Any] = {"color": np.where(values[top] > 0, "C3", "C0")} if signed else {}
    return ax.barh(range(len(top)), values[top], **colours | given)


def draw_images(
    ax: Axes, rows: Array, image_shape: Sequence[int] | None, name: str, **kwargs: Any
) -> AxesImage:
    """Draw flat rows as a strip of images, the i-th centred on x = i, each scaled to its range."""
    rows = to_dense(check_rows(rows)).astype(np.float64)
    height, width, channels = check_image_shape(image_shape, rows.shape[1])
    rows -= rows.min(axis=1, keepdims=True)
    rows /= np.maximum(rows.max(axis=1, keepdims=True), 1e-300)
    strip = np.hstack(list(rows.reshape(-1, height, width, channels)))
    kwargs = {"cmap": "gray_r", "interpolation": "nearest"} | kwargs
    extent = (-0.5, len(rows) - 0.5, 0, height / width)
    image = ax.imshow(strip if channels == 3 else strip.mean(axis=2), extent=extent, **kwargs)
    ax.vlines(np.arange(len(rows) - 1) + 0.5, 0, height / width, color="0.6", linewidth=0.6)
    ax.set(xticks=[], yticks=[])
    ax.set_ylabel(name, rotation=0, ha="right", va="center")
    return image
