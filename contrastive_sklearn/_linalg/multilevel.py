"""The smoothest eigenfunctions of a large graph, roughly, in time linear in its edges.

Linked nodes are merged until a dense solve is cheap. On the way back, each level starts from the
coarser one's functions and improves them by Chebyshev-filtered subspace iteration.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from .._utils import Array, SparseMatrix, slices, thread_map
from .laplacian import Laplacian, components, contrasts
from .signs import fix_signs

#: Up to this many nodes, the exact solve is as fast.
EXACT_NODES = 300
#: These further vectors are iterated and dropped, since the last ones converge slowly.
SPARE_VECTORS = 7
#: A level ends once a round lowers the leading eigenvalues by under this share, or after so many
#: rounds. The degree of a round's polynomial is limited too, which keeps the time linear.
SETTLED = 0.1
MOST_ROUNDS = 5
HIGHEST_DEGREE = 32


def rough_eigenfunctions(W: SparseMatrix, count: int, block: int) -> tuple[Array, Array]:
    """Return what `Laplacian.eigenfunctions` does for a normalised graph, to about 1% of each μ.

    There is the constant and at least `count` functions, if so many exist. They are found in blocks
    that end at `block` times a power of two, so that they do not depend on `count`.
    """
    sizes = [block + 1]
    while sizes[-1] <= min(count, W.shape[0]):
        sizes.append(2 * sizes[-1] - 1)
    mass = W.sum(axis=1)
    n, labels = len(mass), components(W, mass)
    shares = np.bincount(labels, mass) / mass.sum()
    if n <= EXACT_NODES or len(shares) >= sizes[-1]:
        return Laplacian(W, normalized=True).eigenfunctions(sizes[-1])
    mu, F = np.zeros(len(shares)), contrasts(labels, shares, len(shares))
    root = np.sqrt(mass / mass.sum())[:, None].astype(np.float32)
    V, L = F.astype(np.float32) * root, _normalised(W)
    for size in sorted({min(size, n) for size in sizes if size > len(shares)}):
        U = _subspace(W, L, min(size + SPARE_VECTORS, n))
        U -= V @ (V.T @ U)
        values, U = _rayleigh_ritz(L, U, U.shape[1] - V.shape[1])
        U = U[:, : size - V.shape[1]]
        U *= fix_signs(U[:: n // 2048 + 1])
        mu, V = np.r_[mu, values[: U.shape[1]].clip(0)], np.hstack([V, U])
    return mu, np.hstack([F, V[:, len(shares) :] / root])


def _normalised(W: SparseMatrix) -> SparseMatrix:
    """Return I − D^-1/2 W D^-1/2 in float32."""
    scale = 1 / np.sqrt(W.sum(axis=1))
    data = (W.data * scale[W.indices] * scale.repeat(np.diff(W.indptr))).astype(np.float32)
    S = sparse.csr_array((data, W.indices, W.indptr), W.shape)
    return sparse.eye_array(len(scale), dtype=np.float32, format="csr") - S


def _subspace(W: SparseMatrix, L: SparseMatrix, size: int) -> Array:
    """Return orthonormal vectors that nearly span the lowest `size` of W's Laplacian L."""
    n, rng = W.shape[0], np.random.default_rng(0)
    if n <= 6 * size:
        return linalg.eigh(L.toarray(), driver="evd", check_finite=False)[1][:, :size]
    labels, coarse = _merged(W, rng)
    if coarse.shape[0] > 6 * size:
        again, coarse = _merged(coarse, rng)
        labels = again[labels]
    V = _subspace(coarse, _normalised(coarse), size)[labels]
    V *= np.sqrt(W.sum(axis=1) / coarse.sum(axis=1)[labels]).astype(np.float32)[:, None]
    if V.shape[1] < size:
        V = np.hstack([V, rng.standard_normal((n, size - V.shape[1]), np.float32) / n**0.5])
    # The steps between merged nodes are rough, and a few products smooth them.
    values, V = _rayleigh_ritz(L, _filtered(L, V, 0.3, 4), size)
    for _ in range(MOST_ROUNDS):
        cut, before = float(np.clip(values[-1], 1e-6, 1.5)), values
        degree = int(np.clip(3 / np.sqrt(cut), 2, HIGHEST_DEGREE))
        values, V = _rayleigh_ritz(L, _filtered(L, V, cut, degree), size)
        if (before - values < SETTLED * (values + 0.05 * cut))[: size // 2].all():
            break
    return V


def _merged(W: SparseMatrix, rng: np.random.Generator) -> tuple[Array, SparseMatrix]:
    """Merge each node with the neighbour it is most tied to. Return the labels and their graph."""
    n = W.shape[0]
    own = np.repeat(np.arange(n, dtype=W.indices.dtype), np.diff(W.indptr))
    # Light neighbours are preferred, so that the merged nodes have like sizes. The random factor
    # breaks ties, which rounding would otherwise decide.
    pull = (1 + 1e-3 * rng.random(n)) / W.sum(axis=1)
    ties = np.where(own == W.indices, 0, W.data * pull[W.indices])
    is_best = ties == np.maximum.reduceat(ties, W.indptr[:-1])[own]
    chosen = sparse.csr_array((np.ones(is_best.sum()), (own[is_best], W.indices[is_best])), W.shape)
    labels = connected_components(chosen, directed=False)[1]
    return labels, sparse.csr_array((W.data, (labels[own], labels[W.indices])))


def _filtered(L: SparseMatrix, V: Array, cut: float, degree: int) -> Array:
    """Return p(L) V for the Chebyshev polynomial p that is within ±1 from `cut` to 2."""
    centre = (1 + cut / 2) * sparse.eye_array(L.shape[0], dtype=np.float32, format="csr")
    doubled = (centre - L) * np.float32(4 / (2 - cut))

    def of_columns(columns: slice) -> None:
        before = np.ascontiguousarray(V[:, columns])
        now = doubled @ before / 2
        for _ in range(degree - 1):
            before, now = now, np.subtract(doubled @ now, before, out=before)
        V[:, columns] = now

    list(thread_map(of_columns, slices(V.shape[1], 44), L.nnz > 20_000))
    return V


def _rayleigh_ritz(L: SparseMatrix, V: Array, size: int) -> tuple[Array, Array]:
    """Return L's eigenpairs, ascending, in the `size` directions that V spans best. Changes V."""

    def products(rows: slice) -> Array:
        return np.array([V[rows].T @ V[rows], V[rows].T @ (L[rows] @ V)], np.float64)

    parts = list(slices(len(V), 4096))
    gram, energy = sum(thread_map(products, parts), np.zeros((2, 1, 1)))
    # Columns that the filter has magnified are scaled down, so that they hide no others.
    scale = 1 / np.sqrt(np.maximum(gram.diagonal(), 1))
    lengths, axes = linalg.eigh(gram * scale * scale[:, None])
    axes = scale[:, None] * axes[:, -size:] / np.sqrt(lengths[-size:].clip(1e-7))
    values, turn = linalg.eigh(axes.T @ energy @ axes)
    turn = (axes @ turn).astype(np.float32)
    list(thread_map(lambda rows: np.copyto(V[rows, :size], V[rows] @ turn), parts))
    return values, V[:, :size]
