"""The smallest eigenpairs of a Laplacian that is given by finite elements."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, eigsh

from ..._linalg import fix_signs
from ..._utils import Array, SparseMatrix, check_fits_in_memory, serial_if
from .._graphs.inverse import factorize
from .._graphs.laplacian import contrasts, settle_ties

#: Eigenvalues that differ by less than this factor count as equal.
_TIE = 1e-8


class _Found(NamedTuple):
    """Non-zero eigenpairs, ascending. No eigenvalue is missing among the first `n_certain`."""

    values: Array
    vectors: Array
    n_certain: int


class ElementSpectrum:
    """Solves S v = μ M v, for a stiffness matrix S and a mass matrix M, as far as it is asked to.

    The elements must sum to 1, so that the constant function has the coefficients 1.
    """

    def __init__(self, stiffness: SparseMatrix, mass: SparseMatrix) -> None:
        self.n = mass.shape[0]
        self.volume = float(mass.sum())
        # Under this M, eigenvectors have a mean square of 1 whatever the units of the manifold.
        self._mass = mass / self.volume
        ratios = stiffness.diagonal() / mass.diagonal()
        #: A value that is safely above the largest eigenvalue.
        self.top = 100 * float(ratios.max())
        self._unit = float(np.median(ratios)) / self.n
        self._shifted = stiffness / (self._unit * self.volume) + self._mass
        labels = csgraph.connected_components(mass, directed=False)[1]
        share = np.bincount(labels, self._mass.sum(axis=1))
        order = np.argsort(-share, kind="stable")
        self._labels, self._share = np.argsort(order)[labels], share[order]
        self.n_parts = len(share)
        self._found = _Found(np.empty(0), np.empty((self.n, 0)), 0)

    def eigenvalues(self, k: int) -> Array:
        """Return the k smallest eigenvalues, or all if there are fewer. The zeros are exact."""
        return np.r_[np.zeros(self.n_parts), self._at_least(k).values][:k]

    def eigenvectors(self, k: int) -> Array:
        """Return their vectors: the constant, contrasts of the parts, and then the others."""
        null = contrasts(self._labels, self._share, min(k, self.n_parts))
        if k <= self.n_parts:
            return null
        values, V, _ = self._at_least(k)
        V = settle_ties(np.log(values), V, k - self.n_parts, _TIE)
        return np.hstack([null, V * fix_signs(V)])

    def _at_least(self, k: int) -> _Found:
        found, k = self._found, min(k, self.n) - self.n_parts
        while found.n_certain < k:
            # One run of Lanczos can miss copies of an eigenvalue, so a short run always follows.
            count = max(k - len(found.values), 0) + 4
            is_dense = 6 * (len(found.values) + count + self.n_parts) > self.n
            self._found = found = self._all() if is_dense else self._more(found, count)
        return found

    def _all(self) -> _Found:
        check_fits_in_memory(
            48 * self.n**2,
            f"All eigenfunctions of {self.n:,} elements",
            "Ask for fewer, or use a coarser mesh.",
        )
        # The largest 1 / (1 + μ) are accurate even if tiny cells make other μ enormous.
        inverse, V = linalg.eigh(self._mass.toarray(), self._shifted.toarray(), driver="gvd")
        kept = np.flatnonzero(inverse > 1e-14)[::-1][self.n_parts :]
        values = (1 / inverse[kept] - 1) * self._unit
        return _Found(values, V[:, kept] / np.sqrt(inverse[kept]), self.n)

    def _more(self, found: _Found, count: int) -> _Found:
        """Return the eigenpairs with the `count` smallest of those that are orthogonal to them."""
        check_fits_in_memory(
            48 * self.n * (len(found.values) + count),
            f"{len(found.values) + count:,} eigenfunctions of {self.n:,} elements",
            "Ask for fewer, or use a coarser mesh.",
        )
        M, known, solve = self._mass, found.vectors, factorize(self._shifted).solve
        null = sparse.csr_array((self._share[self._labels] ** -0.5, (range(self.n), self._labels)))

        def deflated(x: Array) -> Array:
            weighted = M @ x
            return x - null @ (weighted @ null) - known @ (weighted @ known)

        inverse = LinearOperator(M.shape, lambda b: deflated(solve(b)), dtype=float)
        start = deflated(np.random.default_rng(len(found.values)).standard_normal(self.n))
        with serial_if(True):  # The idle threads of NumPy's and SciPy's BLAS would compete.
            shifted, V = eigsh(self._shifted, count, M, 0, v0=start, tol=1e-11, OPinv=inverse)
        new = (shifted - 1) * self._unit
        n_certain = int(np.count_nonzero(found.values < new.min() * (1 - _TIE)))
        order = np.argsort(values := np.r_[found.values, new], kind="stable")
        return _Found(values[order], np.hstack([known, V])[:, order], n_certain)
