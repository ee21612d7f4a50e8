"""The smoothest eigenfunctions of a large graph, roughly, in time linear in its edges.

Linked nodes are merged until a dense solve is cheap. On the way back, each level starts from the
coarser one's functions and improves them by Chebyshev-filtered subspace iteration.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from .._compute import NUMPY, Backend, astype, library_of, like, slices, thread_map, to_numpy
from .._typing import Array, DeviceArray, SparseMatrix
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


def rough_eigenfunctions(
    W: SparseMatrix, count: int, block: int, backend: Backend = NUMPY
) -> tuple[Array, Array]:
    """Return what `Laplacian.eigenfunctions` does for a normalised graph, to about 1% of each μ.

    There is the constant and at least `count` functions, if so many exist. They are found in blocks
    that end at `block` times a power of two, so that they do not depend on `count`. The functions
    are left on the backend.
    """
    sizes = [block + 1]
    while sizes[-1] <= min(count, W.shape[0]):
        sizes.append(2 * sizes[-1] - 1)
    mass = W.sum(axis=1)
    n, labels = len(mass), components(W, mass)
    shares = np.bincount(labels, mass) / mass.sum()
    if n <= EXACT_NODES or len(shares) >= sizes[-1]:
        mu, F = Laplacian(W, normalized=True).eigenfunctions(sizes[-1])
        return mu, backend.asarray(F)
    mu, F = np.zeros(len(shares)), backend.asarray(contrasts(labels, shares, len(shares)))
    root = backend.asarray(np.sqrt(mass / mass.sum())[:, None], np.float32)
    V, S = astype(F, np.float32) * root, backend.asarray(_normalised(W))
    for size in sorted({min(size, n) for size in sizes if size > len(shares)}):
        U = _subspace(W, S, min(size + SPARE_VECTORS, n), backend)
        U -= V @ (V.T @ U)
        values, U = _rayleigh_ritz(S, U, U.shape[1] - V.shape[1])
        U = U[:, : size - V.shape[1]]
        U *= like(fix_signs(to_numpy(U[:: n // 2048 + 1])), U)
        mu, V = np.r_[mu, values[: U.shape[1]].clip(0)], backend.xp.hstack([V, U])
    return mu, backend.xp.hstack([F, V[:, len(shares) :] / root])


def _normalised(W: SparseMatrix) -> SparseMatrix:
    """Return S = D^-1/2 W D^-1/2 in float32. The Laplacian is L = I − S."""
    scale = 1 / np.sqrt(W.sum(axis=1))
    data = (W.data * scale[W.indices] * scale.repeat(np.diff(W.indptr))).astype(np.float32)
    return sparse.csr_array((data, W.indices, W.indptr), W.shape)


def _subspace(W: SparseMatrix, S: DeviceArray, size: int, backend: Backend) -> Array:
    """Return orthonormal vectors that nearly span the lowest `size` of W's Laplacian."""
    n, rng = W.shape[0], np.random.default_rng(0)
    if n <= 6 * size:
        V = linalg.eigh(-_normalised(W).toarray(), driver="evd", check_finite=False)[1]
        return backend.asarray(np.ascontiguousarray(V[:, :size]))
    labels, coarse = _merged(W, rng)
    if coarse.shape[0] > 6 * size:
        again, coarse = _merged(coarse, rng)
        labels = again[labels]
    V = _subspace(coarse, backend.asarray(_normalised(coarse)), size, backend)[labels]
    V *= like(np.sqrt(W.sum(axis=1) / coarse.sum(axis=1)[labels])[:, None], V)
    if V.shape[1] < size:
        noise = rng.standard_normal((n, size - V.shape[1]), np.float32) / n**0.5
        V = backend.xp.hstack([V, like(noise, V)])
    # The steps between merged nodes are rough, and a few products smooth them.
    values, V = _rayleigh_ritz(S, _filtered(S, V, 0.3, 4), size)
    for _ in range(MOST_ROUNDS):
        cut, before = float(np.clip(values[-1], 1e-6, 1.5)), values
        degree = int(np.clip(3 / np.sqrt(cut), 2, HIGHEST_DEGREE))
        values, V = _rayleigh_ritz(S, _filtered(S, V, cut, degree), size)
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


def _filtered(S: DeviceArray, V: Array, cut: float, degree: int) -> Array:
    """Return p(L) V, for the Chebyshev polynomial p that is within ±1 from `cut` to 2."""
    xp, scale = library_of(V), 4 / (2 - cut)
    doubled = S * scale

    def of_columns(columns: slice) -> None:
        before = V[:, columns] + 0
        now = (doubled @ before + scale * cut / 2 * before) / 2
        for _ in range(degree - 1):
            after = doubled @ now
            after -= before
            after += xp.multiply(now, scale * cut / 2, out=before)
            before, now = now, after
        V[:, columns] = now

    list(thread_map(of_columns, _by_columns(V)))
    return V


def _by_columns(V: Array) -> list[slice]:
    """Return the columns that each thread takes. Small or distant arrays are taken whole."""
    return [*slices(V.shape[1], 44 if library_of(V) is np and len(V) > 1000 else V.shape[1])]


def _rayleigh_ritz(S: DeviceArray, V: Array, size: int) -> tuple[Array, Array]:
    """Return L's eigenpairs, ascending, in the `size` directions that V spans best."""
    xp, parts = library_of(V), list(slices(len(V), 4096))

    def products(columns: slice) -> Array:
        own = V[:, columns] + 0
        both = xp.hstack([own, own - S @ own])
        summed = sum(astype(V[rows].T @ both[rows], np.float64) for rows in parts)
        return to_numpy(summed).reshape(V.shape[1], 2, -1)

    gram, energy = np.concatenate([*thread_map(products, _by_columns(V))], 2).swapaxes(0, 1)
    # Columns that the filter has magnified are scaled down, so that they hide no others.
    scale = 1 / np.sqrt(np.maximum(gram.diagonal(), 1))
    lengths, axes = np.linalg.eigh(gram * scale * scale[:, None])
    axes = scale[:, None] * axes[:, -size:] / np.sqrt(lengths[-size:].clip(1e-7))
    values, turn = np.linalg.eigh(axes.T @ energy @ axes)
    return values, V @ like(axes @ turn, V)
