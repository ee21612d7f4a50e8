"""Generated tasks whose positive-pair chains have known eigenvalues and eigenfunctions."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from itertools import combinations, islice

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import circulant
from sklearn.utils import Bunch

from .._compute import as_generator, check_fits_in_memory, to_dense
from .._input import check_ids, check_integer, check_number, check_rows
from .._storage import stored_as
from .._typing import Array, MatrixLike, Seed
from ..augment import Augmenter, CategoricalNoise, FiniteAugmenter, GaussianNoise, per_column

_TOY_TRANSITION = ((0.6, 0.3, 0.1, 0.0), (0.1, 0.4, 0.4, 0.1), (0.0, 0.1, 0.2, 0.7))
_TOY_COUNTS = (5, 3, 2)


@stored_as("datasets.eigenfunctions")
class _Eigenfunctions:
    """The eigenfunctions of a task: the name of a formula in `_FORMULAS`, and its arrays."""

    def __init__(self, formula: str, *arrays: Array) -> None:
        self.formula = formula
        self.arrays = arrays

    def __call__(self, views: MatrixLike) -> Array:
        return _FORMULAS[self.formula](*self.arrays, views)


def make_finite_chain(
    transition: MatrixLike | None = None, counts: ArrayLike | None = None
) -> Bunch:
    """Make a task from a table p(a|x), and solve it by a dense decomposition.

    With J(a, b) = Σ p(x) p(a|x) p(b|x) and D = diag p(a), the eigenfunctions are D^(−1/2) v for
    the eigenvectors v of D^(−1/2) J D^(−1/2). They are 0 on views that never occur.

    Parameters
    ----------
    transition : {array-like, sparse matrix} of shape (n_source_ids, n_view_ids), default=None
        Rows that sum to 1. None gives a toy chain of three sources and four views.
    counts : array-like of shape (n_source_ids,), default=None
        How often each source id stands in `data`. None means once each, or 5, 3 and 2 times for
        the toy chain.

    Returns
    -------
    task : Bunch
        data : ndarray of shape (n_samples, 1)
            Source ids.
        augmenter : FiniteAugmenter
            Fitted on `data`.
        eigenvalues : ndarray of shape (n_components,)
            Decreasing from 1, one for each view that can occur.
        eigenfunctions : callable
            Maps views to an array of shape (n_views, n_components), orthonormal under p(a).
    """
    if transition is None:
        transition, counts = np.array(_TOY_TRANSITION), _TOY_COUNTS if counts is None else counts
    augmenter = FiniteAugmenter(transition).fit([[0]])
    n_sources, n_views = augmenter.transition_.shape
    counts = np.ones(n_sources, dtype=int) if counts is None else np.asarray(counts)
    is_valid = counts.shape == (n_sources,) and counts.dtype.kind in "iu"
    if not is_valid or counts.min() < 0 or not counts.any():
        raise ValueError(
            f"counts must hold a non-negative integer for each of the {n_sources} rows of "
            f"transition, and not be all zero; got {counts!r}."
        )
    check_fits_in_memory(8 * n_views * (4 * n_views + 2 * n_sources), "The chain", "Use fewer ids.")
    table, prior = augmenter.transition_.toarray(), counts / counts.sum()
    marginal = prior @ table
    occurs = marginal > 0
    factor = np.sqrt(prior)[:, None] * table[:, occurs] / np.sqrt(marginal[occurs])
    eigenvalues, vectors = np.linalg.eigh(factor.T @ factor)
    values = np.zeros((n_views, occurs.sum()))
    values[occurs] = vectors[:, ::-1] / np.sqrt(marginal[occurs])[:, None]
    values *= np.sign(values[np.abs(values).argmax(axis=0), np.arange(values.shape[1])])
    data = np.repeat(np.arange(n_sources), counts)[:, None]
    return _task(data, augmenter, eigenvalues[::-1].clip(0, 1), _Eigenfunctions("table", values))


def make_noisy_cycle(n_states: int = 12, *, t: float = 0.5) -> Bunch:
    """Make a task in which a view is a state's position after diffusing round a cycle.

    A pair is two diffusions apart, so the sine and cosine of frequency v have the eigenvalue
    exp(−2t(2 − 2 cos(2πv/n_states))).

    Parameters
    ----------
    n_states : int, default=12
        Length of the cycle, at least 3.
    t : float, default=0.5
        Diffusion time. The walk steps to each neighbour at rate 1.

    Returns
    -------
    task : Bunch
        `data` holds each state once. The other fields are as in `make_finite_chain`.
    """
    n_states = check_integer(n_states, "n_states", 3)
    t = check_number(t, "t", above=True)
    check_fits_in_memory(64 * n_states**2, "The cycle", "Lower n_states.")
    states = np.arange(n_states)
    decay = np.exp(-t * (2 - 2 * np.cos(2 * np.pi * states / n_states)))
    transition = circulant(np.fft.ifft(decay).real.clip(min=0))

    frequencies = (states + 1) // 2
    angles = 2 * np.pi * np.outer(states, frequencies) / n_states
    values = np.where((states % 2 == 1) | (states == 0), np.cos(angles), np.sin(angles))
    values /= np.sqrt(np.mean(values**2, axis=0))
    eigenfunctions = _Eigenfunctions("table", values)
    return _task(
        states[:, None], FiniteAugmenter(transition), decay[frequencies] ** 2, eigenfunctions
    )


def make_noisy_gaussian(
    n_samples: int = 1000,
    *,
    n_features: int = 1,
    noise: ArrayLike = 0.5,
    n_components: int = 8,
    random_state: Seed = None,
) -> Bunch:
    """Make standard Gaussian rows whose views add Gaussian noise.

    With ρ = 1/(1 + noise²), a column has the eigenvalues ρ^j and the eigenfunctions
    He_j(a √ρ)/√(j!), for the probabilists' Hermite polynomials. Those of several columns multiply.
    This is the spectrum of the population, which a fit on `data` meets within sampling error.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows.
    n_features : int, default=1
        Number of columns.
    noise : float or array-like of shape (n_features,), default=0.5
        Standard deviation of the noise, above 0.
    n_components : int, default=8
        Number of eigenfunctions, the constant included.
    random_state : int, RandomState or Generator, default=None
        Seeds the rows.

    Returns
    -------
    task : Bunch
        `data` of shape (n_samples, n_features), a fitted `GaussianNoise` as `augmenter`, and
        `eigenvalues` and `eigenfunctions` as in `make_finite_chain`.
    """
    shape = check_integer(n_samples, "n_samples"), check_integer(n_features, "n_features")
    n_components = check_integer(n_components, "n_components")
    scale = per_column(noise, "noise", n_features)
    if not scale.all():
        raise ValueError(f"noise must be above 0, or every eigenvalue is 1; got {noise!r}.")
    rho = 1 / (1 + scale**2)

    # A heap yields the products of polynomials by decreasing eigenvalue. A successor raises the
    # degree of the column raised last or of a later one, so no product is queued twice.
    queue = [(-1.0, (0,) * n_features, 0)]
    eigenvalues, degrees = np.empty(n_components), np.empty((n_components, n_features), dtype=int)
    for i in range(n_components):
        negated, degree, last = heapq.heappop(queue)
        eigenvalues[i], degrees[i] = -negated, degree
        for j in range(last, n_features):
            raised = (*degree[:j], degree[j] + 1, *degree[j + 1 :])
            heapq.heappush(queue, (negated * rho[j], raised, j))
    data = as_generator(random_state).standard_normal(shape)
    return _task(data, GaussianNoise(noise), eigenvalues, _Eigenfunctions("hermite", rho, degrees))


def make_noisy_bits(
    n_samples: int | None = None,
    *,
    n_bits: int = 5,
    rate: float = 0.1,
    n_components: int = 32,
    random_state: Seed = None,
) -> Bunch:
    """Make uniform bit strings whose views flip each bit independently.

    The eigenfunctions are the parities of sets of bits, as ±1. A set of j bits has the eigenvalue
    (1 − 2 rate)^(2j).

    Parameters
    ----------
    n_samples : int, default=None
        Number of random strings. None lists every string once, which makes the spectrum exact.
    n_bits : int, default=5
        Length of a string.
    rate : float, default=0.1
        Probability that a bit flips.
    n_components : int, default=32
        Number of eigenfunctions, the constant included; at most the 2^n_bits that exist.
    random_state : int, RandomState or Generator, default=None
        Seeds the strings, if they are random.

    Returns
    -------
    task : Bunch
        `data` of zeros and ones, a fitted `CategoricalNoise` as `augmenter`, and `eigenvalues`
        and `eigenfunctions` as in `make_finite_chain`.
    """
    n_bits = check_integer(n_bits, "n_bits")
    rate = check_number(rate, "rate", 0, 1)
    if n_samples is None:
        n_bytes = 16 * n_bits * 2.0 ** min(n_bits, 64)
        check_fits_in_memory(n_bytes, f"Listing all strings of {n_bits} bits", "Pass n_samples.")
        data = (np.arange(2**n_bits)[:, None] >> np.arange(n_bits)[::-1]) & 1
    else:
        shape = check_integer(n_samples, "n_samples", 2), n_bits
        data = as_generator(random_state).integers(2, size=shape)
        # The augmenter flips a bit only if it has seen both of its values.
        data[-1, np.ptp(data, axis=0) == 0] ^= 1
    sets = (bits for size in range(n_bits + 1) for bits in combinations(range(n_bits), size))
    chosen = islice(sets, check_integer(n_components, "n_components"))
    members = np.array([np.isin(np.arange(n_bits), bits) for bits in chosen])
    eigenvalues = (1 - 2 * rate) ** (2 * members.sum(axis=1))
    return _task(data, CategoricalNoise(rate), eigenvalues, _Eigenfunctions("parities", members))


def _task(data: Array, augmenter: Augmenter, values: Array, functions: _Eigenfunctions) -> Bunch:
    augmenter.fit(data)
    return Bunch(data=data, augmenter=augmenter, eigenvalues=values, eigenfunctions=functions)


def _check_views(views: MatrixLike, n_features: int) -> Array:
    views = to_dense(check_rows(views))
    if views.shape[1] != n_features:
        raise ValueError(f"Views of this task have {n_features} columns; got {views.shape[1]}.")
    return views


def _look_up(values: Array, views: MatrixLike) -> Array:
    return values[check_ids(_check_views(views, 1)[:, 0], len(values), "View ids")]


def _parities(members: Array, views: MatrixLike) -> Array:
    bits = check_ids(_check_views(views, members.shape[1]), 2, "Bits")
    return 1.0 - 2 * (bits @ members.T % 2)


def _hermite(rho: Array, degrees: Array, views: MatrixLike) -> Array:
    y = _check_views(views, len(rho)) * np.sqrt(rho)
    # The recurrence is that of the normalised polynomials, so no factorial can overflow.
    table = [np.ones_like(y), y]
    for j in range(1, degrees.max()):
        table.append((y * table[j] - np.sqrt(j) * table[j - 1]) / np.sqrt(j + 1))
    values = np.stack(table, axis=1)
    return np.column_stack([values[:, d, np.arange(len(rho))].prod(axis=1) for d in degrees])


#: Tasks stored in format 1 name these three functions, so they must keep their names and module.
_FORMULAS: dict[str, Callable[..., Array]] = {
    "table": _look_up,
    "parities": _parities,
    "hermite": _hermite,
}
