"""The algebra behind the spaces that are groups: classes, characters and representations."""

from abc import ABCMeta, abstractmethod
from functools import cached_property
from math import factorial

import numpy as np
from scipy import fft, linalg

from .._utils import Array, check_fits_in_memory
from . import _young


class Group(metaclass=ABCMeta):
    """A finite group. Elements are integer rows; irreducibles and classes are numbered."""

    order: int
    width: int = 1

    @property
    @abstractmethod
    def dimensions(self) -> list[int]:
        """The size of each irreducible representation, the trivial one first."""

    @abstractmethod
    def classes(self) -> tuple[Array, Array]:
        """Return one element of each conjugacy class, the identity first, and the class sizes."""

    @abstractmethod
    def quotient_class(self, A: Array, B: Array) -> Array:
        """Return the class of b a⁻¹, with one row per element of A."""

    @abstractmethod
    def characters(self, classes: Array) -> Array:
        """Return the characters at some classes, with one column per irreducible."""

    @abstractmethod
    def represent(self, A: Array) -> list[Array]:
        """Return, for each irreducible, a stack of unitary matrices with one per element."""

    @abstractmethod
    def transform(self, f: Array) -> Array:
        """Return, for each row of f, the entries of every Σ f(x) ρ(x), flattened and joined."""

    @abstractmethod
    def inverse_transform(self, F: Array) -> Array:
        """Undo `transform`."""

    def random(self, size: int, rng: np.random.Generator) -> Array:
        """Return uniformly drawn elements."""
        return rng.integers(self.order, size=(size, 1))


class Cyclic(Group):
    """The integers modulo n, with ρ_k(x) = exp(2πikx / n)."""

    def __init__(self, n: int) -> None:
        self.order = n

    @property
    def dimensions(self) -> list[int]:
        return [1] * self.order

    def classes(self) -> tuple[Array, Array]:
        return np.arange(self.order)[:, None], np.ones(self.order, dtype=int)

    def quotient_class(self, A: Array, B: Array) -> Array:
        return (B.T - A) % self.order

    def characters(self, classes: Array) -> Array:
        n = self.order
        return np.exp(2j * np.pi / n * (np.outer(classes, np.arange(n)) % n))

    def represent(self, A: Array) -> list[Array]:
        return list(self.characters(A[:, 0]).T[:, :, None, None])

    def transform(self, f: Array) -> Array:
        return fft.ifft(f, norm="forward")

    def inverse_transform(self, F: Array) -> Array:
        return fft.fft(F, norm="forward")


class Symmetric(Group):
    """The permutations of n items, with Young's orthogonal representations."""

    def __init__(self, n: int) -> None:
        self.order, self.width = factorial(n), n
        self.shapes = _young.partitions(n)
        self.cycle_types = self.shapes[::-1]
        self.radix = (n + 1) ** np.arange(n // 2, dtype=np.int64)
        fixed = [
            [sum(length for length in cycles if k % length == 0) for k in range(1, n // 2 + 1)]
            for cycles in self.cycle_types
        ]
        keys = np.array(fixed, dtype=np.int64) @ self.radix
        self.by_key = np.argsort(keys)
        self.keys = keys[self.by_key]

    @property
    def dimensions(self) -> list[int]:
        return [_young.dimension(shape) for shape in self.shapes]

    def classes(self) -> tuple[Array, Array]:
        items = np.arange(self.width)
        elements = [
            np.concatenate([np.roll(part, -1) for part in np.split(items, np.cumsum(cycles)[:-1])])
            for cycles in self.cycle_types
        ]
        return np.array(elements), np.array([_young.class_size(c) for c in self.cycle_types])

    def quotient_class(self, A: Array, B: Array) -> Array:
        # The fixed points of the first n/2 powers tell the cycle type: at most one cycle is longer.
        n, pairs = self.width, len(A) * len(B)
        z = _quotients(A, B).reshape(n, pairs)
        jump = (z.astype(np.intp) * pairs + np.arange(pairs)).ravel()
        key, items = np.zeros(pairs, dtype=np.int64), np.arange(n, dtype=np.int8)[:, None]
        for k, weight in enumerate(self.radix):
            z = z.take(jump).reshape(n, pairs) if k else z
            key += weight * (z == items).sum(axis=0, dtype=np.int8)
        return self.by_key[np.searchsorted(self.keys, key)].reshape(len(A), len(B))

    def quotient_rank(self, A: Array, B: Array) -> Array:
        """Return the position of b a⁻¹ in lexicographic order."""
        z = _quotients(A, B)
        rank = np.zeros((len(A), len(B)), dtype=np.intp)
        for i in range(self.width - 1):
            rank *= self.width - i
            rank += (z[i + 1 :] < z[i]).sum(axis=0, dtype=np.int8)
        return rank

    def characters(self, classes: Array) -> Array:
        distinct, inverse = np.unique(classes, return_inverse=True)
        return np.array([_young.character_column(self.cycle_types[c]) for c in distinct])[inverse]

    def represent(self, A: Array) -> list[Array]:
        return [_young.represent(s, A, np.eye(_young.dimension(s))) for s in self.shapes]

    def transform(self, f: Array) -> Array:
        return np.hstack([block.reshape(len(f), -1) for block in _young.transform(f, self.width)])

    def inverse_transform(self, F: Array) -> Array:
        parts = np.split(F, np.cumsum(np.square(self.dimensions))[:-1], axis=1)
        blocks = [part.reshape(-1, d, d) for part, d in zip(parts, self.dimensions, strict=True)]
        return _young.inverse_transform(blocks, self.width)

    def random(self, size: int, rng: np.random.Generator) -> Array:
        return rng.permuted(np.tile(np.arange(self.width), (size, 1)), axis=1)


def _quotients(A: Array, B: Array) -> Array:
    """Return b a⁻¹ for permutations, with shape (n_items, len(A), len(B))."""
    return np.ascontiguousarray(B.T, dtype=np.int8)[np.argsort(A, axis=1).T]


class Tabulated(Group):
    """A group given by its multiplication table, whose irreducibles are found numerically."""

    def __init__(self, table: Array) -> None:
        self.table, self.order = table, len(table)
        elements = np.arange(self.order)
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

    def span(self, generators: list[int]) -> Array:
        """Mark the products of the generators."""
        reached = np.zeros(self.order, dtype=bool)
        frontier = np.unique([self.identity, *generators])
        while len(frontier):
            reached[frontier] = True
            frontier = np.unique(self.table[generators][:, frontier])
            frontier = frontier[~reached[frontier]]
        return reached

    @cached_property
    def _labels(self) -> Array:
        smallest = self.table[self.table, self.inverse[:, None]].min(axis=0)
        smallest[self.identity] = -1
        return np.unique(smallest, return_inverse=True)[1]

    @cached_property
    def _irreducibles(self) -> list[Array]:
        """Split the regular representation along the eigenspaces of a generic commuting matrix."""
        n = self.order
        check_fits_in_memory(
            96 * n**2,
            f"The representations of a group of order {n:,}",
            "Build it from Cycle, SymmetricGroup and Product, which have closed forms.",
        )
        c = np.random.default_rng(0).standard_normal((n, 2)) @ [1, 1j]
        left_quotient = self.table[self.inverse]
        values, U = linalg.eigh((c + c[self.inverse].conj())[left_quotient])
        gaps = np.flatnonzero(np.diff(values) > 1e-10 * np.abs(values).max()) + 1
        shifts = left_quotient[self.classes()[0][:, 0]]
        found: dict[tuple[float, ...], Array] = {}
        for basis in np.split(U, gaps, axis=1):
            d = basis.shape[1]
            chi = basis[shifts].reshape(len(shifts), -1) @ basis.conj().ravel()
            key = (d, *(-chi.real.round(5)), *(-chi.imag.round(5)))
            if key not in found:
                found[key] = np.array([basis.conj().T @ basis[row] for row in left_quotient])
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
