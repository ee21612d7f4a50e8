"""Transformers as views: the package's slow functions, and the bases that a user supplies."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from .._linalg import unit_rows
from .._storage import compact, stored_as
from .._utils import Array, Matrix, MatrixLike, check_rows, fit_clone, issparse, tuning
from ..decomposition import PositivePairEigenbasis
from ..exceptions import DimensionWarning


def slow_functions(**params: object) -> PositivePairEigenbasis:
    """Return an eigenbasis of the size that a blend uses, without the blend."""
    basis = PositivePairEigenbasis(tuning.BLENDED_COLUMNS, n_landmarks=tuning.BLENDED_LANDMARKS)
    return basis.set_params(blend=0, **params)


@stored_as("few_label_frame")
@dataclass
class Frame:
    """The library and the column names of the user's data frame, which a basis may rely on."""

    library: str
    names: list[str]

    @classmethod
    def of(cls, X: MatrixLike, names: Array | None) -> Self | None:
        library = type(X).__module__.partition(".")[0]
        return cls(library, list(names)) if names is not None and library in _FRAMES else None

    def __call__(self, X: Matrix) -> MatrixLike:
        if issparse(X):
            return X
        return import_module(self.library).DataFrame(dict(zip(self.names, X.T, strict=True)))


_FRAMES = ("pandas", "polars")


@stored_as("few_label_basis")
@dataclass
class Basis:
    """A transformer's output. With `by_direction`, each row is scaled to length one."""

    transformer: BaseEstimator
    frame: Frame | None = None
    by_direction: bool = False

    def fitted(self, X: Matrix, y: Array | None, metadata: Mapping[str, Array], seed: int) -> Basis:
        """Return the basis with a fitted clone of its transformer."""
        with warnings.catch_warnings():
            if self.by_direction:  # The user did not choose the number of columns.
                warnings.simplefilter("ignore", DimensionWarning)
            transformer = fit_clone(self.transformer, self._input(X), y, metadata, seed)
        if self.by_direction:
            transformer = compact(transformer).set_output(transform="default")
        return Basis(transformer, self.frame, self.by_direction)

    def __call__(self, X: Matrix) -> Matrix:
        Z = check_rows(self.transformer.transform(self._input(X))).astype(np.float64)
        return unit_rows(Z) if self.by_direction else Z

    def _input(self, X: Matrix) -> MatrixLike:
        return X if self.frame is None else self.frame(X)
