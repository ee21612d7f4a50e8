"""Two views as rows of one matrix, so that the score and the diagnostics can measure them.

The upper half of the rows shows the first view, and the lower half the second. Each view has its
own columns, and a last column is 1 in the lower half.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._compute import to_dense
from .._geometry import Coordinates
from .._input import Rows, gather_rows, is_dask
from .._typing import Array, DeviceArray, Matrix
from ..kernels import FeatureMap, Joined
from ..pairs import Links, Pairing, PairSource, Part


class _Partners(PairSource):
    """Pair each row of the upper half with its partner in the lower half."""

    _joins = "groups"

    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        yield Links.uniform(np.arange(len(rows)).reshape(2, -1).T)


PARTNERS = Pairing([Part(_Partners(), None, 1.0)])


def stacked(first: Matrix, second: Matrix, groups: ArrayLike | None) -> Rows:
    """Return the rows of both views."""
    if is_dask(first) or is_dask(second):
        raise ValueError("Held-out rows must be in memory. Pass a part, as X.compute().")
    flags, ids = np.ones((first.shape[0], 1)), gather_rows(first, groups=groups).metadata
    X = sparse.block_array([[first, None, None], [None, second, flags]], format="csr")
    return Rows(X, {name: np.tile(values, 2) for name, values in ids.items()})


class EitherView(FeatureMap):
    """The features of such rows, or of plain rows of X, with the other view's at their `mean`."""

    is_thread_safe = False

    def __init__(self, both: Joined, mean: Array) -> None:
        self.both, self.mean, self.n_features = both, mean, both.n_features

    def of(self, rows: Coordinates) -> DeviceArray:
        X, sides = rows.X, self.both.sides
        assert sides is not None
        is_stacked = X.shape[1] > cast(slice, sides[0].columns).stop
        shown = to_dense(X[:, -1:])[:, 0] if is_stacked else np.zeros(len(rows))
        F = np.tile(self.mean, (len(rows), 1))
        for view in np.unique(shown).astype(int):
            own = np.flatnonzero(shown == view)
            F[own, self.both.blocks[view]] = self.both.parts[view](sides[view](X[own]))
        return rows.backend.asarray(F)
