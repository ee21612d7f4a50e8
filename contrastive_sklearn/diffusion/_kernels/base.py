"""What the kernels on spaces share."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.gaussian_process.kernels import Kernel

from ..._storage import Estimator
from ..._utils import Matrix, MatrixLike, check_fits_in_memory, issparse
from .._spaces.base import Space


class SpaceKernel(Estimator, Kernel):
    """A Gaussian-process kernel whose parameters hold estimators, arrays or graphs."""

    def __eq__(self, other: object) -> bool:
        return _same(self, other)

    def is_stationary(self) -> bool:
        """Return False: the kernel is not in general a function of the difference of two rows."""
        return False


def check_pair(
    space: Space, X: MatrixLike, Y: MatrixLike | None, eval_gradient: bool
) -> tuple[Matrix, Matrix]:
    """Return the two arguments of a kernel as points, if the kernel matrix fits in memory."""
    if eval_gradient and Y is not None:
        raise ValueError("The gradient can only be evaluated when Y is None.")
    A = space._check(X)
    B = A if Y is None or Y is X else space._check(Y)
    if A.shape[1] != B.shape[1]:
        raise ValueError(f"X has {A.shape[1]} columns but Y has {B.shape[1]}; they must agree.")
    check_fits_in_memory(
        8 * A.shape[0] * B.shape[0],
        f"A kernel matrix of {A.shape[0]:,} by {B.shape[0]:,} rows",
        "Use Nystroem with this kernel, or DiffusionFeatures.",
    )
    return A, B


def _same(a: Any, b: Any) -> bool:
    """Tell whether two parameters, which may hold estimators, arrays or graphs, are equal."""
    if a is b:
        return True
    if isinstance(a, BaseEstimator) or isinstance(b, BaseEstimator):
        return type(a) is type(b) and all(
            _same(value, getattr(b, name)) for name, value in a.get_params(deep=False).items()
        )
    if issparse(a) or issparse(b):
        return issparse(a) == issparse(b) and a.shape == b.shape and not (a != b).nnz
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    if hasattr(a, "is_directed") or hasattr(b, "is_directed"):
        return type(a) is type(b) and list(a) == list(b) and a.adj == b.adj
    return bool(np.array_equal(a, b))
