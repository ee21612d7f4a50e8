"""The smallest eigenpairs of a Laplacian that is given by finite elements."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from ..._compute import check_fits_in_memory, serial_if
from ..._linalg import components, contrasts, factorize, fix_signs, settle_ties
from ..._typing import Array, SparseMatrix

#: Eigenvalues with a relative difference under this count as equal.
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
        self._unit = float(np.median(ratios)) / self.n
        #: A fine grid of μ, from 0 to well above the largest eigenvalue.
        self.grid = np.r_[0, np.geomspace(1e-6 * self._unit, 100 * ratios.max(), 4096)]
        self._shifted = stiffness / (self._unit * self.volume) + self._mass
        self._weights = self._mass.sum(axis=1)
        self._labels = components(mass, self._weights)
        self._share = np.bincount(self._labels, self._weights)
        self.n_parts = len(self._share)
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

    def count_below(self, mu: float) -> int:
        """Return the number of eigenvalues under μ, without finding any that are not yet known."""
        values, _, n_certain = self._found
        if n_certain and (n_certain == self.n or mu <= values[n_certain - 1]):
            return self.n_parts + int(np.searchsorted(values, mu))
        # By Sylvester's law of inertia, it is the number of negative pivots of S − μM.
        factors = factorize(self._shifted - (1 + mu / self._unit) * self._mass)
        return int(np.count_nonzero(factors.U.diagonal() < 0))

    def _at_least(self, k: int) -> _Found:
        """Return the non-zero eigenpairs, after finding more if the first k are not all known."""
        found, k = self._found, min(k, self.n) - self.n_parts
        while found.n_certain < k:
            count = max(k - len(found.values), len(found.values) // 4) + 8
            is_dense = 6 * (len(found.values) + count + self.n_parts) > self.n
            total = self.n if is_dense else len(found.values) + count
            check_fits_in_memory(
                48 * self.n * total,
                f"{total:,} eigenfunctions of {self.n:,} elements",
                "Ask for fewer, or use a coarser mesh.",
            )
            self._found = found = self._all() if is_dense else self._more(found, count)
        return found

    def _all(self) -> _Found:
        # The solve is for 1 / (1 + μ), so small μ stay accurate if tiny cells make others enormous.
        inverse, V = linalg.eigh(self._mass.toarray(), self._shifted.toarray(), driver="gvd")
        kept = np.flatnonzero(inverse > 1e-14)[::-1][self.n_parts :]
        values = (1 / inverse[kept] - 1) * self._unit
        return _Found(values, V[:, kept] / np.sqrt(inverse[kept]), self.n)

    def _more(self, found: _Found, count: int) -> _Found:
        """Return the eigenpairs found so far, together with the next `count`."""
        M, known, solve = self._mass, found.vectors, factorize(self._shifted).solve

        def deflated(x: Array) -> Array:
            x = x - (np.bincount(self._labels, self._weights * x) / self._share)[self._labels]
            return x - known @ (M @ x @ known) if known.size else x

        # The matrix is symmetric, and SuperLU solves with the transpose a little faster.
        inverse = LinearOperator(M.shape, lambda b: deflated(solve(b, "T")), dtype=float)
        start = deflated(np.random.default_rng(len(found.values)).standard_normal(self.n))
        with serial_if(known.size > 0):  # The threads of NumPy's and SciPy's BLAS would compete.
            options = {"v0": start, "ncv": 3 * count // 2 + 16, "tol": 1e-11, "OPinv": inverse}
            shifted, V = eigsh(self._shifted, count, M, sigma=0, **options)
        new = (shifted - 1) * self._unit
        order = np.argsort(values := np.r_[found.values, new], kind="stable")
        values, V = values[order], np.hstack([known, V])[:, order]
        # Lanczos finds the smallest remaining eigenvalue, but can miss copies of later ones. Those
        # under the last clear gap are complete if their number is the one that `count_below` gives.
        n_certain = int(np.count_nonzero(values < new.min() * (1 - _TIE)))
        for last in np.flatnonzero(np.diff(np.log(values)) > 1e-4)[-1:]:
            if self.count_below(values[last : last + 2].mean()) == self.n_parts + last + 1:
                n_certain = max(n_certain, int(last) + 1)
        return _Found(values, V, n_certain)
