"""The grid of dimensions and penalties, and the scale of the columns that it follows."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from .._utils import Array, warn
from ..exceptions import DimensionWarning
from ._rows import LabeledRows
from ._targets import label_count

#: A column with this many times the summed variance of all smaller ones is taken to be in other
#: units. The variances of principal components and eigenfunctions rarely fall so steeply.
_OUTSIZED = 20
#: Such columns are barely penalised, so each after the first needs this many labels.
_LABELS_PER_OUTSIZED = 10


@dataclass(frozen=True)
class Grid:
    """The models to fit: one for each of the increasing `dims` and each of the `penalties`."""

    dims: Array
    penalties: Array
    #: tr X'WX of all labelled rows, without the outsized columns.
    trace: float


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


def check_penalties(values: ArrayLike, name: str, low: float, high: float) -> Array:
    """Return the listed penalties, or for an integer a geometric grid from `low` to `high`."""
    if isinstance(values, Integral) and int(values) >= 2:
        return np.geomspace(low, high, int(values))
    array = np.asarray(values)
    is_list = array.ndim == 1 and array.size > 0 and array.dtype.kind in "iuf"
    if not is_list or not (np.isfinite(array) & (array > 0)).all():
        raise ValueError(
            f"{name} must be None, a number of grid points (at least 2), or a list of positive, "
            f"finite numbers such as [1.0]; got {values!r}."
        )
    return array.astype(np.float64)


def is_geometric(penalties: Array, low: float, high: float) -> bool:
    """Say whether the penalties, in any order, are a geometric grid from `low` to `high`."""
    grid = np.geomspace(low, high, len(penalties))
    return len(penalties) > 1 and np.allclose(np.sort(penalties), grid, rtol=1e-6, atol=0)


def feature_scales(data: LabeledRows, n_columns: int, center: bool) -> Array:
    """Return the summed variance of the first 1, 2, ... columns, which scales the penalties.

    The sums are capped at the total variance of all columns except a few far larger ones. A column
    in other units would otherwise raise the penalties so far that no other column could be used.
    """
    with np.errstate(over="ignore"):
        variances = data.variances(n_columns, center)
        if not variances.sum() < 1e290:
            raise ValueError("The squares of X overflow. Rescale X in an earlier step.")
    # Constant columns give the same model under every penalty, so any scale serves them.
    total = _robust_sum(variances, label_count(data.weights)) or 1.0
    sums = np.cumsum(variances)
    return np.where(sums > 0, np.minimum(sums, total), total)


def _robust_sum(squares: Array, n_labels: float) -> float:
    """Return the sum without the outsized entries, which are at most half of the positive ones."""
    squares = np.sort(squares[squares > 0])[::-1]
    tails = np.append(np.cumsum(squares[::-1])[::-1], 0)
    most = min(len(squares) // 2, int(n_labels / _LABELS_PER_OUTSIZED) + 1)
    gaps = np.flatnonzero(squares[:most] > _OUTSIZED * tails[1 : most + 1])
    return float(tails[gaps[-1] + 1 if len(gaps) else 0])
