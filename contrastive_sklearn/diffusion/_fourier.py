"""Fourier analysis on finite groups and their direct products.

A function on a group is an array of its values in the order of `group_elements`. The irreducibles
of a product are the Kronecker products of its factors', the last factor varying fastest.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from math import prod

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import khatri_rao

from .._compute import check_fits_in_memory, to_dense
from .._input import check_number
from .._typing import Array, Matrix, MatrixLike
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
    G = DirectProduct(group)
    G.check_order(24 * G.width, "The elements")
    return group._states(G.width)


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
    G = DirectProduct(group)
    G.check_classes(24 * G.width)
    elements, sizes = zip(*(factor.classes() for factor in G.factors), strict=True)
    dtype = np.int64 if G.order < 2**63 else float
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
    G = DirectProduct(group)
    elements = conjugacy_classes(group)[0] if X is None else group._check(X)
    G.check_classes(48 * elements.shape[0])
    tables = [
        factor.characters(factor.quotient_class(factor.classes()[0][:1], A)[0]).T
        for factor, A in zip(G.factors, G.split(elements), strict=True)
    ]
    return reduce(khatri_rao, tables).T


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
    G = DirectProduct(group)
    n_rows = G.order if X is None else np.shape(X)[0]
    G.check_order(32 * n_rows, f"The representations at {n_rows:,} elements")
    parts = G.split(group_elements(group) if X is None else group._check(X))
    stacks = [factor.represent(A) for factor, A in zip(G.factors, parts, strict=True)]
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
    G = DirectProduct(group)
    G.check_order(128, "The Fourier transform")
    f = _finite(f, "f")
    if f.shape != (G.order,):
        raise ValueError(
            f"f must hold one value for each of the {G.order} rows of group_elements(group); got "
            f"shape {f.shape}."
        )
    for factor in G.factors:  # Each pass moves its axis last, so all end up in place.
        f = factor.transform(f.reshape(factor.order, -1).T).ravel()
    return [f[index] for index in G.positions()]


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
    G = DirectProduct(group)
    G.check_order(128, "The Fourier transform")
    positions = G.positions()
    if [np.shape(block) for block in blocks] != [index.shape for index in positions]:
        raise ValueError(
            f"blocks must be {len(positions)} square matrices, whose sizes begin "
            f"{[len(index) for index in positions[:10]]}, as fourier_transform returns them."
        )
    values = _finite(np.concatenate([np.ravel(block) for block in blocks]), "blocks")
    f = np.empty_like(values)
    f[np.concatenate([index.ravel() for index in positions])] = values
    for factor in G.factors:
        f = factor.inverse_transform(f.reshape(factor.order, -1).T).ravel()
    return f.real if np.abs(f.imag).max() <= 1e-11 * np.abs(f).max() else f


def is_positive_definite(
    group: Space, f: ArrayLike, *, strict: bool = False, tol: float = 1e-10
) -> bool:
    """Tell whether f(y x⁻¹) is a kernel, without building its matrix.

    By Bochner's theorem, it is one exactly when every F(ρ) is Hermitian and positive semidefinite.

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


class DirectProduct:
    """The factors of a space that must be a finite group."""

    def __init__(self, group: object) -> None:
        self.factors = check_space(group)._group_factors()
        self.order = prod(factor.order for factor in self.factors)
        self.width = sum(factor.width for factor in self.factors)
        self._class_counts = [factor.n_classes for factor in self.factors]

    def split(self, A: Matrix) -> list[Array]:
        """Return the columns of each factor, as integers."""
        ends = np.cumsum([factor.width for factor in self.factors])
        return np.split(to_dense(A).astype(np.intp), ends[:-1], axis=1)

    def quotient_class(self, A: Matrix, B: Matrix) -> Array:
        """Return the class of b a⁻¹, numbered as in `conjugacy_classes`."""
        parts = zip(self.factors, self.split(A), self.split(B), strict=True)
        classes = [factor.quotient_class(a, b) for factor, a, b in parts]
        return np.ravel_multi_index(classes, self._class_counts)

    def positions(self) -> list[Array]:
        """Return where the entries of each irreducible lie after each factor's `transform`."""
        result = [np.zeros((1, 1), dtype=np.intp)]
        for factor in self.factors:
            parts = np.split(np.arange(factor.order), np.cumsum(np.square(factor.dimensions))[:-1])
            result = [
                (factor.order * left[:, None, :, None] + own.reshape(d, 1, d)).reshape(
                    len(left) * d, -1
                )
                for left in result
                for own, d in zip(parts, factor.dimensions, strict=True)
            ]
        return result

    def check_order(self, bytes_per_element: int, what: str) -> None:
        check_fits_in_memory(
            min(self.order * bytes_per_element, 10**300),
            f"{what} of a group of order {self.order:,}",
            "DiffusionKernel, ClassFunctionKernel and characters work without listing the group.",
        )

    def check_classes(self, bytes_per_class: int) -> None:
        n = prod(self._class_counts)
        check_fits_in_memory(
            min(n * bytes_per_class, 10**300),
            f"A table of {n:,} conjugacy classes",
            "Work with each factor of the group alone, or use DiffusionKernel.",
        )


def _finite(values: ArrayLike, name: str) -> Array:
    values = np.asarray(values)
    if values.dtype.kind not in "biufc" or not np.isfinite(values).all():
        raise ValueError(f"{name} must hold finite numbers, with no NaN or infinity.")
    return values.astype(np.result_type(values, np.float64))


def _kron(A: Array, B: Array) -> Array:
    size = A.shape[1] * B.shape[1]
    return np.einsum("nij,nkl->nikjl", A, B).reshape(-1, size, size)
