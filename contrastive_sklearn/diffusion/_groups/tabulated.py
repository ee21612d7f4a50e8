"""Groups given by a multiplication table."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from ..._compute import check_fits_in_memory
from ..._input import check_ids
from ..._typing import Array
from .base import Group

_REMEDY = "Build it from Cycle, SymmetricGroup and Product, which have closed forms."


class Tabulated(Group):
    """A group given by its multiplication table, whose irreducibles are found numerically."""

    def __init__(self, given: ArrayLike) -> None:
        shape = np.shape(given)
        if len(shape) != 2 or shape[0] != shape[1] or shape[0] < 2:
            raise ValueError(
                f"table must be a square array of products, with at least two rows; got {shape}."
            )
        self.order = n = shape[0]
        check_fits_in_memory(40 * n**2, f"Checking the table of a group of order {n:,}", _REMEDY)
        self.table = table = check_ids(given, n, "Entries of table")
        elements = np.arange(n)
        if (np.sort(table, axis=1) != elements).any() or (np.sort(table.T, 1) != elements).any():
            raise ValueError(
                "table is not a group's: every row and every column must hold each element once."
            )
        self.identity = int(np.argmax(table[0] == 0))
        self.inverse = np.argmax(table == self.identity, axis=1)
        # Associativity at the members of a generating set implies it everywhere.
        chosen: list[int] = []
        while len(missing := np.flatnonzero(~self.span(chosen))):
            chosen.append(missing[0])
        for s in [self.identity, *chosen]:
            if not np.array_equal(table[table[:, s]], table[:, table[s]]):
                raise ValueError(
                    f"table is not a group's: (xs)y differs from x(sy) at s={s}. Entry [x, y] "
                    "must be the id of the product xy."
                )
        # Classes are numbered by their smallest elements, except that the identity comes first.
        smallest = table[table, self.inverse[:, None]].min(axis=0)
        smallest[self.identity] = -1
        self._labels = np.unique(smallest, return_inverse=True)[1]
        self.n_classes = int(self._labels.max()) + 1

    def span(self, generators: list[int]) -> Array:
        """Return a mask of the elements that are products of the generators."""
        reached = np.zeros(self.order, dtype=bool)
        frontier = np.unique([self.identity, *generators])
        while len(frontier):
            reached[frontier] = True
            frontier = np.unique(self.table[generators][:, frontier])
            frontier = frontier[~reached[frontier]]
        return reached

    @cached_property
    def _irreducibles(self) -> list[Array]:
        """One stack of matrices for each irreducible, with one matrix for each element.

        A random Hermitian matrix that commutes with the regular representation has an irreducible
        on each of its eigenspaces. Equivalent ones have equal characters, and the first is kept.
        """
        n = self.order
        check_fits_in_memory(96 * n**2, f"The representations of a group of order {n:,}", _REMEDY)
        c = np.random.default_rng(0).standard_normal((n, 2)) @ [1, 1j]
        left_quotient = self.table[self.inverse]
        values, U = linalg.eigh((c + c[self.inverse].conj())[left_quotient])
        gaps = np.flatnonzero(np.diff(values) > 1e-10 * np.abs(values).max()) + 1
        shifts = left_quotient[self.classes()[0][:, 0]]
        found: dict[tuple[float, ...], Array] = {}
        for V in np.split(U, gaps, axis=1):
            d = V.shape[1]
            chi = V[shifts].reshape(len(shifts), -1) @ V.conj().ravel()
            key = (d, *(-chi.real.round(5)), *(-chi.imag.round(5)))
            if key not in found:
                found[key] = np.array([V.conj().T @ V[row] for row in left_quotient])
        if sum(stack.shape[1] ** 2 for stack in found.values()) != n:
            raise np.linalg.LinAlgError("Rounding error kept the representations from separating.")
        return [found[key] for key in sorted(found)]

    @property
    def dimensions(self) -> list[int]:
        return [stack.shape[1] for stack in self._irreducibles]

    def classes(self) -> tuple[Array, Array]:
        _, first, sizes = np.unique(self._labels, return_index=True, return_counts=True)
        return first[:, None], sizes

    def quotient_class(self, A: Array, B: Array) -> Array:
        return self._labels[self.table[B.T, self.inverse[A]]]

    def characters(self, classes: Array) -> Array:
        stacks = self.represent(self.classes()[0][classes])
        return np.column_stack([np.trace(stack, axis1=1, axis2=2) for stack in stacks])

    def represent(self, A: Array) -> list[Array]:
        return [stack[A[:, 0]] for stack in self._irreducibles]

    def _entries(self) -> Array:
        return np.hstack([stack.reshape(self.order, -1) for stack in self._irreducibles])

    def transform(self, f: Array) -> Array:
        return f @ self._entries()

    def inverse_transform(self, F: Array) -> Array:
        weights = np.repeat(self.dimensions, np.square(self.dimensions)) / self.order
        return (F * weights) @ self._entries().conj().T
