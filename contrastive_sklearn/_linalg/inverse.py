"""Solvers of Lx = b for a graph's Laplacian L, and the choice between them."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, SuperLU, cg, splu

from .._compute import check_fits_in_memory
from .._typing import Array, SparseMatrix

Solve: TypeAlias = Callable[[Array], Array]

#: A hub has over this many times the median degree.
HUB = 30

#: The relative residual of an iterative solve. Eigenvectors are sought to ten times as much.
_RESIDUAL = 1e-11

#: A step preconditioned by a tree costs about this many plain steps.
_TREE_COST = 3

#: A solve may take this many times the steps that were allowed for the trial solve.
_SPARE = 10


def inverse(L: SparseMatrix, null_space: SparseMatrix, mass: Array) -> tuple[Solve, float]:
    """Return a solver of Lx = b for b orthogonal to the null space, and its relative accuracy.

    L has eigenvalues of at most 1, and is a Laplacian normalised by the nodes' `mass`.

    A trial solve chooses the method. Conjugate gradients suit a well-connected graph, whose factors
    would be dense. A spanning tree preconditions them if the graph has chains or uneven weights. On
    a flat mesh they need about 6√n steps, and more on a thinner graph, so those are factorised.
    """
    n = len(mass)
    limit = int(3 * np.sqrt(n))
    system = _ScaledSystem(L, null_space, _SPARE * limit)
    steps = system.count_steps(None, limit)
    entries = _envelope(L) if steps is None else np.inf
    # A flat mesh has an envelope narrower than the square root of its number of entries.
    if entries > n * np.sqrt(L.nnz):
        tree = system.tree_preconditioner(mass)
        if system.count_steps(tree, limit if steps is None else 1 + steps // _TREE_COST):
            return lambda b: system.solve(b, tree), 10 * _RESIDUAL
        if steps is not None:
            return lambda b: system.solve(b, None), 10 * _RESIDUAL
        check_fits_in_memory(
            12 * entries,
            f"Conjugate gradients converge slowly on this graph of {n:,} nodes, and its factors",
            "Drop its weakest edges, or use DiffusionKernel or GraphSmoother with a smooth filter.",
        )
    return factorize(L + 1e-10 * sparse.eye_array(n)).solve, 1e-13


def factorize(matrix: SparseMatrix) -> SuperLU:
    """Return a sparse factorisation of a positive definite matrix."""
    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


class _ScaledSystem:
    """Conjugate gradients on A + NN', where A is L scaled to a unit diagonal and AN = 0.

    On the singular A alone they diverge once rounding leaves a part of b in the null space.
    """

    def __init__(self, L: SparseMatrix, null_space: SparseMatrix, max_steps: int) -> None:
        root = np.sqrt(np.where(L.diagonal() > 0, L.diagonal(), 1))
        # Products are a third faster with the nodes in the order of their counts of edges.
        order = np.argsort(np.diff(L.indptr), kind="stable")
        self.L, self.n, self.order, self.max_steps = L, len(root), order, max_steps
        self.S = sparse.diags_array(1 / root, format="csr")[order]
        self.A = self.S @ L @ self.S.T
        N = sparse.diags_array(root, format="csr")[order] @ null_space
        N = N @ sparse.diags_array(N.power(2).sum(axis=0) ** -0.5)
        self.N = N.toarray() if N.shape[1] == 1 else N.tocsc()
        self.Nt = self.N.T

    def solve(self, b: Array, preconditioner: Solve | None) -> Array:
        """Return x with Lx = b."""
        x, steps = self._run(self.S @ b, preconditioner, self.max_steps)
        if steps is None:
            raise ValueError(
                f"Conjugate gradients did not converge in {self.max_steps:,} steps on the graph of "
                f"{self.n:,} nodes. Narrow the range of its weights, or drop its weakest edges."
            )
        return x @ self.S

    def count_steps(self, preconditioner: Solve | None, limit: int) -> int | None:
        """Return the steps that a random b takes, or None if `limit` are not enough."""
        b = np.random.default_rng(0).standard_normal(self.n)
        return self._run(b - self._null_part(b), preconditioner, limit)[1]

    def tree_preconditioner(self, mass: Array) -> Solve:
        """Return the inverse of A's diagonal and its entries on the heaviest spanning forest."""
        root = sparse.diags_array(np.sqrt(mass), format="csr")
        negated_weights = (root @ self.L @ root)[self.order][:, self.order]
        edges = sparse.triu(negated_weights, 1, format="csr")
        # `minimum_spanning_tree` needs 32-bit indices in older SciPy.
        edges.indices, edges.indptr = sparse.safely_cast_index_arrays(edges)
        forest = csgraph.minimum_spanning_tree(edges) != 0
        # A component that is a tree would be singular, so one of its diagonal entries is raised.
        diagonal = np.ones(self.n)
        diagonal[self.N.argmax(axis=0)] = 2
        tree = (self.A.multiply(forest + forest.T) + sparse.diags_array(diagonal)).tocsr()
        # In this order each node comes before its parent, so the factors have no fill.
        order = csgraph.reverse_cuthill_mckee(tree, symmetric_mode=True)
        back = np.argsort(order)
        factors = splu(tree[order][:, order].tocsc(), "NATURAL", diag_pivot_thresh=0, relax=1)

        def apply(r: Array) -> Array:
            null = self._null_part(r)
            x = factors.solve((r - null)[order])[back]
            return x - self._null_part(x) + null

        return apply

    def _null_part(self, x: Array) -> Array:
        return self.N.dot(self.Nt.dot(x))

    def _run(self, b: Array, preconditioner: Solve | None, limit: int) -> tuple[Array, int | None]:
        shape, steps = self.A.shape, [0]
        A = LinearOperator(shape, lambda x: self.A @ x + self._null_part(x), dtype=float)
        M = preconditioner and LinearOperator(shape, preconditioner, dtype=float)
        x, info = cg(A, b, rtol=_RESIDUAL, maxiter=limit, M=M, callback=lambda _: steps.append(0))
        return x, None if info else len(steps)


def _envelope(matrix: SparseMatrix) -> float:
    """Return a bound on a Cholesky factor's entries: their count in a banded order, hubs last."""
    counts = np.diff(matrix.indptr)
    rest = np.flatnonzero(counts <= HUB * np.median(counts[counts > 1]))
    pattern = (matrix[rest][:, rest] + sparse.eye_array(len(rest))).tocsr()
    order = csgraph.reverse_cuthill_mckee(pattern, symmetric_mode=True)
    pattern = pattern[order][:, order]
    widths = np.arange(len(rest)) - np.minimum.reduceat(pattern.indices, pattern.indptr[:-1])
    return float(widths.sum() + len(counts) * (1 + len(counts) - len(rest)))
