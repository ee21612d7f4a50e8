"""How much each column moves a fitted function, measured without labels."""

import numpy as np
from scipy import sparse

from .._utils import Array, Matrix, issparse, rows_per_chunk, slices, to_dense
from ._geometry import without_nan
from ._kernels import Expansion
from ._views import Coordinates

#: About this many changed rows are evaluated, which takes a second or two.
_CHANGES = 20_000


def column_importances(function: Expansion, probe: Matrix, n_jobs: int | None) -> Array:
    """Return the shares of E ‖f(x) − f(x with another row's value in column j)‖², for each j."""
    n_rows, width = probe.shape
    donors = np.roll(np.random.default_rng(0).permutation(n_rows), 1)
    takers, comparable = np.roll(donors, -1), without_nan(probe)
    pairs, columns = (comparable[takers] != comparable[donors]).nonzero()
    kept = pairs <= pairs[min(_CHANGES, len(pairs)) - 1] if len(pairs) else pairs
    takers, donors, columns = takers[pairs[kept]], donors[pairs[kept]], columns[kept]
    before, total = function(Coordinates(probe), n_jobs), np.zeros(width)
    for some in slices(len(columns), rows_per_chunk(24 * probe.size / n_rows, 4096)):
        changed, cells = probe[takers[some]], (np.arange(len(columns[some])), columns[some])
        changed = sparse.lil_array(changed) if issparse(changed) else changed
        changed[cells] = np.ravel(to_dense(probe[donors[some], columns[some]]))
        after = function(Coordinates(changed.tocsr() if issparse(changed) else changed), n_jobs)
        total += np.bincount(cells[1], np.sum((after - before[takers[some]]) ** 2, axis=1), width)
    return total / (total.sum() or 1)
