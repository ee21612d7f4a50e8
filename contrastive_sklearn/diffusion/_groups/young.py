"""Representation theory of the symmetric group: partitions, characters and Young's matrices.

A permutation x is the row (x(0), ..., x(n−1)), and xy applies y first. s_i exchanges i and i + 1.
"""

from collections import Counter
from functools import lru_cache
from math import factorial, prod
from typing import TypeAlias

import numpy as np

from ..._typing import Array

Shape: TypeAlias = tuple[int, ...]


@lru_cache(maxsize=1024)
def partitions(n: int, largest: int | None = None) -> tuple[Shape, ...]:
    """Return the partitions of n in descending lexicographic order, from (n,) to (1, ..., 1)."""
    if n == 0:
        return ((),)
    firsts = range(min(n, largest or n), 0, -1)
    return tuple((first, *rest) for first in firsts for rest in partitions(n - first, first))


def _corners(shape: Shape) -> list[tuple[Shape, int]]:
    """Return each shape with one cell fewer, and the content (column − row) of that cell."""
    return [
        (tuple(filter(None, (*shape[:row], length - 1, *shape[row + 1 :]))), length - 1 - row)
        for row, length in enumerate(shape)
        if row + 1 == len(shape) or shape[row + 1] < length
    ]


@lru_cache(maxsize=4096)
def dimension(shape: Shape) -> int:
    """Return the number of standard tableaux, which is the size of the representation."""
    return sum(dimension(smaller) for smaller, _ in _corners(shape)) if shape else 1


def transposition_eigenvalue(shape: Shape) -> int:
    """Return n(n − 1)/2 − Σ (column − row), the Laplacian's eigenvalue under all transpositions."""
    n = sum(shape)
    content = sum(length * (length - 1) // 2 - row * length for row, length in enumerate(shape))
    return n * (n - 1) // 2 - content


def class_size(cycles: Shape) -> int:
    """Return the number of permutations with these cycle lengths."""
    return factorial(sum(cycles)) // prod(k**m * factorial(m) for k, m in Counter(cycles).items())


def character_column(cycles: Shape) -> Array:
    """Return χ(cycles) of every partition, by the Murnaghan–Nakayama rule."""
    n = sum(cycles)
    values = _add_strips(n, cycles)
    padded = (shape + (0,) * (n - len(shape)) for shape in partitions(n))
    beads = (sum(1 << (part + n - 1 - row) for row, part in enumerate(p)) for p in padded)
    return np.array([values.get(key, 0) for key in beads], dtype=float)


@lru_cache(maxsize=4096)
def _add_strips(n: int, cycles: Shape) -> dict[int, int]:
    """Return the character at `cycles` of each shape, by adding one border strip per cycle.

    A shape is a bit mask with n bits set, called beads. Adding a strip of length k moves one bead k
    places up to a free place, and changes the sign once for each bead that it passes.
    """
    if not cycles:
        return {(1 << n) - 1: 1}
    length, result = cycles[0], Counter[int]()
    for beads, value in _add_strips(n, cycles[1:]).items():
        movable = beads & ~(beads >> length)
        while movable and value:
            bead = movable & -movable
            passed = (beads & ((bead << length) - 2 * bead)).bit_count()
            result[beads ^ bead ^ (bead << length)] += -value if passed % 2 else value
            movable ^= bead
    return dict(result)


@lru_cache(maxsize=256)
def _tableaux(shape: Shape) -> tuple[tuple[int, ...], ...]:
    """Return standard tableaux as the contents of their cells, grouped by the last cell."""
    if not shape:
        return ((),)
    return tuple((*t, content) for smaller, content in _corners(shape) for t in _tableaux(smaller))


@lru_cache(maxsize=256)
def _generators(shape: Shape) -> tuple[tuple[Array, Array, Array], ...]:
    """Return Young's orthogonal matrix of each s_i: diagonal, off-diagonal and its column.

    The s_i act on the tableaux from the last entry backwards, so that the permutations which fix
    0, a contiguous run in lexicographic order, are block diagonal.
    """
    tableaux = _tableaux(shape)
    index = {t: i for i, t in enumerate(tableaux)}
    result = []
    for k in reversed(range(sum(shape) - 1)):
        diagonal = np.array([1 / (t[k + 1] - t[k]) for t in tableaux])
        swapped = ((*t[:k], t[k + 1], t[k], *t[k + 2 :]) for t in tableaux)
        partner = np.array([index.get(t, i) for i, t in enumerate(swapped)])
        result.append((diagonal[:, None], np.sqrt(1 - diagonal**2)[:, None], partner))
    return tuple(result)


def swap(shape: Shape, i: int, V: Array) -> Array:
    """Return ρ(s_i) V for a matrix or a stack of matrices."""
    diagonal, off_diagonal, partner = _generators(shape)[i]
    return diagonal * V + off_diagonal * V[..., partner, :]


def represent(shape: Shape, X: Array, V: Array) -> Array:
    """Return ρ(x) V for each row x, with shape (n_rows, dimension, n_columns)."""
    X, result = X.copy(), np.repeat(V[None], len(X), axis=0)
    # Each exchange of a bubble sort takes one factor s_i off the right of x.
    for stop in range(X.shape[1] - 1, 0, -1):
        for i in range(stop):
            rows = np.flatnonzero(X[:, i] > X[:, i + 1])
            X[rows, i], X[rows, i + 1] = X[rows, i + 1], X[rows, i]
            result[rows] = swap(shape, i, result[rows])
    return result


def adjacent_laplacian(shape: Shape) -> Array:
    """Return Σ (I − ρ(s_i))."""
    identity = np.eye(dimension(shape))
    return sum((identity - swap(shape, i, identity) for i in range(sum(shape) - 1)), 0 * identity)


def cosets(shape: Shape) -> list[tuple[Shape, slice, Array]]:
    """Return each smaller shape, its block, and that block's columns of ρ(s_{j−1} ... s_0)."""
    matrices = [np.eye(dimension(shape))]
    for i in range(sum(shape) - 1):
        matrices.append(swap(shape, i, matrices[-1]))
    stack, start, result = np.array(matrices), 0, []
    for smaller, _ in _corners(shape):
        block = slice(start, start + dimension(smaller))
        result.append((smaller, block, np.ascontiguousarray(stack[:, :, block])))
        start = block.stop
    return result
