"""Worst-case errors and risk bounds from a chain's eigenvalues, as functions of the dimension d.

Throughout, d counts the constant function, so d is `n_components + 1` under `center=True`.
"""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._input import check_choice, check_integer, check_number
from .._typing import Array
from ._chain import PositivePairChain
from ._fitted import inspect_fit

#: Eigenvalues, or a chain or fitted estimator that has them.
SpectrumLike: TypeAlias = ArrayLike | PositivePairChain | BaseEstimator


def chain_spectrum(source: SpectrumLike, *, has_constant: bool = False) -> Array:
    """Return eigenvalues as the bounds need them: falling, with the constant's 1 in front.

    An estimator's `eigenvalues_` may differ from these: centring drops the constant, regularisation
    changes the order, and kernel PCA under most kernels reports variances. For an estimator this
    returns each column's λ = 1 − discrepancy / 2 on the training pairs, which only estimates the
    chain's spectrum.

    Parameters
    ----------
    source : PositivePairChain, estimator or array-like of shape (n_components,)
        A chain, one of the package's fitted estimators or a pipeline that holds one, or
        eigenvalues in any order, such as a diagnosis's `invariance`.
    has_constant : bool, default=False
        Whether the largest value in an array belongs to the constant function.

    Returns
    -------
    spectrum : ndarray of shape (n_eigenvalues,)
        λ₁ = 1 ≥ λ₂ ≥ …, in signed order.

    Examples
    --------
    >>> from contrastive_sklearn.diagnostics import chain_spectrum
    >>> chain_spectrum([0.5, -0.7, 0.8])
    array([ 1. ,  0.8,  0.5, -0.7])
    """
    check_choice(has_constant, "has_constant", [True, False])
    if isinstance(source, PositivePairChain):
        return source.eigenvalues.copy()
    if hasattr(source, "fit"):
        basis = inspect_fit(source, None)[0].basis
        # The squared means of orthonormal columns sum to 1 if they span the constant, and to 0 if
        # they are centred.
        source, has_constant = basis.invariance, bool(basis.mean @ basis.mean > 0.5)
    return np.r_[1.0, np.sort(_check_values(source))[::-1][int(has_constant) :]]


def worst_case_discrepancy(spectrum: SpectrumLike, d: ArrayLike | None = None) -> float | Array:
    """Return 2(1 − λ_d), the largest discrepancy of a unit-norm function of d eigenfunctions.

    No space of d functions has a smaller worst case.

    Parameters
    ----------
    spectrum : PositivePairChain, estimator or array-like of shape (n_eigenvalues,)
        An array must be as `chain_spectrum` returns it.
    d : int or array-like of int, default=None
        Dimensions, counting the constant. None means 1 to n_eigenvalues − 1.

    Returns
    -------
    discrepancy : float or ndarray
        One value for each d.
    """
    values = _check_spectrum(spectrum)
    return 2 * (1 - values[_check_dims(d, len(values), len(values)) - 1])


def worst_case_error(
    spectrum: SpectrumLike, d: ArrayLike | None = None, *, epsilon: float
) -> float | Array:
    """Return ε / (2(1 − λ_{d+1})), the worst squared error of a fit on d eigenfunctions.

    The worst case is over all targets of discrepancy at most ε, and no space of d functions does
    better. It is infinite if λ_{d+1} = 1, since such a target can be any multiple of that function.

    Parameters
    ----------
    spectrum, d
        As in `worst_case_discrepancy`.
    epsilon : float
        The bound on the target's discrepancy; see `estimate_epsilon`.

    Returns
    -------
    error : float or ndarray
        One value for each d.

    Examples
    --------
    >>> from contrastive_sklearn.diagnostics import worst_case_error
    >>> worst_case_error([1, 1, 0.75, 0.5], epsilon=0.1)
    array([inf, 0.2, 0.1])
    """
    values, epsilon = _check_spectrum(spectrum), check_number(epsilon, "epsilon")
    gap = 2 * (1 - values[_check_dims(d, len(values), len(values) - 1)])
    return np.where(gap > 0, epsilon / np.where(gap > 0, gap, 1), np.inf)[()]


def risk_bound(
    spectrum: SpectrumLike,
    d: ArrayLike | None = None,
    *,
    epsilon: float,
    n_labels: int,
    radius: float = 1.0,
    coef_norm: ArrayLike = 0.0,
    sharp: bool = True,
) -> float | Array:
    """Bound the expected excess absolute loss of `NormBoundedRegressor` on d eigenfunctions.

    With n labels, radius R, T = √(ε / (2(1 − λ_{d+1}))) and b the best predictor's first d
    coefficients, the two bounds are::

        sharp=False:  2 d R / √n   + √d max(‖b‖ − R, 0) + T
        sharp=True:   2 R √(d / n) +    max(‖b‖ − R, 0) + T

    The first is Proposition 4.2 of Johnson, El Hanchi and Maddison (2022). The second uses that the
    eigenfunctions are orthonormal, and is never larger.

    Parameters
    ----------
    spectrum, d
        As in `worst_case_discrepancy`.
    epsilon : float
        The bound on the discrepancy of the best predictor g, the conditional median.
    n_labels : int
        The number of independent labelled views.
    radius : float, default=1.0
        The bound R on the norm of the coefficients.
    coef_norm : float or array-like, default=0.0
        ‖b‖, as one number or one for each d. It is at most √(E g²), so the default holds
        whenever E g² ≤ R².
    sharp : bool, default=True
        Which bound to return.

    Returns
    -------
    bound : float or ndarray
        One value for each d.
    """
    check_choice(sharp, "sharp", [True, False])
    values = _check_spectrum(spectrum)
    dims = _check_dims(d, len(values), len(values) - 1)
    n_labels, radius = check_integer(n_labels, "n_labels"), check_number(radius, "radius")
    estimation = 2 * radius * np.sqrt(dims / n_labels) + _excess_norm(coef_norm, radius, dims)
    approximation = np.sqrt(worst_case_error(values, dims, epsilon=epsilon))
    return estimation * (1 if sharp else np.sqrt(dims)) + approximation


def suggest_dimension(
    spectrum: SpectrumLike,
    *,
    epsilon: float,
    n_labels: int | None = None,
    max_error: float | None = None,
    radius: float = 1.0,
    coef_norm: ArrayLike = 0.0,
    sharp: bool = True,
) -> int:
    """Return the d with the least risk bound, or the first with a small enough worst-case error.

    The bounds are loose, so this is a starting point for a search with labels.

    Parameters
    ----------
    spectrum, epsilon
        As in `worst_case_error`.
    n_labels : int, default=None
        If given, `risk_bound` is minimised.
    max_error : float, default=None
        If given instead, the largest squared error allowed to the best predictor within the radius.
        That error is at most `worst_case_error` + max(coef_norm − radius, 0)².
    radius, coef_norm, sharp
        As in `risk_bound`. `sharp` chooses among the risk bounds, so only `n_labels` uses it.

    Returns
    -------
    d : int
        The dimension, counting the constant: use `n_components=d - 1` under `center=True`.
    """
    if (n_labels is None) == (max_error is None):
        raise ValueError("Pass exactly one of n_labels and max_error.")
    errors = np.asarray(worst_case_error(spectrum, epsilon=epsilon))
    if np.isinf(errors[-1]):
        raise ValueError(
            f"All {len(errors) + 1} eigenvalues are 1, so every bound is infinite. Fit more "
            "components, or use pairs that connect more of the rows."
        )
    if n_labels is not None:
        bounds = risk_bound(
            spectrum,
            epsilon=epsilon,
            n_labels=n_labels,
            radius=radius,
            coef_norm=coef_norm,
            sharp=sharp,
        )
        return int(np.argmin(bounds)) + 1
    limit = check_number(max_error, "max_error")
    errors = errors + _excess_norm(coef_norm, check_number(radius, "radius"), errors) ** 2
    if errors.min() > limit:
        raise ValueError(
            f"The worst-case error is at least {errors.min():.3g} up to d={len(errors)}, the last "
            f"that these eigenvalues cover. Fit more components, raise max_error={max_error}, or "
            "raise the radius if it is below coef_norm."
        )
    return int(np.argmax(errors <= limit)) + 1


def _excess_norm(coef_norm: ArrayLike, radius: float, like: Array) -> Array:
    """Return max(‖b‖ − R, 0), for one ‖b‖ or one for each entry of `like`."""
    norm = np.asarray(coef_norm, dtype=np.float64)
    if norm.shape not in [(), like.shape] or not (np.isfinite(norm) & (norm >= 0)).all():
        raise ValueError(
            f"coef_norm must be a non-negative number, or one for each of the {like.size} "
            f"dimensions; got {coef_norm!r}."
        )
    return np.maximum(norm - radius, 0)


def _check_values(values: object) -> Array:
    values = np.asarray(values, dtype=np.float64)
    if values.ndim != 1 or not len(values) or not (np.abs(values) <= 1 + 1e-6).all():
        raise ValueError(
            f"A chain's eigenvalues are a list of numbers in [-1, 1]; got {values!r}. If these "
            "are the variances of a kernel PCA, pass the estimator itself."
        )
    return np.clip(values, -1, 1)


def _check_spectrum(spectrum: SpectrumLike) -> Array:
    is_model = isinstance(spectrum, PositivePairChain) or hasattr(spectrum, "fit")
    values = chain_spectrum(spectrum) if is_model else _check_values(spectrum)
    if values[0] < 1 - 1e-6 or (np.diff(values) > 1e-9).any():
        raise ValueError(
            "The bounds need falling eigenvalues that start with the constant's 1, which "
            "`eigenvalues_` need not be. Pass the estimator itself, or chain_spectrum(eigenvalues)."
        )
    if len(values) < 2:
        raise ValueError("The bounds need an eigenvalue besides the constant's. Fit more columns.")
    return np.where(values > 1 - 1e-12, 1.0, values)


def _check_dims(d: ArrayLike | None, n_eigenvalues: int, largest: int) -> Array:
    dims = np.arange(1, n_eigenvalues) if d is None else np.asarray(d)
    if dims.dtype.kind not in "iu" or ((dims < 1) | (dims > largest)).any():
        raise ValueError(
            f"With {n_eigenvalues} eigenvalues, the constant's included, d must be a whole number "
            f"from 1 to {largest}; got {d!r}. Fit more components to go further."
        )
    return dims
