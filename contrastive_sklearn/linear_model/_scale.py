"""The scale of the columns, which the default penalties follow."""

import numpy as np

from .._utils import Array
from ._rows import LabeledRows
from ._targets import label_count

#: A column with this many times the summed variance of all smaller ones is taken to be in other
#: units. The variances of principal components and eigenfunctions rarely fall so steeply.
_OUTSIZED = 20
#: Such columns are barely penalised, so each after the first needs this many labels.
_LABELS_PER_OUTSIZED = 10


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
