"""How much each column moves a fitted function, measured without labels."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from .._compute import rows_per_chunk, slices, to_dense
from .._geometry import Coordinates
from .._typing import Array, Matrix, issparse
from ._labels import cells_differ

#: About this many changed rows are evaluated, which takes a second or two.
_CHANGES = 20_000


def column_importances(function: Callable[[Coordinates], Array], sample: Matrix) -> Array:
    """Return the shares of E ‖f(x) − f(x with another row's value in column j)‖², for each j.

    Only pairs of rows that differ in a column are evaluated, and an equal number for each column.
    """
    n_rows, width = sample.shape
    donors = np.random.default_rng(0).permutation(n_rows)
    takers = np.roll(donors, 1)
    differ = sparse.csc_array(cells_differ(sample[takers], sample[donors]))
    counts = np.diff(differ.indptr)
    quota = _CHANGES // max(int(np.count_nonzero(counts)), 1) + 1
    columns = np.repeat(np.arange(width), counts)
    kept = np.arange(len(columns)) - differ.indptr[columns] < quota
    places, columns = differ.indices[kept], columns[kept]
    takers, donors = takers[places], donors[places]
    before, total = function(Coordinates(sample)), np.zeros(width)
    for some in slices(len(columns), rows_per_chunk(24 * sample.size / n_rows, 4096)):
        changed, cells = sample[takers[some]], (np.arange(len(columns[some])), columns[some])
        changed = sparse.lil_array(changed) if issparse(changed) else changed
        changed[cells] = np.ravel(to_dense(sample[donors[some], columns[some]]))
        after = function(Coordinates(changed.tocsr() if issparse(changed) else changed))
        total += np.bincount(cells[1], np.sum((after - before[takers[some]]) ** 2, axis=1), width)
    total *= np.maximum(counts / quota, 1)
    return total / (total.sum() or 1)
