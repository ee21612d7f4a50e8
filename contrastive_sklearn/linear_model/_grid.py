"""The grid of dimensions and penalties, and the choice of its best cell."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from .._utils import Array, warn
from ..exceptions import DimensionWarning, ScoreWarning
from ._rows import LabeledRows


def check_dims(dims: ArrayLike | None, n_features: int, default: Callable[[int], Array]) -> Array:
    """Return the dimensions to try, in the user's order and at most `n_features`."""
    if dims is None:
        return default(n_features)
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


def geometric_dims(n_features: int) -> Array:
    """Return 1, 2, 3, 4, 6, 8, 11, 16, 23, ..., in steps of √2, and then `n_features`."""
    steps = np.round(2 ** np.arange(0, np.log2(n_features), 0.5)).astype(np.intp)
    return np.unique(np.append(steps, n_features))


def check_penalties(
    values: ArrayLike | None, name: str, size: int, default: Callable[[int], Array]
) -> Array:
    """Return the listed penalties, or a default grid.

    An integer in place of the list gives the number of grid points, and None stands for `size`.
    """
    if values is None:
        return default(size)
    if isinstance(values, Integral) and int(values) >= 2:
        return default(int(values))
    array = np.asarray(values)
    is_list = array.ndim == 1 and array.size > 0 and array.dtype.kind in "iuf"
    if not is_list or not (np.isfinite(array) & (array > 0)).all():
        raise ValueError(
            f"{name} must be None, a number of grid points (at least 2), or a list of positive, "
            f"finite numbers such as [1.0]; got {values!r}."
        )
    return array.astype(np.float64)


def feature_scale(data: LabeledRows, n_columns: int, center: bool) -> tuple[float, float]:
    """Return the summed variance of the columns, and that times the total weight.

    The second is the trace of X'WX, which sets the scale of the default penalties. In both, a
    weight of 2 counts the same as a repeated row.
    """
    with np.errstate(over="ignore"):
        variance = data.variance(n_columns, center)
    if not variance < 1e290:
        raise ValueError("The squares of X overflow. Rescale X in an earlier step.")
    variance = variance or 1.0  # Constant columns give the same model under every penalty.
    return variance, variance * float(data.weights.sum())


def best_cell(scores: Array, neg_losses: Array, strength: Array) -> tuple[int, int]:
    """Return the best (row, column); ties go to the lower loss, smaller d and stronger penalty.

    Accuracy on a few labels ties over large regions of the grid, so the loss often decides.
    """
    best = np.isfinite(scores)
    if not best.any():
        raise ValueError(
            "No model of the grid has a finite score. The scorer may be undefined on test folds "
            "this small, or on folds that lack a class: use fewer folds or another `scoring`."
        )
    if not best.all():
        warn(
            f"{np.count_nonzero(~best)} of {best.size} models have a score that is not finite, "
            "and were passed over.",
            ScoreWarning,
        )
    for values in (scores, neg_losses):
        top = values[best].max()
        best &= values >= top - 1e-12 * abs(top)
    row = int(np.argmax(best.any(axis=1)))
    return row, int(np.argmax(np.where(best[row], strength, -np.inf)))
