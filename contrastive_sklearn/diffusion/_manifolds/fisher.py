"""The Fisher information of a family of distributions, from its log density."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._storage import stored_as
from ..._typing import Array

LogDensity = Callable[[Array, Array], ArrayLike]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
#: A cell of the quadrature is dropped if its log mass is this far below that of the largest.
_NEGLIGIBLE = 30.0
#: A step in a parameter should change the log density by about this much. Central differences then
#: have a relative error near 1e-9.
_STEP = 3e-5


def fisher_metric(
    log_density: LogDensity,
    *,
    outcomes: ArrayLike | None = None,
    interval: tuple[float, float] | None = None,
    sample: Callable[[Array], ArrayLike] | None = None,
) -> Callable[[ArrayLike], Array]:
    """Return the Fisher metric G(θ) = E[∇ log p ∇ log p'] of a family, for `Riemannian`.

    Derivatives are taken by central differences. Give exactly one of `outcomes`, `interval` and
    `sample`, which says how the expectation over x is taken.

    Parameters
    ----------
    log_density : callable
        `log_density(x, theta)` returns log p(x | θ), normalised, with one value for each entry
        along the first axis of the array x. `theta` is an array of shape (n_parameters,).
    outcomes : array-like of shape (n_outcomes, ...), default=None
        The values of a discrete x, to be summed over. Of infinitely many, list the likely ones.
    interval : (float, float), default=None
        The range of a continuous scalar x, to be integrated over. Its ends may be infinite.
    sample : callable, default=None
        `sample(theta)` returns draws of any kind of x, to be averaged over. Let it use the same
        seed at every θ, so that the metric is smooth. The relative error is about √(2 / n_draws).

    Returns
    -------
    metric : callable
        It takes θ, and returns an array of shape (n_parameters, n_parameters). It can be pickled
        if the functions given here can.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import norm
    >>> from contrastive_sklearn.diffusion import fisher_metric
    >>> G = fisher_metric(lambda x, theta: norm.logpdf(x, *theta), interval=(-np.inf, np.inf))
    >>> G([3.0, 0.5]).diagonal().round(6)
    array([4., 8.])
    """
    if not callable(log_density) or not (sample is None or callable(sample)):
        raise ValueError("log_density must be a function of x and theta, and sample one of theta.")
    if sum(given is not None for given in (outcomes, interval, sample)) != 1:
        raise ValueError(
            "Give exactly one of `outcomes` for a discrete family, `interval` for a continuous "
            "scalar one, such as (-numpy.inf, numpy.inf), and `sample` for any other."
        )
    if interval is not None and not (np.shape(interval) == (2,) and interval[0] < interval[1]):
        raise ValueError(f"interval must be a pair (low, high) with low < high; got {interval!r}.")
    listed = None if outcomes is None else np.atleast_1d(np.array(outcomes))
    return _FisherMetric(log_density, listed, interval, sample)


@stored_as("fisher_metric")
@dataclass(eq=False, repr=False)
class _FisherMetric:
    log_density: LogDensity
    outcomes: Array | None
    interval: tuple[float, float] | None
    sample: Callable[[Array], ArrayLike] | None

    def __repr__(self) -> str:
        return f"fisher_metric({getattr(self.log_density, '__name__', self.log_density)})"

    def __call__(self, parameters: ArrayLike) -> Array:
        theta = np.array(parameters, dtype=np.float64).ravel()
        with np.errstate(all="ignore"):  # The search evaluates the density far into its tails.
            x, mass = self._distribution(theta)
            scores = np.array([self._score(x, mass, theta, i) for i in range(len(theta))])
        G = scores * mass @ scores.T
        # The mean score of a true density is 0, up to the error of the sample.
        if self.sample is not None and ((scores @ mass) ** 2 > 36 * G.diagonal() / len(x)).any():
            raise ValueError(
                f"At theta={theta.tolist()}, the draws of `sample` do not fit log_density. Check "
                "that both describe one distribution, and that log_density is normalised."
            )
        return G

    def _log(self, x: Array, theta: Array) -> Array:
        values = np.asarray(self.log_density(x, theta.copy()), dtype=np.float64)
        if values.size != len(x):
            raise ValueError(
                f"log_density must return one value for each of the {len(x)} entries of x; got "
                f"shape {values.shape}. Write it with NumPy's elementwise functions."
            )
        return values.ravel()

    def _distribution(self, theta: Array) -> tuple[Array, Array]:
        """Return values of x, and their positive shares of the probability."""
        if self.sample is not None:
            x = np.asarray(self.sample(theta.copy()))
            return x, np.full(len(x), 1 / len(x))
        if self.outcomes is not None:
            x, weights = self.outcomes, np.ones(len(self.outcomes))
        else:
            assert self.interval is not None
            x, weights = _quadrature(lambda x: self._log(x, theta), *self.interval, theta)
        mass = weights * np.exp(self._log(x, theta))
        if not abs(mass.sum() - 1) < 1e-4:
            raise ValueError(
                f"At theta={theta.tolist()} the probabilities add up to {mass.sum():.6g}, not 1. "
                "Check that theta is valid, that log_density includes its normalising constant, "
                "and that `outcomes` or `interval` covers the distribution. If it has several "
                "narrow peaks or a steep pole, or log_density underflows beside it, use `sample`."
            )
        is_likely = mass > 1e-20
        return x[is_likely], mass[is_likely] / mass.sum()

    def _score(self, x: Array, mass: Array, theta: Array, i: int) -> Array:
        """Return ∂ log p / ∂θ_i at each x, with a step that suits the parameter's own scale."""
        step = _STEP * (abs(theta[i]) or 1)
        for _ in range(12):
            above, below = (theta + h * (np.arange(len(theta)) == i) for h in (step, -step))
            change = self._log(x, above) - self._log(x, below)
            # Each x is weighted by its part of the information, which rare outcomes may dominate.
            length = np.sqrt(mass @ change**4 / (mass @ change**2 or 1)) / 2
            if _STEP / 30 < length < 10 * _STEP:
                return change / (above[i] - below[i])
            step *= min(_STEP / length, 1e4) if np.isfinite(length) else 1e-2
        raise ValueError(
            f"At theta={theta.tolist()}, log_density has no usable derivative in parameter {i}. "
            "It must depend smoothly on every parameter, and be finite on a support that does not."
        )


def _quadrature(
    log_p: Callable[[Array], Array], low: float, high: float, guesses: Array
) -> tuple[Array, Array]:
    """Return nodes and weights for integrals of a density, wherever in the interval it lies.

    A general routine misses a narrow peak, because the density underflows to 0 away from it. The
    logarithm does not underflow, so it guides the search. The first edges lie at the `guesses`, and
    at powers of two from 0 and from the interval's ends. Cells with enough mass are split until the
    logarithm changes little across them.
    """
    steps = 2.0 ** np.r_[-960:-40:20, -40:61]
    edges = np.union1d([end + sign * steps for end in (low, 0, high) for sign in (-1, 1)], guesses)
    edges = edges[(low < edges) & (edges < high)]
    for rounds_left in range(24, -1, -1):
        logs = np.nan_to_num(log_p(edges), nan=-1e300, neginf=-1e300, posinf=-1e300)
        masses = np.maximum(logs[:-1], logs[1:]) + np.log(np.diff(edges))
        matters = masses > masses.max() - _NEGLIGIBLE
        # The peak may be a kink, so its cells are made narrower.
        is_at_peak = np.maximum(logs[:-1], logs[1:]) == logs.max()
        is_steep = np.abs(np.diff(logs)) > np.where(is_at_peak, 0.01, 2)
        # The neighbours of a steep cell are split too, since a peak can lie between equal ends.
        is_steep = np.convolve(is_steep, [1, 1, 1], "same") > 0
        split = np.flatnonzero(matters & is_steep)
        if not len(split) or not rounds_left:
            break
        inner = edges[split, None] + np.diff(edges)[split, None] * np.arange(1, 8) / 8
        edges = np.union1d(edges, inner)
    starts, half = edges[:-1][matters, None], np.diff(edges)[matters, None] / 2
    return (starts + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()
