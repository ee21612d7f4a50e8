"""The Cayley graph of a group given by its multiplication table."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..._utils import Array, Matrix, check_fits_in_memory, check_ids, to_dense
from .._filters import Filter
from .._groups.base import Group
from .._groups.tabulated import Tabulated
from .base import Eigenfunctions, HomogeneousSpace, by_blocks, shares
from .graph import Graph


class FiniteGroup(HomogeneousSpace):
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

    def __init__(self, table: ArrayLike, generators: ArrayLike | None = None) -> None:
        self.table = table
        self.generators = generators

    def _build(self) -> tuple[Tabulated, Graph]:
        shape = np.shape(self.table)
        if len(shape) != 2 or shape[0] != shape[1] or shape[0] < 2:
            raise ValueError(
                f"table must be a square array of products, with at least two rows; got {shape}."
            )
        n = shape[0]
        check_fits_in_memory(
            40 * n**2,
            f"Checking the table of a group of order {n:,}",
            "Build it from Cycle, SymmetricGroup and Product, which have closed forms.",
        )
        group = Tabulated(check_ids(self.table, n, "Entries of table"))
        given = np.arange(n) if self.generators is None else np.ravel(self.generators)
        given = check_ids(given, n, "generators")
        steps = np.setdiff1d(np.r_[given, group.inverse[given]], [group.identity])
        reached = group.span(list(steps)).sum()
        if reached < n:
            raise ValueError(
                f"generators reach {reached} of the group's {n} elements, which leaves "
                f"{n // reached} disconnected classes. Add generators."
            )
        ends = group.table[steps].T.ravel()
        starts = np.repeat(np.arange(n), len(steps))
        return group, Graph(sparse.csr_array((np.ones(len(ends)), (starts, ends)), (n, n)))

    def _group(self) -> Tabulated:
        return self._cached("parts", self._build)[0]

    def _graph(self) -> Graph:
        return self._cached("parts", self._build)[1]

    def _group_factors(self) -> list[Group]:
        return [self._group()]

    def _width(self) -> int:
        return 1

    def _points(self, X: Matrix) -> Array:
        return check_ids(to_dense(X), self._group().order, "Element ids")

    def _default_time(self, width: int) -> float:
        return self._graph()._default_time(1)

    def _spectral_bound(self, width: int) -> float:
        return self._graph()._spectral_bound(1)

    def _n_states(self, width: int) -> int:
        return self._group().order

    def _states(self, width: int) -> Array:
        return self._graph()._states(1)

    def _basis(self, width: int, n: int) -> Eigenfunctions:
        return self._graph()._basis(1, n)

    def _walk(self, A: Array, t: float, rng: np.random.Generator) -> Array:
        group = self._group()
        law = shares(self._log_transition(np.array([[group.identity]]), self._states(1), t)[0])
        return group.table[rng.choice(group.order, A.shape, p=law), A]

    def _correlation(self, A: Array, B: Array, g: Filter) -> Array:
        group = self._group()
        f = self._graph()._kernel(self._states(1), np.array([[group.identity]]), g, False)[:, 0]
        f = (f + f[group.inverse]) / (2 * f[group.identity])
        return by_blocks(A, B, lambda a: f[group.table[B.T, group.inverse[a]]])

    def _log_peak(self, width: int, g: Filter) -> float:
        return float(self._graph()._log_diagonal(np.array([[0]]), g)[0])
