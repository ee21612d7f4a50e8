"""The grid of dimensions and penalties."""

from __future__ import annotations

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from .._utils import Array, warn
from ..exceptions import DimensionWarning


def check_dims(dims: ArrayLike, n_features: int) -> Array:
    """Return the dimensions to try, in the user's order and at most `n_features`."""
    values = np.asarray(dims)
    if values.ndim != 1 or values.size == 0 or values.dtype.kind not in "iu" or values.min() < 1:
        raise ValueError(
            "dims must be None or a list of integers of at least 1, such as [16] or "
            f"range(1, 17); got {dims!r}."
        )
    if values.max() > n_features:
        warn(
            f"dims goes up to {values.max()}, but X has {n_features} columns. Larger values were "
            f"lowered to {n_features}.",
            DimensionWarning,
        )
    return np.minimum(values.astype(np.intp), n_features)


def is_default_grid(values: ArrayLike | None) -> bool:
    """Say whether `alphas` or `Cs` leaves the values of the penalties to the model."""
    return values is None or (isinstance(values, Integral) and int(values) >= 2)


def check_penalties(
    values: ArrayLike | None, name: str, size: int, low: float, high: float
) -> Array:
    """Return the listed penalties, or a geometric grid from `low` to `high`.

    An integer in place of the list gives the number of grid points, and None stands for `size`.
    """
    if is_default_grid(values):
        return np.geomspace(low, high, int(values) if isinstance(values, Integral) else size)
    array = np.asarray(values)
    is_list = array.ndim == 1 and array.size > 0 and array.dtype.kind in "iuf"
    if not is_list or not (np.isfinite(array) & (array > 0)).all():
        raise ValueError(
            f"{name} must be None, a number of grid points (at least 2), or a list of positive, "
            f"finite numbers such as [1.0]; got {values!r}."
        )
    return array.astype(np.float64)
