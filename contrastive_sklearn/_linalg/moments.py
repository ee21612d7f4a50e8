"""Weighted sums of features over positive pairs. They add, so batches and workers can merge."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._utils.backend import NUMPY, Backend
from .._utils.chunks import slices, to_dense
from .._utils.types import Array, Matrix

#: Rows per matrix product. Float32 rounding grows with it; the sum of products is in float64.
_PRODUCT_ROWS = 4096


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
        )

    def about(self, origin: Array) -> tuple[Array, Array | None]:
        """Return E[ψ(a)ψ(a)'] and E[ψ(a)ψ(b)'] for ψ = φ − origin."""
        mean = self.first / self.weight
        change = np.outer(mean - origin, mean - origin) - np.outer(mean, mean)
        cross = None if self.cross is None else self.cross / self.weight + change
        return self.second / self.weight + change, cross

    def add_graph(self, F: Matrix, joint: Matrix, backend: Backend = NUMPY) -> None:
        """Add the pairs of a symmetric sparse matrix of weights between the rows of F."""
        mass = joint.sum(axis=1)
        joint = joint.astype(self.dtype)
        for rows in slices(F.shape[0], _PRODUCT_ROWS):
            block = F[rows]
            root = np.sqrt(mass[rows]).astype(self.dtype)
            scaled = block * backend.asarray(root[:, None])
            self.first += backend.to_numpy(backend.asarray(root) @ scaled)
            self.second += _product(scaled, scaled)
            if self.cross is not None:
                _add_upper(self.cross, block, backend.asarray(joint[rows]) @ F)
        if self.cross is not None:
            # The blocks' products are not symmetric, but their sum is, so half of it suffices.
            self.cross = np.triu(self.cross) + np.triu(self.cross, 1).T
        self.weight += float(mass.sum())

    def add_groups(self, F: Matrix, size: int, mass: float) -> None:
        """Pair each row of F, of weight `mass`, with the others in its run of `size` rows.

        With s the sum of a run, its pairs contribute (s s' − Σ φφ') / (size − 1).
        """
        if self.cross is None:
            self._add_rows(F, mass)
        elif size == 2:
            # Two symmetric products over the pairs replace three.
            for rows in slices(F.shape[0], 2 * _PRODUCT_ROWS):
                a, b = F[rows][0::2], F[rows][1::2]
                sums, differences = a + b, a - b
                plus, minus = _product(sums, sums), _product(differences, differences)
                self.second += (plus + minus) * (mass / 2)
                self.cross += (plus - minus) * (mass / 2)
                self.first += mass * _column_sums(sums)
            self.weight += mass * F.shape[0]
        else:
            self.add_part_of_group(F, size, mass)
            sums = _run_sums(F, size)
            self.cross += _product(sums, sums) * (mass / (size - 1))

    def add_part_of_group(self, F: Matrix, size: int, mass: float) -> Array:
        """Add rows of a group too large for one batch; return their sum, for `close_group`."""
        total, second = self._add_rows(F, mass)
        if self.cross is not None:
            self.cross -= second * (mass / (size - 1))
        return total

    def close_group(self, total: Array, size: int, mass: float) -> None:
        """Complete a group that was added in parts, given the sum of all its rows."""
        if self.cross is not None:
            self.cross += np.outer(total, total) * (mass / (size - 1))

    def _add_rows(self, F: Matrix, mass: float) -> tuple[Array, Array]:
        total, second = np.zeros_like(self.first), np.zeros_like(self.second)
        for rows in slices(F.shape[0], _PRODUCT_ROWS):
            block = F[rows]
            total += _column_sums(block)
            second += _product(block, block)
        self.weight += mass * F.shape[0]
        self.first += mass * total
        self.second += mass * second
        return total, second

    def __getstate__(self) -> dict[str, Any]:
        # The matrices are most of a stored model, and half of each is redundant.
        half = np.tri(len(self.first), dtype=bool)
        cross = None if self.cross is None else self.cross[half]
        return vars(replace(self, second=self.second[half], cross=cross))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        half = np.tri(len(self.first), dtype=bool)
        for name in ("second", "cross"):
            if state[name] is not None:
                matrix = np.empty(half.shape)
                matrix[half] = matrix.T[half] = state[name]
                setattr(self, name, matrix)


def _product(A: Matrix, B: Matrix) -> Array:
    """Return A'B. NumPy makes it a symmetric rank-k update when A is B."""
    return to_dense(Backend.to_numpy(A.T @ B))


def _add_upper(total: Array, A: Matrix, B: Matrix) -> None:
    """Add to `total` at least the upper triangle of A'B."""
    width = len(total) if sparse.issparse(A) else 256
    for panel in slices(len(total), width):
        total[panel, panel.start :] += _product(A[:, panel], B[:, panel.start :])


def _column_sums(F: Matrix) -> Array:
    return Backend.to_numpy(F.sum(0)).astype(np.float64)


def _run_sums(F: Matrix, size: int) -> Matrix:
    if not sparse.issparse(F):
        return F.reshape(-1, size, F.shape[1]).sum(1)
    n = F.shape[0]
    return sparse.csr_array((np.ones(n), np.arange(n), np.arange(0, n + 1, size))) @ F
