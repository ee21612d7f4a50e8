"""Fourier analysis on finite groups and their direct products.

A function on a group is an array of its values in the order of `group_elements`. The irreducibles
of a product are the Kronecker products of its factors', the last factor varying fastest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from .._utils import Array, Matrix, MatrixLike, check_fits_in_memory, check_number, to_dense
from ._groups.base import Group
from ._spaces.base import Space, check_space
from ._spaces.product import cartesian


def group_elements(group: Space) -> Array:
    """List the elements of a group, in lexicographic order.

    Parameters
    ----------
    group : space
        `Cycle`, `CompleteGraph` or `Hamming` (integers under addition), `SymmetricGroup`,
        `FiniteGroup`, or a `Product` of these.

    Returns
    -------
    elements : ndarray of shape (order, n_features)
        One row per element.
    """
    factors = factors_of(group)
    width = sum(factor.width for factor in factors)
    _check_size(factors, 24 * width, "The elements")
    return group._states(width)


def conjugacy_classes(group: Space) -> tuple[Array, Array]:
    """Return one element of each conjugacy class, and the sizes of the classes.

    Parameters
    ----------
    group : space
        A finite group.

    Returns
    -------
    representatives : ndarray of shape (n_classes, n_features)
        The identity comes first.
    sizes : ndarray of shape (n_classes,)
        The number of elements in each class, as floats if an integer would overflow.
    """
    factors = factors_of(group)
    _check_classes(factors, 24 * sum(factor.width for factor in factors))
    elements, sizes = zip(*(factor.classes() for factor in factors), strict=True)
    dtype = np.int64 if prod(factor.order for factor in factors) < 2**63 else float
    return cartesian(list(elements)), reduce(np.kron, (size.astype(dtype) for size in sizes))


def characters(group: Space, X: MatrixLike | None = None) -> Array:
    """Return the irreducible characters χ(x) = tr ρ(x), without building any representation.

    Parameters
    ----------
    group : space
        A finite group.
    X : array-like of shape (n_samples, n_features), default=None
        Elements. None means the representatives of `conjugacy_classes`, which gives the character
        table. Its first row holds the dimensions.

    Returns
    -------
    characters : ndarray of shape (n_samples, n_irreducibles)
        The trivial character comes first. Those of a symmetric group are real, and follow the
        partitions in descending lexicographic order.
    """
    factors = factors_of(group)
    parts = _split(factors, conjugacy_classes(group)[0] if X is None else group._check(X))
    _check_classes(factors, 48 * len(parts[0]))
    table = np.ones((len(parts[0]), 1))
    for factor, A in zip(factors, parts, strict=True):
        values = factor.characters(factor.quotient_class(factor.classes()[0][:1], A)[0])
        table = (table[:, :, None] * values[:, None, :]).reshape(len(A), -1)
    return table


def irreducible_representations(group: Space, X: MatrixLike | None = None) -> list[Array]:
    """Return the unitary irreducible representations, for which ρ(xy) = ρ(x) ρ(y).

    Symmetric groups get Young's orthogonal form, where xy applies y first, and the integers modulo
    n get exp(2πikx / n). Those of a `FiniteGroup` are found numerically, in cubic time.

    Parameters
    ----------
    group : space
        A finite group.
    X : array-like of shape (n_samples, n_features), default=None
        Elements. None means all of them.

    Returns
    -------
    representations : list of ndarray of shape (n_samples, dimension, dimension)
        One stack of matrices per irreducible, in the order of `characters`.
    """
    factors = factors_of(group)
    n_rows = prod(factor.order for factor in factors) if X is None else np.shape(X)[0]
    _check_size(factors, 32 * n_rows, f"The representations at {n_rows:,} elements")
    parts = _split(factors, group_elements(group) if X is None else group._check(X))
    stacks = [factor.represent(A) for factor, A in zip(factors, parts, strict=True)]
    return [reduce(_kron, choice) for choice in product(*stacks)]


def fourier_transform(group: Space, f: ArrayLike) -> list[Array]:
    """Return F(ρ) = Σ f(x) ρ(x) for every irreducible ρ, by a fast transform where there is one.

    Parameters
    ----------
    group : space
        A finite group.
    f : array-like of shape (order,)
        Real or complex values, in the order of `group_elements`.

    Returns
    -------
    blocks : list of ndarray of shape (dimension, dimension)
        One matrix per irreducible, in the order of `characters`.
    """
    factors = factors_of(group)
    _check_size(factors, 128, "The Fourier transform")
    f, order = _finite(f, "f"), prod(factor.order for factor in factors)
    if f.shape != (order,):
        raise ValueError(
            f"f must hold one value for each of the {order} rows of group_elements(group); got "
            f"shape {f.shape}."
        )
    flat = _along_factors(f, [(factor.order, factor.transform) for factor in factors])
    return [flat[index] for index in _positions(factors)]


def inverse_fourier_transform(group: Space, blocks: Sequence[ArrayLike]) -> Array:
    """Return f(x) = Σ d tr(F(ρ) ρ(x⁻¹)) / order, summed over irreducibles of dimension d.

    Parameters
    ----------
    group : space
        A finite group.
    blocks : list of array-like of shape (dimension, dimension)
        One matrix per irreducible, as `fourier_transform` returns them.

    Returns
    -------
    f : ndarray of shape (order,)
        Values in the order of `group_elements`; real if the imaginary part is rounding error.
    """
    factors = factors_of(group)
    _check_size(factors, 128, "The Fourier transform")
    positions = _positions(factors)
    if [np.shape(block) for block in blocks] != [index.shape for index in positions]:
        raise ValueError(
            f"blocks must be {len(positions)} square matrices, whose sizes begin "
            f"{[len(index) for index in positions[:10]]}, as fourier_transform returns them."
        )
    values = _finite(np.concatenate([np.ravel(block) for block in blocks]), "blocks")
    flat = np.empty_like(values)
    flat[np.concatenate([index.ravel() for index in positions])] = values
    f = _along_factors(flat, [(factor.order, factor.inverse_transform) for factor in factors])
    return f.real if np.abs(f.imag).max() <= 1e-11 * np.abs(f).max() else f


def is_positive_definite(
    group: Space, f: ArrayLike, *, strict: bool = False, tol: float = 1e-10
) -> bool:
    """Tell whether f(y x⁻¹) is a kernel, without building its matrix.

    By Bochner's theorem, it is one exactly when every F(ρ) is Hermitian and positive
    semidefinite: their eigenvalues are the matrix's.

    Parameters
    ----------
    group : space
        A finite group.
    f : array-like of shape (order,)
        Values in the order of `group_elements`.
    strict : bool, default=False
        Reject eigenvalues of zero too.
    tol : float, default=1e-10
        What counts as zero, relative to the largest entry of the transform.

    Returns
    -------
    answer : bool
        Whether the matrix is positive semidefinite, or definite if `strict`.
    """
    blocks = fourier_transform(group, f)
    zero = check_number(tol, "tol") * max(np.abs(block).max() for block in blocks)
    if any(np.abs(block - block.conj().T).max() > zero for block in blocks):
        return False
    least = min(np.linalg.eigvalsh(block)[0] for block in blocks)
    return bool(least > zero if strict else least >= -zero)


def factors_of(group: object) -> list[Group]:
    """Return the factors of a space that must be a finite group."""
    return check_space(group)._group_factors()


def quotient_class(factors: list[Group], A: Matrix, B: Matrix) -> Array:
    """Return the class of b a⁻¹ in the product, numbered as in `conjugacy_classes`."""
    parts = zip(factors, _split(factors, A), _split(factors, B), strict=True)
    counts = [factor.n_classes for factor in factors]
    return np.ravel_multi_index([factor.quotient_class(a, b) for factor, a, b in parts], counts)


def _split(factors: list[Group], A: Matrix) -> list[Array]:
    """Return the columns of each factor, as integers."""
    ends = np.cumsum([factor.width for factor in factors])
    return np.split(to_dense(A).astype(np.intp), ends[:-1], axis=1)


def _finite(values: ArrayLike, name: str) -> Array:
    values = np.asarray(values)
    if values.dtype.kind not in "biufc" or not np.isfinite(values).all():
        raise ValueError(f"{name} must hold finite numbers, with no NaN or infinity.")
    return values.astype(np.result_type(values, np.float64))


def _check_size(factors: list[Group], bytes_per_element: int, what: str) -> None:
    order = prod(factor.order for factor in factors)
    check_fits_in_memory(
        min(order * bytes_per_element, 10**300),
        f"{what} of a group of order {order:,}",
        "DiffusionKernel, ClassFunctionKernel and characters work without listing the group.",
    )


def _check_classes(factors: list[Group], bytes_per_class: int) -> None:
    n = prod(factor.n_classes for factor in factors)
    check_fits_in_memory(
        min(n * bytes_per_class, 10**300),
        f"A table of {n:,} conjugacy classes",
        "Work with each factor of the group alone, or use DiffusionKernel.",
    )


def _kron(A: Array, B: Array) -> Array:
    size = A.shape[1] * B.shape[1]
    return np.einsum("nij,nkl->nikjl", A, B).reshape(-1, size, size)


def _along_factors(f: Array, maps: list[tuple[int, Callable[[Array], Array]]]) -> Array:
    """Apply one map along each axis. Each pass moves its axis last, so all end up in place."""
    for order, apply in maps:
        f = apply(f.reshape(order, -1).T)
    return f.ravel()


def _positions(factors: list[Group]) -> list[Array]:
    """Return where the entries of each irreducible lie in the output of `_along_factors`."""
    result = [np.zeros((1, 1), dtype=np.intp)]
    for factor in factors:
        parts = np.split(np.arange(factor.order), np.cumsum(np.square(factor.dimensions))[:-1])
        result = [
            (factor.order * left[:, None, :, None] + part.reshape(d, 1, d)).reshape(
                len(left) * d, -1
            )
            for left in result
            for part, d in zip(parts, factor.dimensions, strict=True)
        ]
    return result
