"""Filters: non-negative functions g(μ) of a Laplacian's eigenvalues."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._input import check_integer, check_number
from .._storage import Estimator
from .._typing import Array

#: The default time on a graph lets a walker take about this many steps.
DEFAULT_STEPS = 5.0

#: What `filter=` takes: a `Filter`, a function of the eigenvalues, or None for `Heat()`.
FilterLike: TypeAlias = Callable[[Array], ArrayLike] | None


class Spectrum(Protocol):
    """What a filter asks of a space, in order to fill in the parameters left as None."""

    def _default_time(self, width: int) -> float: ...

    def _spectral_bound(self, width: int) -> float: ...


class Filter(Estimator, metaclass=ABCMeta):
    """Base class of the filters: non-negative functions g(μ) of a Laplacian's eigenvalues.

    The hooks of a `Space` receive a *settled* filter, in which the parameters have been checked and
    None has been replaced by the space's default. They call it, as `g(eigenvalues)`.

    Notes
    -----
    A plain function can be passed wherever a filter is taken. Subclass `Filter` when the function
    has parameters to search, or defaults that depend on the space. Store the parameters unchanged
    in `__init__`, and write two hooks.

    `_on(space, width)`
        Return a settled copy. `space` answers `_default_time(width)` and `_spectral_bound(width)`.
        It is None when there is no space, and the eigenvalues then lie in [0, 2]. Settling a filter
        a second time must not change it.
    `_log(mu)`
        Return log g(μ) of a settled filter, as an array of the shape of `mu`, with minus infinity
        where g is zero. On a wide spectrum, g itself would underflow.
    """

    #: Whether g is known to have no jumps or kinks, so that a polynomial approximates it well.
    _is_smooth = True

    def __call__(self, eigenvalues: ArrayLike) -> Array:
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
    def _on(self, space: Spectrum | None, width: int) -> Filter: ...

    @abstractmethod
    def _log(self, mu: Array) -> Array: ...

    def _signed(self, mu: Array, dtype: type) -> Array:
        """Return g(μ) for smoothing in `dtype`, where negative values are allowed."""
        return np.exp(self._log(mu))

    def _heat_time(self) -> float | None:
        """Return t if the settled filter is exp(−tμ), for which many spaces have closed forms."""
        return None

    def _resolvent_weight(self) -> float | None:
        """Return b if the settled filter is 1 / (1 + bμ), which a linear solve can apply."""
        return None

    def _eigenvalue_limit(self) -> float:
        """Return the largest eigenvalue that the `_log` of a settled filter accepts."""
        return np.inf

    def _tunable(self, space: Spectrum, width: int | None) -> tuple[str, float] | None:
        """Return the name and value of the parameter that a Gaussian process learns, if any.

        `width` is None if the space takes its dimension from X.
        """
        return None

    def _refusal(self, owner: str, reason: str) -> ValueError:
        """Return the error to raise when `owner` cannot use this filter but can use `Heat`."""
        return ValueError(f"{owner} cannot take {self!r}: {reason}. Use Heat.")


class Heat(Filter):
    """The heat filter g(μ) = exp(−tμ), which every space takes.

    Parameters
    ----------
    t : float, default=None
        The diffusion time. None means the space's `default_time`, or 5 in `weighting=Heat()`.
    scale : float, default=1.0
        Multiplies the time. Search it, with `t=None`, to try multiples of the default.

    Examples
    --------
    >>> from contrastive_sklearn.diffusion import Heat
    >>> Heat(0.5)([0.0, 2.0]).round(3)
    array([1.   , 0.368])
    """

    def __init__(self, t: float | None = None, *, scale: float = 1.0) -> None:
        self.t = t
        self.scale = scale

    def _on(self, space: Spectrum | None, width: int) -> Heat:
        scale = check_number(self.scale, "scale", above=True)
        if self.t is None:
            return Heat(scale * (DEFAULT_STEPS if space is None else space._default_time(width)))
        return Heat(scale * check_number(self.t, "t", above=True))

    def _log(self, mu: Array) -> Array:
        return -self._heat_time() * mu

    def _heat_time(self) -> float:
        assert self.t is not None
        return self.t

    def _tunable(self, space: Spectrum, width: int | None) -> tuple[str, float]:
        if self.t is None and width is None:
            return "scale", check_number(self.scale, "scale", above=True)
        return "t", self._on(space, width or 1)._heat_time()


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

    def __init__(self, steps: int = 2, a: float | None = None) -> None:
        self.steps = steps
        self.a = a

    def _on(self, space: Spectrum | None, width: int) -> RandomWalk:
        steps = check_integer(self.steps, "steps")
        bound = 2.0 if space is None else space._spectral_bound(width)
        if not np.isfinite(bound):
            raise ValueError(
                f"{type(space).__name__} cannot take RandomWalk: its eigenvalues have no upper "
                "bound, so a − μ turns negative for every a. Use Heat."
            )
        return RandomWalk(steps, bound if self.a is None else check_number(self.a, "a", above=True))

    def _log(self, mu: Array) -> Array:
        a = self._eigenvalue_limit()
        if mu.max(initial=0) > a * (1 + 1e-6):
            raise ValueError(
                f"RandomWalk needs a to be at least the largest eigenvalue, {mu.max():.8g}, or "
                f"its weights may be negative; got a={a:g}. Raise a, or leave it as None."
            )
        with np.errstate(divide="ignore"):
            return self.steps * np.log(np.maximum(a - mu, 0))

    def _signed(self, mu: Array, dtype: type) -> Array:
        a, steps = self._eigenvalue_limit(), self.steps
        if steps * np.log(np.abs(a - mu).max()) > np.log(np.finfo(dtype).max) - 10:
            raise ValueError(
                f"(a − μ)^{steps} overflows {np.dtype(dtype)} at a={a:g}. Use fewer steps, or a "
                f"function that divides by a, such as lambda mu: (1 - mu / {a:g}) ** {steps}."
            )
        return (a - mu) ** steps

    def _eigenvalue_limit(self) -> float:
        assert self.a is not None
        return self.a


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

    def _on(self, space: Spectrum | None, width: int) -> RegularizedLaplacian:
        return RegularizedLaplacian(check_number(self.sigma, "sigma", above=True))

    def _log(self, mu: Array) -> Array:
        return -np.log1p(self.sigma**2 * mu)

    def _resolvent_weight(self) -> float:
        return self.sigma**2

    def _tunable(self, space: Spectrum, width: int | None) -> tuple[str, float]:
        return "sigma", check_number(self.sigma, "sigma", above=True)


class CallableFilter(Filter):
    """A user's function of the eigenvalues, checked on every call."""

    _is_smooth = False

    def __init__(self, function: Callable[[Array], ArrayLike]) -> None:
        self.function = function

    def _on(self, space: Spectrum | None, width: int) -> CallableFilter:
        return self

    def __repr__(self) -> str:
        return "a callable filter"

    def _signed(self, mu: Array, dtype: type) -> Array:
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
        weights = self._signed(mu, float)
        if weights.min(initial=0) < -1e-12 * weights.max(initial=0):
            raise ValueError(
                f"filter is negative ({weights.min():g}) at the eigenvalue "
                f"{mu.flat[weights.argmin()]:g}, so its kernel would be indefinite. Clip it at 0."
            )
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(weights, 0))


def as_filter(filter: object) -> Filter:
    """Return any form of `filter=` as a `Filter`."""
    if filter is None:
        return Heat()
    if isinstance(filter, type) or not callable(filter):
        raise ValueError(
            "filter must be Heat(), RandomWalk(), RegularizedLaplacian() or a function of an "
            f"array of eigenvalues; got {filter!r}."
        )
    return filter if isinstance(filter, Filter) else CallableFilter(filter)


def heat_time(g: Filter, owner: str, reason: str) -> float:
    """Return the time of a settled heat filter, refusing any other filter."""
    if (t := g._heat_time()) is None:
        raise g._refusal(owner, reason)
    return t
