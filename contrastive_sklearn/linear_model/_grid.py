"""The grid of dimensions and penalties, the scale that it follows, and the choice of one cell."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array
from .._utils import warn
from ..exceptions import DimensionWarning, ScoreWarning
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


@dataclass(frozen=True)
class Prior:
    """A preference for many columns and a usual penalty, which the labels can overrule.

    Each model's values were tuned for test scores on half of a suite of public tables, using raw
    columns, principal components, kernel components and eigenbases as features.
    """

    #: The usual penalty α, or 1/C, over the summed variance of the columns in use.
    usual: float
    #: The costs of a weaker and of a stronger penalty, for each squared unit of log penalty.
    weaker: float
    stronger: float
    #: The cost of fewer columns, for each unit of log d.
    fewer: float

    def costs(self, losses: Array, n_labels: float, dims: Array, strengths: Array) -> Array:
        """Return n log(loss) + (weaker or stronger) log²(strength / usual) − fewer log(d).

        Up to a factor, the first term is a negative log likelihood of the held-out labels and the
        rest a negative log prior. So a small gain in loss counts with many labels, and only a
        large one with few. `strengths` has the shape of `losses`, (n_dims, n_penalties): it is
        each penalty over the summed variance of the columns in use.
        """
        offsets = np.log(strengths / self.usual)
        return (
            n_labels * np.log(np.maximum(losses, np.finfo(np.float64).tiny))
            + np.where(offsets < 0, self.weaker, self.stronger) * offsets**2
            - self.fewer * np.log(dims)[:, None]
        )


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
