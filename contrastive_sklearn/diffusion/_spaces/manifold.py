"""What the spaces that are solved by finite elements share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import special

from ..._storage import stored_as
from ..._utils import Array, Matrix, SparseMatrix, check_integer, warn
from ...exceptions import KernelWarning
from .._filters import Filter
from .._manifolds.spectrum import ElementSpectrum
from .base import Eigenfunctions, Space, shares, time_for_trace

#: A function that returns the value of every element at each of some points.
Elements: TypeAlias = Callable[[Array], SparseMatrix]

#: A kernel leaves out the eigenfunctions with less than this share of the largest weight.
_NEGLIGIBLE = 1e-7
#: By default a kernel may use all eigenpairs of up to so many elements, and so many of more.
_ALL_UP_TO, _MOST_EIGENPAIRS = 4096, 1024


class Manifold(Space):
    """A space whose kernel is a sum over the eigenpairs of its finite elements."""

    n_eigenpairs: int | None

    @abstractmethod
    def _elements(self) -> Elements:
        """Return the elements."""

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

    def _basis(self, width: int, n: int) -> Eigenfunctions:
        spectrum = self._spectrum()
        return ElementFunctions(spectrum.eigenvalues(n), spectrum.eigenvectors(n), self._elements())

    def _log_weights(self, g: Filter) -> Array:
        """Return log g(μ) as far as it matters, or for as many eigenvalues as are allowed."""
        spectrum = self._spectrum()
        if self.n_eigenpairs is not None:
            return g._log(spectrum.eigenvalues(check_integer(self.n_eigenpairs, "n_eigenpairs")))
        most = spectrum.n if spectrum.n <= _ALL_UP_TO else _MOST_EIGENPAIRS
        log_g = g._log(spectrum.grid)
        last = np.flatnonzero(log_g >= log_g.max() + np.log(_NEGLIGIBLE))[-1]
        count = spectrum.count_below(spectrum.grid[min(last + 1, len(log_g) - 1)])
        return g._log(spectrum.eigenvalues(min(count + 1, most)))

    def _features(self, A: Array, g: Filter) -> Array:
        """Return rows whose inner products are the kernel."""
        log_g, spectrum = self._log_weights(g), self._spectrum()
        weights = shares(log_g)
        if self.n_eigenpairs is None:  # A subtraction keeps the kernel continuous in its time.
            weights = np.trim_zeros((weights - _NEGLIGIBLE * weights.max()).clip(0), "b")
        scales = np.sqrt(weights * np.exp(special.logsumexp(log_g)) / spectrum.volume)
        return self._elements()(A) @ spectrum.eigenvectors(len(weights)) * scales

    def _kernel(self, A: Array, B: Array, g: Filter, normalize: bool) -> Array:
        F = self._features(A if A is B else np.vstack([A, B]), g)
        if normalize:
            F /= np.linalg.norm(F, axis=1, keepdims=True)
        return F[: len(A)] @ F[-len(B) :].T

    def _log_diagonal(self, A: Array, g: Filter) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(np.square(self._features(A, g)).sum(axis=1))

    def _log_scale(self, A: Array, g: Filter) -> float:
        return float(special.logsumexp(self._log_weights(g)) - np.log(self._spectrum().volume))

    def _warn_if_unresolved(self, g: Filter) -> None:
        log_g, n = self._log_weights(g), self._spectrum().n
        last = min(n // 2, len(log_g) - 1)  # The upper half of the spectrum is inaccurate.
        if self.n_eigenpairs is None and (weight := np.exp(log_g[last] - log_g.max())) > 0.01:
            remedy = "refine the space" if last == n // 2 else "raise n_eigenpairs"
            warn(
                f"This {type(self).__name__} resolves {last + 1:,} eigenfunctions, and the filter "
                f"still gives the last {weight:.0%} of its largest weight, so the kernel is "
                f"inaccurate at short distances. Use a longer time, {remedy}, or set n_eigenpairs "
                "to accept a cut spectrum.",
                KernelWarning,
            )


@stored_as("element_functions")
class ElementFunctions(Eigenfunctions):
    """Eigenfunctions held as one row of coefficients for each element."""

    def __init__(self, eigenvalues: Array, table: Array, elements: Elements) -> None:
        self.eigenvalues = eigenvalues
        self.table = table
        self.elements = elements

    def __call__(self, A: Matrix) -> Array:
        return self.elements(np.asarray(A)) @ self.table
