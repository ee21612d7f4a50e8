"""Filters: non-negative functions g(μ) of a Laplacian's eigenvalues."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from .._storage import Estimator
from .._utils import Array, check_integer, check_number

#: The default time on a graph lets a walker take about this many steps.
DEFAULT_STEPS = 5.0


class Spectrum(Protocol):
    """What a filter asks of a space, in order to fill in the parameters left as None."""

    def _default_time(self, width: int) -> float: ...

    def _spectral_bound(self, width: int) -> float: ...


class Filter(Estimator, metaclass=ABCMeta):
    """Base class of the filters."""

    def __call__(self, eigenvalues: Any) -> Array:
        """Return the weight g(μ) of each eigenvalue μ.

        A parameter left as None takes its value for a normalised Laplacian, with μ in [0, 2].

        Parameters
        ----------
        eigenvalues : array-like
            Eigenvalues of a Laplacian.

        Returns
        -------
        weights : ndarray of the same shape
            Non-negative weights.
        """
        return np.exp(self._on(None, 1)._log(np.asarray(eigenvalues, dtype=float)))

    @abstractmethod
    def _on(self, space: Spectrum | None, width: int) -> "Filter":
        """Return a checked copy with every parameter settled for the space."""

    @abstractmethod
    def _log(self, mu: Array) -> Array:
        """Return log g(μ) of a settled filter. Logarithms keep wide spectra within range."""


class Heat(Filter):
    """The heat filter g(μ) = exp(−tμ), which every space takes.

    Parameters
    ----------
    t : float, default=None
        The diffusion time. None means the space's `default_time`, which never depends on the
        rows. Without a space, as in `weighting=Heat()`, None means 5.
    scale : float, default=1.0
        Multiplies the time. Search it, with `t=None`, to try multiples of the default.

    Examples
    --------
    >>> Heat(0.5)([0.0, 2.0]).round(3)
    array([1.   , 0.368])
    """

    def __init__(self, t: Any = None, *, scale: float = 1.0) -> None:
        self.t = t
        self.scale = scale

    def _on(self, space: Spectrum | None, width: int) -> "Heat":
        scale = check_number(self.scale, "scale", above=True)
        if self.t is None:
            return Heat(scale * (DEFAULT_STEPS if space is None else space._default_time(width)))
        return Heat(scale * check_number(self.t, "t", above=True))

    def _log(self, mu: Array) -> Array:
        return -self.t * mu


class RandomWalk(Filter):
    """The p-step random walk filter g(μ) = (a − μ)^p, for spaces with a bounded spectrum.

    Parameters
    ----------
    steps : int, default=2
        The number of steps p. Points more than p edges apart get a kernel of zero.
    a : float, default=None
        At least the largest eigenvalue; more makes the walk lazier. None means the space's bound
        on its eigenvalues, which is 2 for a normalised Laplacian and without a space.
    """

    def __init__(self, steps: int = 2, a: Any = None) -> None:
        self.steps = steps
        self.a = a

    def _on(self, space: Spectrum | None, width: int) -> "RandomWalk":
        steps = check_integer(self.steps, "steps")
        bound = 2.0 if space is None else space._spectral_bound(width)
        if not np.isfinite(bound):
            raise ValueError(
                f"{type(space).__name__} cannot take RandomWalk: its eigenvalues have no upper "
                "bound, so a − μ turns negative for every a. Use Heat."
            )
        return RandomWalk(steps, bound if self.a is None else check_number(self.a, "a", above=True))

    def _log(self, mu: Array) -> Array:
        if mu.max(initial=0) > self.a * (1 + 1e-6):
            raise ValueError(
                f"RandomWalk needs a to be at least the largest eigenvalue, {mu.max():.8g}, or "
                f"its weights may be negative; got a={self.a:g}. Raise a, or leave it as None."
            )
        with np.errstate(divide="ignore"):
            return self.steps * np.log(np.maximum(self.a - mu, 0))


class RegularizedLaplacian(Filter):
    """The filter g(μ) = 1 / (1 + σ²μ), for discrete spaces.

    Under a normalised Laplacian this is personalised PageRank, with a restart probability of
    1 / (1 + σ²).

    Parameters
    ----------
    sigma : float, default=1.0
        The strength of smoothing.
    """

    def __init__(self, sigma: float = 1.0) -> None:
        self.sigma = sigma

    def _on(self, space: Spectrum | None, width: int) -> "RegularizedLaplacian":
        return RegularizedLaplacian(check_number(self.sigma, "sigma", above=True))

    def _log(self, mu: Array) -> Array:
        return -np.log1p(self.sigma**2 * mu)


class CallableFilter(Filter):
    """A user's function of the eigenvalues, checked on every call."""

    def __init__(self, function: Callable[[Array], Any]) -> None:
        self.function = function

    def _on(self, space: Spectrum | None, width: int) -> "CallableFilter":
        return self

    def signed(self, mu: Array) -> Array:
        """Return the function's values, which may be negative."""
        weights = np.asarray(self.function(mu.copy()), dtype=float)
        if weights.shape != mu.shape:
            raise ValueError(
                f"filter must return one weight per eigenvalue; given shape {mu.shape} it "
                f"returned shape {weights.shape}. Write it with NumPy's elementwise functions."
            )
        if not np.isfinite(weights).all():
            raise ValueError(
                f"filter is not finite at the eigenvalue {mu[~np.isfinite(weights)][0]:g}. Shift "
                "it away from its pole, as in 1 / (0.01 + mu)."
            )
        return weights

    def _log(self, mu: Array) -> Array:
        weights = self.signed(mu)
        if weights.min(initial=0) < -1e-12 * weights.max(initial=0):
            raise ValueError(
                f"filter is negative ({weights.min():g}) at the eigenvalue "
                f"{mu.flat[weights.argmin()]:g}, so its kernel would be indefinite. Clip it at 0."
            )
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(weights, 0))


def settle(filter: Any, space: Spectrum | None, width: int) -> Filter:
    """Return any form of `filter=` as a filter with every parameter settled for the space."""
    if filter is None:
        filter = Heat()
    if isinstance(filter, type) or not callable(filter):
        raise ValueError(
            "filter must be Heat(), RandomWalk(), RegularizedLaplacian() or a function of an "
            f"array of eigenvalues; got {filter!r}."
        )
    return (filter if isinstance(filter, Filter) else CallableFilter(filter))._on(space, width)


def column_scales(filter: Any, space: Spectrum, width: int, eigenvalues: Array) -> Array:
    """Return √g(μ) for each column of a transformer, which also takes `filter="unit"`."""
    if isinstance(filter, str) and filter == "unit":
        return np.ones(len(eigenvalues))
    return np.exp(settle(filter, space, width)._log(eigenvalues) / 2)


def heat_time(g: Filter, owner: str, reason: str) -> float:
    """Return the time of a settled heat filter, refusing any other filter."""
    if not isinstance(g, Heat):
        name = "a callable filter" if isinstance(g, CallableFilter) else type(g).__name__
        raise ValueError(f"{owner} cannot take {name}: {reason}. Use Heat.")
    return float(g.t)
