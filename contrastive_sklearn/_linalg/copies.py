"""Rows that are exact copies of each other."""

import numpy as np

from .._compute import rows_per_chunk, slices, thread_map
from .._typing import Array, Matrix, issparse
from .rowwise import by_value
from .signs import project_rows

#: What stands for NaN, so that rows with the same gaps can be equal. No table holds this number.
_GAP = -(np.pi**np.pi)


def find_copies(X: Matrix, rows: Array | None = None) -> tuple[Array, Array]:
    """Return the first of each set of equal rows, and the number of each row's set.

    Given `rows`, only those are compared, and the results refer to positions among them. The sets
    are in an order that depends on their values, and not on the order of the rows.
    """
    width = 1 + (X.nnz // X.shape[0] if issparse(X) else X.shape[1])
    size = rows_per_chunk(32 * width, 2**20 // width + 64)

    def read(places: Array | slice) -> Matrix:
        block = X[places] if rows is None else X[rows[places]]
        if not np.isnan((block.data if issparse(block) else block).min(initial=0)):
            return block
        return by_value(lambda x: np.where(np.isnan(x), _GAP, x), block)

    n_rows = X.shape[0] if rows is None else len(rows)
    keys = np.hstack(list(thread_map(lambda part: project_rows(read(part)), slices(n_rows, size))))
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    is_first = np.r_[True, keys[1:] != keys[:-1]]
    if len(suspects := np.flatnonzero(~is_first)):
        # A large column rounds the others out of the key. So rows with one key get a second, from
        # their difference with the first of them, in which that column cancels.
        runs, keys = np.cumsum(is_first) - 1, np.zeros(n_rows)
        leaders = order[is_first]
        for some in (suspects[part] for part in slices(len(suspects), size)):
            own, leader = (read(i).astype(np.float64) for i in (order[some], leaders[runs[some]]))
            keys[some] = project_rows(own - leader)
        again = np.lexsort((keys, runs))
        order, keys = order[again], keys[again]
        is_first[1:] |= keys[1:] != keys[:-1]
    numbers = np.empty(n_rows, dtype=np.intp)
    numbers[order] = np.cumsum(is_first) - 1
    return order[is_first], numbers
