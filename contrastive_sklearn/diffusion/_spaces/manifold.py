"""What the spaces that are solved by finite elements share."""

from abc import abstractmethod
from dataclasses import astuple
from typing import Any

import numpy as np
from scipy import special

from ..._input import check_integer
from ..._typing import Array, SparseMatrix
from ..._utils import warn
from ...exceptions import KernelWarning
from .._filters import Filter
from .._manifolds.spectrum import ElementSpectrum
from .._manifolds.splines import Splines
from .._manifolds.triangles import Triangles
from .base import ExpandedSpace, SpaceFunctions, shares, time_for_trace

#: A kernel leaves out the eigenfunctions with less than this share of the largest weight.
_NEGLIGIBLE = 1e-7
#: By default, a kernel on more than `_ALL_UP_TO` elements uses at most `_MOST_EIGENPAIRS` terms.
_ALL_UP_TO, _MOST_EIGENPAIRS = 4096, 1024


class Manifold(ExpandedSpace):
    """A space whose kernel is a sum over the eigenpairs of its finite elements."""

    n_eigenpairs: int | None
    _element_type: type[Splines | Triangles]

    @abstractmethod
    def _elements(self) -> Splines | Triangles:
        """Return the elements. Calling them gives the value of each one at some points."""

    @abstractmethod
    def _matrices(self) -> tuple[SparseMatrix, SparseMatrix]:
        """Return their stiffness and mass matrices."""

    def _spectrum(self) -> ElementSpectrum:
        return self._cached("spectrum", lambda: ElementSpectrum(*self._matrices()))

    def _n_connected_components(self) -> int:
        return self._spectrum().n_parts

    def _default_time(self, width: int) -> float:
        spectrum = self._spectrum()
        mu = spectrum.eigenvalues(spectrum.n_parts + 63)[spectrum.n_parts - 1 :]
        return time_for_trace(lambda t: special.logsumexp(-t * mu), len(mu), 1 / mu[1])

    def _basis(self, width: int, n: int) -> SpaceFunctions:
        spectrum = self._spectrum()
        data = spectrum.eigenvectors(n), astuple(self._elements())
        return SpaceFunctions(self, spectrum.eigenvalues(n), data)

    def _evaluate(self, A: Array, data: tuple[Array, tuple[Any, ...]]) -> Array:
        # The elements are rebuilt from their stored arrays, since the table has a row for each.
        table, arrays = data
        return self._cached("stored elements", lambda: self._element_type(*arrays))(A) @ table

    def _log_weights(self, g: Filter) -> Array:
        """Return log g(μ) for the eigenvalues that the kernel sums over."""
        spectrum = self._spectrum()
        if self.n_eigenpairs is not None:
            return g._log(spectrum.eigenvalues(check_integer(self.n_eigenpairs, "n_eigenpairs")))
        most = spectrum.n if spectrum.n <= _ALL_UP_TO else _MOST_EIGENPAIRS
        log_g = g._log(spectrum.grid)
        last = np.flatnonzero(log_g >= log_g.max() + np.log(_NEGLIGIBLE))[-1]
        count = spectrum.count_below(spectrum.grid[min(last + 1, len(log_g) - 1)])
        return g._log(spectrum.eigenvalues(min(count + 1, most)))

    def _features(self, A: Array, g: Filter) -> Array:
        log_g, spectrum = self._log_weights(g), self._spectrum()
        weights = shares(log_g)
        if self.n_eigenpairs is None:
            # The threshold is subtracted, so the kernel does not jump when a term drops out.
            weights = np.trim_zeros((weights - _NEGLIGIBLE * weights.max()).clip(0), "b")
        scales = np.sqrt(weights * np.exp(special.logsumexp(log_g)) / spectrum.volume)
        return self._elements()(A) @ spectrum.eigenvectors(len(weights)) * scales

    def _log_scale(self, A: Array, g: Filter) -> float:
        return float(special.logsumexp(self._log_weights(g)) - np.log(self._spectrum().volume))

    def _warn_if_unresolved(self, g: Filter) -> None:
        log_g, n = self._log_weights(g), self._spectrum().n
        last = min(n // 2, len(log_g) - 1)  # The upper half of the spectrum is inaccurate.
        is_coarse, weight = last == n // 2, np.exp(log_g[last] - log_g.max())
        # Setting `n_eigenpairs` accepts a cut spectrum, but not elements that are too coarse.
        if weight > 0.01 and (is_coarse or self.n_eigenpairs is None):
            remedy = "refine the space" if is_coarse else "raise n_eigenpairs"
            warn(
                f"This {type(self).__name__} resolves {last + 1:,} eigenfunctions, and the filter "
                f"still gives the last {weight:.0%} of its largest weight, so the kernel is "
                f"inaccurate at short distances. Use a longer time, {remedy}, or set n_eigenpairs "
                f"to at most {n // 2:,} to accept a cut spectrum.",
                KernelWarning,
            )
