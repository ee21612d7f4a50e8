"""A weighted, undirected graph as a space."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..._compute import rows_per_chunk, slices, to_dense
from ..._input import Adjacency, check_adjacency, check_choice, check_ids
from ..._linalg import DENSE_NODES, Laplacian
from ..._typing import Array, Matrix, SparseMatrix
from .._chebyshev import apply_series, chebyshev_series
from .._filters import DEFAULT_STEPS, Filter, Heat
from .base import Space, SpaceFunctions, penalty, shares

#: Up to this many nodes the eigenvectors are so cheap that polynomials are never tried.
_SMALL = 512


class Graph(Space):
    """The nodes of a weighted, undirected graph. X is one column of node ids, counted from 0.

    The Laplacian is L = D − W, with D the diagonal matrix of degrees, and the kernel of a filter
    g is g(L). Small or dense graphs are diagonalised once, and clones share the result. On large
    sparse graphs only the columns asked for are computed, by Chebyshev polynomials.

    Parameters
    ----------
    adjacency : {array-like, sparse matrix} of shape (n_nodes, n_nodes), or networkx graph
        Non-negative edge weights W. It is read once: do not change it in place afterwards.
    normalized : bool, default=False
        Use D^-1/2 L D^-1/2, whose eigenvalues lie in [0, 2].
    symmetrize : bool, default=False
        Average a directed graph with its transpose, rather than refuse it.

    Examples
    --------
    >>> from contrastive_sklearn.diffusion import Graph
    >>> Graph([[0, 2], [2, 0]]).default_time()
    2.5
    """

    _max_norm_points = np.inf
    #: The weight of a loop that is added to each node. `GraphSmoother` sets it.
    _loops = 0.0

    def __init__(
        self, adjacency: Adjacency, normalized: bool = False, *, symmetrize: bool = False
    ) -> None:
        self.adjacency = adjacency
        self.normalized = normalized
        self.symmetrize = symmetrize

    def _weights(self) -> SparseMatrix:
        return check_adjacency(self.adjacency, self.symmetrize)

    def _laplacian(self) -> Laplacian:
        check_choice(self.normalized, "normalized", (False, True))
        return self._cached(
            "laplacian", lambda: Laplacian(self._weights(), self.normalized, self._loops)
        )

    def _width(self) -> int:
        return 1

    def _points(self, X: Matrix) -> Array:
        return check_ids(to_dense(X), self._laplacian().n, "Node ids")

    def _default_time(self, width: int) -> float:
        L = self._laplacian()
        return DEFAULT_STEPS / (1.0 if L.normalized else float(L.rates.mean()) or 1.0)

    def _spectral_bound(self, width: int) -> float:
        return self._laplacian().bound

    def _n_states(self, width: int) -> int:
        return self._laplacian().n

    def _states(self, width: int) -> Array:
        return np.arange(self._laplacian().n)[:, None]

    def _n_connected_components(self) -> int:
        return self._laplacian().labels.max() + 1

    def _basis(self, width: int, n: int) -> SpaceFunctions:
        return SpaceFunctions(self, *self._laplacian().eigenfunctions(n))

    def _evaluate(self, A: Array, table: Array) -> Array:
        return table[A[:, 0]]

    def _series(self, g: Filter, n_columns: int) -> tuple[float, Array] | None:
        """Return a bound on μ and g's series up to it, or None if eigenvectors serve better."""
        L = self._laplacian()
        if L.n <= _SMALL or (not g._is_smooth and L.n <= DENSE_NODES):
            return None
        bound = min(L.bound, g._eigenvalue_limit())
        if bound < L.bound:
            g._log(np.array([L.largest]))  # This raises if an eigenvalue does exceed the limit.
        series = chebyshev_series(lambda mu: np.exp(g._log(mu)), bound, 1e-14)
        if series is None:
            return None
        cost = len(series) * n_columns * (L.matrix.nnz + 4 * L.n)
        # The comparison favours eigenvectors, since they are cached and make later calls cheap.
        if cost > 0.25 * L.n**3 and L.n <= 8 * DENSE_NODES:
            return None
        return bound, series

    def _entries(self, g: Filter, n_columns: int) -> Callable[[Array, Array], Array]:
        """Return a function from two lists of nodes to those rows and columns of g(L)."""
        L = self._laplacian()
        if (polynomial := self._series(g, n_columns)) is not None:
            identity = sparse.eye_array(L.n, format="csc")
            return lambda a, b: apply_series(L.matrix, *polynomial, identity[:, b], a)
        mu, V = L.spectrum
        log_g = g._log(mu)
        kept = np.flatnonzero(shares(log_g) > 1e-24)
        roots = np.exp(log_g[kept] / 2)

        def product(a: Array, b: Array) -> Array:
            left = V[np.ix_(a, kept)] * roots
            return left @ (left if a is b else V[np.ix_(b, kept)] * roots).T

        return product

    def _kernel(self, A: Array, B: Array, g: Filter, normalize: bool) -> Array:
        if len(B) > len(A):
            return np.ascontiguousarray(self._kernel(B, A, g, normalize).T)
        symmetric = np.array_equal(A, B)
        nodes, inverse = np.unique(B[:, 0], return_inverse=True)
        if len(nodes) == len(B):  # With no repeats, B's own order saves reordering K.
            nodes = B[:, 0]
        K = self._entries(g, len(nodes))(nodes if symmetric else A[:, 0], nodes)
        if symmetric:
            _mirror(K)
        if len(nodes) < len(B):
            K = K[np.ix_(inverse, inverse)] if symmetric else K[:, inverse]
        if normalize:
            diagonals = [np.diag(K)] * 2 if symmetric else [self._diagonal(P, g) for P in (A, B)]
            K /= np.outer(*map(np.sqrt, diagonals))
        return K

    def _diagonal(self, A: Array, g: Filter) -> Array:
        nodes, inverse = np.unique(A[:, 0], return_inverse=True)
        entries = self._entries(g, len(nodes))
        chunks = (nodes[span] for span in slices(len(nodes), 512))
        return np.hstack([entries(chunk, chunk).diagonal().copy() for chunk in chunks])[inverse]

    def _log_diagonal(self, A: Array, g: Filter) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self._diagonal(A, g).clip(0))

    def _squared_norm(self, states: Array, F: Array, g: Filter) -> Array:
        L = self._laplacian()
        if L.n > DENSE_NODES and g._eigenvalue_limit() >= L.bound:
            # A polynomial's error is relative to its largest value, so 1/g must not vary too much.
            log_g = g._log(np.linspace(0, L.bound, 1025))
            if log_g.max() - log_g.min() < 16:
                series = chebyshev_series(lambda mu: np.exp(-g._log(mu)), L.bound, 1e-14)
                if series is not None:
                    return (F * apply_series(L.matrix, L.bound, series, F)).sum(axis=0)
        mu, V = L.spectrum
        return penalty(V.T @ F, g._log(mu))

    def _log_transition(self, A: Array, B: Array, t: float) -> Array:
        L = self._laplacian()
        a, b = A[:, 0], B[:, 0]
        result = np.log(np.maximum(self._kernel(A, B, Heat(t), False), 1e-18))
        result += (np.log(L.mass[b]) - np.log(L.mass[a])[:, None]) / 2
        result[L.labels[a][:, None] != L.labels[b]] = -np.inf
        return result

    def _walk(self, A: Array, t: float, rng: np.random.Generator) -> Array:
        L = self._laplacian()
        if L.n > DENSE_NODES or t * L.rates.max() < 100:
            return self._jump(A[:, 0].copy(), t, rng)[:, None]
        # For a long walk, drawing the end from its distribution is cheaper than taking every step.
        ends = np.empty_like(A)
        for rows in slices(len(A), rows_per_chunk(40 * L.n)):
            nodes, inverse = np.unique(A[rows, 0], return_inverse=True)
            cdf = np.exp(self._log_transition(nodes[:, None], self._states(1), t)).cumsum(axis=1)
            draws = rng.random(len(inverse)) * cdf[inverse, -1]
            ends[rows, 0] = (cdf[inverse] <= draws[:, None]).sum(axis=1)
        return ends

    def _jump(self, nodes: Array, t: float, rng: np.random.Generator) -> Array:
        """Take every step: wait for an exponential time, then pick an edge by its weight."""
        L = self._laplacian()
        if t * L.rates.mean() > 1e6:
            raise ValueError(
                f"A walk of time {t:g} on this graph takes about {t * L.rates.mean():.0e} steps, "
                "too many to follow. Lower t: it scales inversely with the edge weights."
            )
        indptr = L.edges.indptr
        cdf = self._cached(
            "cdf",
            lambda: np.cumsum(
                np.r_[0, L.edges.data / np.repeat(L.rates * L.mass, np.diff(indptr))]
            ),
        )
        moving, left = np.arange(len(nodes)), np.full(len(nodes), t)
        while len(moving):
            rate, wait = L.rates[nodes[moving]], rng.standard_exponential(len(moving))
            jumps = wait < rate * left
            moving, left = moving[jumps], left[jumps] - wait[jumps] / rate[jumps]
            first, last = indptr[nodes[moving]], indptr[nodes[moving] + 1] - 1
            edge = np.searchsorted(cdf, cdf[first] + rng.random(len(moving)), side="right") - 1
            nodes[moving] = L.edges.indices[edge.clip(first, last)]
        return nodes


def _mirror(K: Array) -> None:
    """Copy the lower triangle over the upper, tile by tile, so that K is exactly symmetric."""
    for span in slices(len(K), 128):
        K[span, span.stop :] = K[span.stop :, span].T
        K[span, span] = (K[span, span] + K[span, span].T) / 2
