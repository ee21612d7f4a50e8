"""Kernels from class functions on a finite group."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.gaussian_process.kernels import Hyperparameter

from ..._typing import Array, Matrix
from .._fourier import DirectProduct, characters, conjugacy_classes
from .._spaces.base import Space, by_blocks, check_space
from .base import SpaceKernel


class ClassFunctionKernel(SpaceKernel):
    """The kernel k(x, y) = f(y x⁻¹) of a class function f = Σ c χ on a finite group.

    Give one of `func` and `coefficients`. A negative c makes the kernel indefinite, and is refused.

    Parameters
    ----------
    group : space
        A finite group, as for `group_elements`.
    func : callable or array-like of shape (n_classes,), default=None
        A function from an array of elements to one value per row, or its values at the
        representatives of `conjugacy_classes`.
    coefficients : array-like of shape (n_irreducibles,), default=None
        The weight c of each column of `characters`.

    Examples
    --------
    >>> from contrastive_sklearn.diffusion import ClassFunctionKernel, SymmetricGroup
    >>> agreements = ClassFunctionKernel(SymmetricGroup(3), lambda X: (X == [0, 1, 2]).sum(axis=1))
    >>> agreements([[0, 1, 2]], [[0, 1, 2], [1, 0, 2]])
    array([[3., 1.]])
    """

    def __init__(
        self,
        group: Space,
        func: Callable[[Array], ArrayLike] | ArrayLike | None = None,
        *,
        coefficients: ArrayLike | None = None,
    ) -> None:
        self.group = group
        self.func = func
        self.coefficients = coefficients

    @property
    def hyperparameters(self) -> list[Hyperparameter]:
        """An empty list."""
        return []

    def _domain(self) -> Space:
        return check_space(self.group)

    def _gram(self, A: Matrix, B: Matrix, quiet: bool) -> Array:
        values, G = self._values(), DirectProduct(self.group)
        return by_blocks(A, B, lambda a: values[G.quotient_class(a, B)])

    def _diagonal(self, A: Matrix) -> Array:
        return np.full(A.shape[0], self._values()[0])

    def _values(self) -> Array:
        """Return f on each conjugacy class, refusing an f that gives no valid kernel."""
        if (self.func is None) == (self.coefficients is None):
            raise ValueError("Give exactly one of `func` and `coefficients`.")
        representatives, sizes = conjugacy_classes(self.group)
        table = characters(self.group)
        if self.coefficients is not None:
            weights = _vector(self.coefficients, len(sizes), "coefficients")
            values = table @ weights
        else:
            given = self.func(representatives) if callable(self.func) else self.func
            values = _vector(given, len(sizes), "func")
            weights = (values * sizes / sizes.sum()) @ table.conj()
        # The tolerance applies to c χ(identity), which is what c adds to the kernel's diagonal.
        parts, zero = weights * table[0].real, 1e-9 * np.abs(values).max()
        if max(np.abs(values.imag).max(), np.abs(parts.imag).max()) > zero:
            raise ValueError(
                "The kernel would not be real and symmetric. Make f(x) equal f(x⁻¹), or give "
                "conjugate characters equal coefficients."
            )
        if parts.real.min() < -zero:
            worst = np.argmin(parts.real)
            raise ValueError(
                f"The kernel would be indefinite: character {worst} has the coefficient "
                f"{weights.real[worst]:.3g}. Clip it at 0 and pass `coefficients`."
            )
        if callable(self.func):
            # At random elements, a class function has the values of their classes.
            G, rng = DirectProduct(self.group), np.random.default_rng(0)
            sample = np.hstack([factor.random(256, rng) for factor in G.factors])
            expected = values[G.quotient_class(representatives[:1], sample)[0]]
            if (errors := np.abs(self.func(sample) - expected)).max() > zero:
                raise ValueError(
                    f"func is not a class function: its value at {sample[errors.argmax()]} "
                    "differs from that at a conjugate. Test it with is_positive_definite instead."
                )
        return values.real


def _vector(values: object, size: int, name: str) -> Array:
    values = np.asarray(values, dtype=float)
    if values.shape != (size,) or not np.isfinite(values).all():
        raise ValueError(
            f"{name} must give {size} finite numbers, as many as the group has conjugacy classes; "
            f"got shape {values.shape}."
        )
    return values
