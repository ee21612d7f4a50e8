"""A graph's Laplacian and its smoothest eigenfunctions."""

from functools import cached_property, partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

from .._compute import check_fits_in_memory
from .._typing import Array, SparseMatrix
from .inverse import HUB, inverse
from .signs import fix_signs

#: Up to this many nodes a dense eigendecomposition takes about a second, and is always used.
DENSE_NODES = 2048


class Laplacian:
    """L = D − W, or D^-1/2 (D − W) D^-1/2, of checked weights. An isolated node has a zero row.

    `mass` is the stationary measure of the random walk: 1 per node, or its degree if normalised.
    """

    def __init__(self, W: SparseMatrix, normalized: bool, loops: float = 0.0) -> None:
        self.n = W.shape[0]
        degree = W.sum(axis=1) + loops
        # Loops cancel in D − W. They are dropped before summing, since subtracting a heavy one
        # afterwards would lose the digits of the node's other edges.
        self.edges = W - sparse.diags_array(W.diagonal(), format="csr") if W.trace() else W
        self.mass = np.ones(self.n)
        if normalized and degree.any():
            self.mass = np.where(degree > 0, degree, degree[degree > 0].mean())
        self.rates = self.edges.sum(axis=1) / self.mass
        off_diagonal = self.edges.copy()
        root = 1 / np.sqrt(self.mass)
        counts = np.diff(off_diagonal.indptr)
        off_diagonal.data *= np.repeat(root, counts) * root[off_diagonal.indices]
        self.matrix = sparse.diags_array(self.rates, format="csr") - off_diagonal
        self.normalized = normalized

    @cached_property
    def bound(self) -> float:
        """An upper bound on the eigenvalues, from Gershgorin's discs of D + W scaled by degree."""
        if self.normalized or not self.rates.any():
            return 2.0
        linked = self.rates > 0
        scaled = self.rates / self.rates.max()
        return float((self.rates[linked] + (self.edges @ scaled)[linked] / scaled[linked]).max())

    @cached_property
    def largest(self) -> float:
        """The largest eigenvalue."""
        if self.n <= DENSE_NODES or not self.rates.any():
            return float(self.spectrum[0][-1]) if self.rates.any() else 0.0
        start = np.random.default_rng(0).standard_normal(self.n)
        return float(eigsh(self.matrix, 1, which="LA", v0=start, tol=1e-7)[0][0])

    @cached_property
    def labels(self) -> Array:
        """The connected component of each node."""
        return components(self.edges, self.mass)

    @cached_property
    def null_space(self) -> SparseMatrix:
        """The eigenvectors of the eigenvalue 0: one sparse unit column per component."""
        values = np.sqrt(self.mass / np.bincount(self.labels, self.mass)[self.labels])
        return sparse.csr_array((values, (np.arange(self.n), self.labels)))

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """All eigenvalues, ascending, and orthonormal eigenvectors. The zeros are exact."""
        check_fits_in_memory(
            40 * self.n**2,
            f"The eigenvectors of a graph of {self.n:,} nodes",
            "Use a smooth filter at a moderate scale or fewer components, which need none.",
        )
        null = self.null_space.toarray()
        # The known null space is shifted above the largest eigenvalue, so that rounding cannot mix
        # it with the eigenvectors of small eigenvalues.
        shifted = self.matrix.toarray() + (1.5 * self.bound * null) @ null.T
        mu, V = linalg.eigh(shifted, driver="evd", overwrite_a=True, check_finite=False)
        rest = self.n - null.shape[1]
        return np.r_[np.zeros(null.shape[1]), mu[:rest].clip(0)], np.hstack([null, V[:, :rest]])

    def eigenfunctions(self, k: int) -> tuple[Array, Array]:
        """Return the k smoothest eigenfunctions of the walk, orthonormal under `mass`.

        The constant comes first, then contrasts of each component with the lighter ones.
        """
        k = min(k, self.n)
        check_fits_in_memory(
            48 * self.n * k, f"{k:,} eigenvectors of {self.n:,} nodes", "Lower n_components."
        )
        share = np.bincount(self.labels, self.mass) / self.mass.sum()
        F = contrasts(self.labels, share, min(k, len(share)))
        mu = np.zeros(F.shape[1])
        if k > len(share):
            k -= len(share)
            if self.n <= DENSE_NODES or 8 * k > self.n - len(share):
                values, V = (part[..., len(share) :] for part in self.spectrum)
            else:
                values, V = self._lanczos(k)
            V = settle_ties(values, V, k, 1e-11 * self.bound)
            V *= np.sqrt(self.mass.sum() / self.mass)[:, None]
            mu, F = np.r_[mu, values[:k]], np.hstack([F, V * fix_signs(V)])
        return mu, F

    def _lanczos(self, k: int) -> tuple[Array, Array]:
        """Return the k smallest non-zero eigenpairs, and further copies of the last eigenvalue."""
        values, V = np.empty(0), np.empty((self.n, 0))
        rng = np.random.default_rng(0)
        # With hubs, Lanczos on L itself is too slow to try.
        has_hubs = self.rates.max() > HUB * np.median(self.rates[self.rates > 0])
        invert = partial(inverse, self.matrix / self.bound, self.null_space, self.mass)
        solve, tol = invert() if has_hubs else (None, 1e-13)

        def deflated(x: Array) -> Array:
            x = x - self.null_space @ (self.null_space.T @ x)
            return x - V @ (V.T @ x)

        def apply(x: Array) -> Array:
            if solve is None:
                return deflated(x - self.matrix @ x / self.bound)
            return deflated(solve(deflated(x)))

        # One run can miss copies of a repeated eigenvalue. Later runs search the space orthogonal
        # to the vectors found so far.
        for count in (k, 1, 4, 16, 64):
            operator = LinearOperator((self.n, self.n), apply, dtype=float)
            options = {"which": "LA", "v0": deflated(rng.standard_normal((self.n,)))}
            count = min(count, (self.n - self.null_space.shape[1] - len(values)) // 2)
            ncv = max(2 * count + 1, 40)
            try:
                limit = 10 + 2000 // ncv if solve is None else None
                new = eigsh(operator, count, ncv=ncv, maxiter=limit, tol=tol, **options)[1]
            except ArpackNoConvergence:
                solve, tol = invert()
                new = eigsh(operator, count, ncv=ncv, tol=tol, **options)[1]
            found = np.einsum("ij,ij->j", new, self.matrix @ new).clip(0)
            if len(values) and found.min() > values[k - 1] + 1e-11 * self.bound:
                break
            order = np.argsort(np.r_[values, found], kind="stable")
            values, V = np.r_[values, found][order], np.hstack([V, new])[:, order]
        return values, V


def components(links: SparseMatrix, mass: Array) -> Array:
    """Return the connected component of each node, numbered from the heaviest."""
    labels = csgraph.connected_components(links, directed=False)[1]
    return np.argsort(np.argsort(-np.bincount(labels, mass), kind="stable"))[labels]


def contrasts(labels: Array, share: Array, k: int) -> Array:
    """Return the constant and k − 1 orthonormal contrasts, each of a class with all later ones."""
    j = np.arange(k - 1)
    own, later = share[j], np.cumsum(share[::-1])[::-1][j + 1]
    F = np.ones((len(labels), k))
    F[:, 1:] = (labels[:, None] == j) * later - (labels[:, None] > j) * own
    F[:, 1:] /= np.sqrt(own * later * (own + later))
    return F


def settle_ties(values: Array, V: Array, k: int, tol: float) -> Array:
    """Return k eigenvectors, rotating each eigenspace to a basis independent of the solver."""
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > tol)
    result = V[:, :k].copy()
    for start, stop in zip(starts, [*starts[1:], len(values)], strict=True):
        if start < k and stop - start > 1:
            probes = np.random.default_rng(0).standard_normal((min(stop, k) - start, len(V)))
            Q, R = np.linalg.qr(V[:, start:stop].T @ probes.T)
            result[:, start:stop] = V[:, start:stop] @ (Q * np.sign(np.diag(R)))
    return result
