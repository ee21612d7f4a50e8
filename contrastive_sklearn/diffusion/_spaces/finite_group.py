"""The Cayley graph of a group given by its multiplication table."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..._input import check_ids
from ..._typing import Array, SparseMatrix
from .._filters import Filter
from .._groups.base import Group
from .._groups.tabulated import Tabulated
from .base import HomogeneousSpace, by_blocks, shares
from .graph import Graph


class FiniteGroup(HomogeneousSpace, Graph):
    """The Cayley graph of any finite group. X is one column of element ids, counted from 0.

    Each x is joined to sx for every generator s, so the kernel is a function f(y x⁻¹), and one
    column of it gives all the rest. The default time is 5 over the number of generators.

    Parameters
    ----------
    table : array-like of shape (order, order)
        Entry [x, y] is the id of the product xy. The group axioms are checked.
    generators : array-like of int, default=None
        Ids of elements that generate the group. Their inverses are added, and repeats dropped.
        None means all elements.
    """

    # The kernel comes from `HomogeneousSpace`, and everything about the Laplacian from `Graph`.
    normalized = False

    def __init__(self, table: ArrayLike, generators: ArrayLike | None = None) -> None:
        self.table = table
        self.generators = generators

    def _group(self) -> Tabulated:
        return self._cached("group", lambda: Tabulated(self.table))

    def _group_factors(self) -> list[Group]:
        self._laplacian()  # This checks the generators.
        return [self._group()]

    def _weights(self) -> SparseMatrix:
        group, n = self._group(), self._group().order
        given = np.arange(n) if self.generators is None else np.ravel(self.generators)
        given = check_ids(given, n, "generators", remedy="")
        steps = np.setdiff1d(np.r_[given, group.inverse[given]], [group.identity])
        reached = group.span(list(steps)).sum()
        if reached < n:
            raise ValueError(
                f"generators reach {reached} of the group's {n} elements, which leaves "
                f"{n // reached} disconnected classes. Add generators."
            )
        ends = group.table[steps].T.ravel()
        starts = np.repeat(np.arange(n), len(steps))
        return sparse.csr_array((np.ones(len(ends)), (starts, ends)), (n, n))

    def _walk(self, A: Array, t: float, rng: np.random.Generator) -> Array:
        group = self._group()
        law = shares(self._log_transition(np.array([[group.identity]]), self._states(1), t)[0])
        return group.table[rng.choice(group.order, A.shape, p=law), A]

    def _correlation(self, A: Array, B: Array, g: Filter) -> Array:
        group = self._group()
        f = Graph._kernel(self, self._states(1), np.array([[group.identity]]), g, False)[:, 0]
        f = (f + f[group.inverse]) / (2 * f[group.identity])
        return by_blocks(A, B, lambda a: f[group.table[B.T, group.inverse[a]]])

    def _log_peak(self, width: int, g: Filter) -> float:
        return float(Graph._log_diagonal(self, np.array([[0]]), g)[0])
