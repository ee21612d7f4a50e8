"""The symmetric groups."""

from math import factorial

import numpy as np

from ..._typing import Array
from . import young
from .base import Group


class Symmetric(Group):
    """The permutations of n items, with Young's orthogonal representations."""

    def __init__(self, n: int) -> None:
        self.order, self.width = factorial(n), n
        self.shapes = young.partitions(n)
        self.cycle_types, self.n_classes = self.shapes[::-1], len(self.shapes)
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
        return [young.dimension(shape) for shape in self.shapes]

    def classes(self) -> tuple[Array, Array]:
        items = np.arange(self.width)
        elements = [
            np.concatenate([np.roll(part, -1) for part in np.split(items, np.cumsum(cycles)[:-1])])
            for cycles in self.cycle_types
        ]
        return np.array(elements), np.array([young.class_size(c) for c in self.cycle_types])

    def quotient_class(self, A: Array, B: Array) -> Array:
        # The numbers of fixed points of the first n/2 powers determine the cycle type, because at
        # most one cycle is longer than n/2.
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
        return np.array([young.character_column(self.cycle_types[c]) for c in distinct])[inverse]

    def represent(self, A: Array) -> list[Array]:
        return [young.represent(s, A, np.eye(young.dimension(s))) for s in self.shapes]

    def transform(self, f: Array) -> Array:
        # Clausen's recursion joins the transforms on k cosets of S_{k−1} into one on S_k.
        level: dict[young.Shape, Array] = {(1,): f.reshape(-1, 1, 1)}
        for k in range(2, self.width + 1):
            below, level = level, {}
            for shape in young.partitions(k):
                columns = [
                    np.hstack(list(R)) @ below[smaller].reshape(-1, k * R.shape[2], R.shape[2])
                    for smaller, _, R in young.cosets(shape)
                ]
                level[shape] = np.concatenate(columns, axis=2)
        return np.hstack([block.reshape(len(f), -1) for block in level.values()])

    def inverse_transform(self, F: Array) -> Array:
        parts = np.split(F, np.cumsum(np.square(self.dimensions))[:-1], axis=1)
        level = dict(zip(self.shapes, parts, strict=True))
        for k in range(self.width, 1, -1):
            above, level = level, {}
            for shape, entries in above.items():
                for smaller, block, R in young.cosets(shape):
                    _, d, size = R.shape
                    columns = entries.reshape(-1, d, d)[:, :, block]
                    part = (d / (k * size) * np.hstack(list(R)).T) @ columns
                    level[smaller] = level.get(smaller, 0) + part.reshape(-1, size, size)
        return level[(1,)].reshape(len(F), -1)

    def random(self, size: int, rng: np.random.Generator) -> Array:
        return rng.permuted(np.tile(np.arange(self.width), (size, 1)), axis=1)


def _quotients(A: Array, B: Array) -> Array:
    """Return b a⁻¹ for permutations, with shape (n_items, len(A), len(B))."""
    return np.ascontiguousarray(B.T, dtype=np.int8)[np.argsort(A, axis=1).T]
