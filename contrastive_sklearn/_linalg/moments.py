"""Weighted sums of features over positive pairs. They add, so batches and workers can merge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
from scipy import sparse

from .._compute import NUMPY, SMALL, Backend, astype, slices, thread_map, to_dense, to_numpy
from .._storage import State, stored_as
from .._typing import Array, DeviceArray, SparseMatrix, issparse
from .sample import PairSample

#: Rows per matrix product. Float32 rounding grows with it; the sum of products is in float64.
_PRODUCT_ROWS = 4096

T = TypeVar("T")


@stored_as("moments")
@dataclass
class Moments:
    """Σ w, Σ w φ(a), Σ w φ(a)φ(a)' and Σ w φ(a)φ(b)' over symmetric pairs (a, b) of weight w.

    `cross` is None where only the distribution of single views matters. `n_pairs` counts the
    pairs behind the sums, to judge their noise; `dtype` is the precision of the products.
    """

    weight: float
    first: Array
    second: Array
    cross: Array | None
    dtype: str = "float64"
    n_pairs: float = 0.0
    pairs_differ: bool = False
    #: Σ w² over distinct pairs, of which a group of s rows has s(s − 1)/2.
    squared_weight: float = 0.0
    #: Some of the pairs themselves, if a blend will need them.
    sample: PairSample | None = None

    @classmethod
    def zeros(cls, n_features: int, with_cross: bool = True, dtype: str = "float64") -> Self:
        shape = (n_features, n_features)
        cross = np.zeros(shape) if with_cross else None
        return cls(0.0, np.zeros(n_features), np.zeros(shape), cross, dtype)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.weight + other.weight,
            self.first + other.first,
            self.second + other.second,
            None if self.cross is None or other.cross is None else self.cross + other.cross,
            min(self.dtype, other.dtype),
            self.n_pairs + other.n_pairs,
            self.pairs_differ or other.pairs_differ,
            self.squared_weight + other.squared_weight,
            None if self.sample is None or other.sample is None else self.sample + other.sample,
        )

    def about(self, origin: Array) -> tuple[Array, Array | None]:
        """Return E[ψ(a)ψ(a)'] and E[ψ(a)ψ(b)'] for ψ = φ − origin."""
        mean = self.first / self.weight
        change = np.outer(mean, -mean)
        if (mean != origin).any():
            change += np.outer(mean - origin, mean - origin)
        cross = None if self.cross is None else self.cross / self.weight + change
        return self.second / self.weight + change, cross

    def add_graph(self, F: DeviceArray, joint: SparseMatrix, backend: Backend = NUMPY) -> None:
        """Add the pairs of a symmetric sparse matrix of weights between the rows of F."""
        # Weights of any size must fit float32. Dividing by a power of four adds no rounding.
        unit = 4.0 ** np.round(np.log2(joint.data.max()) / 2)
        joint = joint / unit
        mass = joint.sum(axis=1)
        joint = joint.astype(self.dtype)

        def products(rows: slice) -> tuple[Array, ...]:
            root = backend.asarray(np.sqrt(mass[rows]), self.dtype)
            scaled = F[rows] * root[:, None]
            terms = root @ scaled, _product(scaled, scaled)
            if self.cross is None:
                return terms
            return *terms, _upper_product(F[rows], backend.asarray(joint[rows]) @ F)

        first, second, *cross = _sum(_by_block(products, F))
        self.first += unit * first
        self.second += unit * second
        if self.cross is not None:
            self.cross += unit * cross[0]
            # The blocks' products are not symmetric, but their sum is, so half of it suffices.
            self.cross = np.where(np.tri(len(self.cross), dtype=bool), self.cross.T, self.cross)
        self.weight += float(unit * mass.sum())

    def add_groups(self, F: DeviceArray, size: int, mass: float) -> None:
        """Pair each row of F, of weight `mass`, with the others in its run of `size` rows.

        With s the sum of a run, its pairs contribute (s s' − Σ φφ') / (size − 1).
        """
        if self.cross is None:
            self._add_rows(F, mass)
        elif size == 2:
            self._add_pairs(F, mass)
        else:
            self.add_part_of_group(F, size, mass)
            sums = _run_sums(F, size)
            self.cross += to_numpy(_product(sums, sums)) * (mass / (size - 1))

    def add_part_of_group(self, F: DeviceArray, size: int, mass: float) -> Array:
        """Add some rows of a large group. Return their share of the sum for `close_group`."""
        total, second = self._add_rows(F, mass)
        if self.cross is not None:
            self.cross -= second * (mass / (size - 1))
        return total * np.sqrt(mass / max(size - 1, 1))

    def close_group(self, total: Array) -> None:
        """Complete a group that was added in parts, given the sum of what they returned."""
        if self.cross is not None:
            self.cross += np.outer(total, total)

    def add_uneven_groups(
        self, F: DeviceArray, size: int, mass: Array, pull: Array, backend: Backend
    ) -> Array:
        """Add runs of `size` rows, in which rows i and j pair with weight pull[i] · pull[j].

        `mass` is each row's total over its pairs. With s = Σ pull · φ over a run, its pairs
        contribute s s' − Σ pull² φφ'. If F is only a part of one run, s s' is left to
        `close_group`. The part's s is returned.
        """
        F = backend.asarray(F, np.float64)  # The difference would lose the light rows in float32.
        root = backend.asarray(np.sqrt(mass))
        scaled = F * root[:, None]
        self.weight += float(mass.sum())
        self.first += to_numpy(root @ scaled)
        self.second += to_numpy(_product(scaled, scaled))
        scaled = F * backend.asarray(pull)[:, None]
        if self.cross is not None:
            self.cross -= to_numpy(_product(scaled, scaled))
            if F.shape[0] >= size:
                sums = _run_sums(scaled, size)
                self.cross += to_numpy(_product(sums, sums))
        return to_numpy(scaled.sum(0))

    def _add_pairs(self, F: DeviceArray, mass: float) -> None:
        """Add runs of two, for which products of a + b and of a − b replace three larger ones."""

        def products(rows: slice) -> tuple[Array, Array, Array]:
            a, b = F[rows][0::2], F[rows][1::2]
            sums, differences = a + b, a - b
            return sums.sum(0), _product(sums, sums), _product(differences, differences)

        total, plus, minus = _sum(_by_block(products, F, run=2))
        self.weight += mass * F.shape[0]
        self.first += mass * total
        self.second += (plus + minus) * (mass / 2)
        if self.cross is not None:
            self.cross += (plus - minus) * (mass / 2)

    def _add_rows(self, F: DeviceArray, mass: float) -> tuple[Array, Array]:
        def products(rows: slice) -> tuple[Array, Array]:
            block = F[rows]
            return block.sum(0), _product(block, block)

        total, second = _sum(_by_block(products, F))
        self.weight += mass * F.shape[0]
        self.first += mass * total
        self.second += mass * second
        return total, second

    def __getstate__(self) -> State:
        # The matrices are most of a stored model, and half of each is redundant.
        half = np.tri(len(self.first), dtype=bool)
        cross = None if self.cross is None else self.cross[half]
        return vars(replace(self, second=self.second[half], cross=cross))

    def __setstate__(self, state: State) -> None:
        vars(self).update(state)
        half = np.tri(len(self.first), dtype=bool)
        for name in ("second", "cross"):
            if state[name] is not None:
                matrix = np.empty(half.shape)
                matrix[half] = matrix.T[half] = state[name]
                setattr(self, name, matrix)


def _product(A: DeviceArray, B: DeviceArray) -> Array:
    """Return A'B. NumPy makes it a symmetric rank-k update when A is B."""
    return to_dense(A.T @ B)


def _upper_product(A: DeviceArray, B: DeviceArray) -> Array:
    """Return a matrix whose upper triangle is that of A'B."""
    if not isinstance(A, np.ndarray):
        return _product(A, B)
    result = np.zeros((A.shape[1],) * 2, dtype=A.dtype)
    for panel in slices(len(result), 192):
        np.matmul(A[:, panel].T, B[:, panel.start :], out=result[panel, panel.start :])
    return result


def _by_block(function: Callable[[slice], T], F: DeviceArray, run: int = 1) -> Iterator[T]:
    """Yield the function's results on blocks of F that keep runs of rows together."""
    n_runs = F.shape[0] // run
    is_small = isinstance(F, np.ndarray) and F.shape[1] <= SMALL
    n_blocks = -(-n_runs // _PRODUCT_ROWS)
    if is_small and n_runs > 1024:
        n_blocks += n_blocks % 2  # Equal blocks in an even number keep two threads busy.
    return thread_map(function, slices(F.shape[0], run * -(-n_runs // n_blocks)), is_small)


def _sum(terms: Iterator[tuple[Array, ...]]) -> list[Array]:
    """Add up tuples of arrays in float64 where they are, and return the sums on the CPU."""
    totals = [astype(array, np.float64) for array in next(terms)]
    for term in terms:
        for total, array in zip(totals, term, strict=True):
            total += array
    return [*map(to_numpy, totals)]


def _run_sums(F: DeviceArray, size: int) -> DeviceArray:
    if not issparse(F):
        return F.reshape(-1, size, F.shape[1]).sum(1)
    n = F.shape[0]
    return sparse.csr_array((np.ones(n), np.arange(n), np.arange(0, n + 1, size))) @ F
