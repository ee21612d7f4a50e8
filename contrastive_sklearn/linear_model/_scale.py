"""The scale of the columns, and the cells that are out of all proportion to it."""

import numpy as np

from .._utils import Array
from ._rows import LabeledRows
from ._targets import label_count

#: A column with this many times the summed variance of all smaller ones is taken to be in other
#: units. The variances of principal components and eigenfunctions rarely fall so steeply.
_OUTSIZED = 20
#: Such columns are barely penalised, so each after the first needs this many labels.
_LABELS_PER_OUTSIZED = 10
#: A cell this many times as far out as any other is taken to be an error or a code for a missing
#: value. Heavy tails rarely leave so wide a gap.
_STRAY = 30
#: Fewer rows than this do not show the usual range of a column.
_FEWEST_ROWS = 10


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


def stray_cells(data: LabeledRows, n_columns: int) -> tuple[Array, Array]:
    """Return the positions and columns of the cells that lie alone, far beyond all others.

    A column's reach is its second largest distance from its middle. A stray cell is far beyond
    both that and the root of the summed squared reaches, so a rare category is not one.
    """
    if len(data) < _FEWEST_ROWS:
        return np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp)
    middle = np.median(data.read(n_columns, slice(_FEWEST_ROWS)), axis=0)
    top_two, positions = np.zeros((2, n_columns)), np.zeros(n_columns, dtype=np.intp)
    for part, X in data.blocks(n_columns):
        X -= middle
        farthest = np.abs(X, out=X).argmax(axis=0), np.arange(n_columns)
        largest = X[farthest]
        X[farthest] = 0
        positions = np.where(largest > top_two[1], part.start + farthest[0], positions)
        top_two = np.sort([*top_two, largest, X.max(axis=0)], axis=0)[2:]
    reach, largest = top_two
    with np.errstate(over="ignore"):
        usual = np.sqrt(_robust_sum(reach**2, len(data))) or np.inf
        columns = np.flatnonzero(largest > _STRAY * np.maximum(reach, usual))
    return positions[columns], columns


def _robust_sum(squares: Array, n_labels: float) -> float:
    """Return the sum without the outsized entries, which are at most half of the positive ones."""
    squares = np.sort(squares[squares > 0])[::-1]
    tails = np.append(np.cumsum(squares[::-1])[::-1], 0)
    most = min(len(squares) // 2, int(n_labels / _LABELS_PER_OUTSIZED) + 1)
    gaps = np.flatnonzero(squares[:most] > _OUTSIZED * tails[1 : most + 1])
    return float(tails[gaps[-1] + 1 if len(gaps) else 0])
