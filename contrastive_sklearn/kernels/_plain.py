"""Feature maps that need no landmarks: the columns themselves, and one-hot states."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._utils import Array, Backend, Matrix, to_dense
from ._base import FeatureMap


class Columns(FeatureMap):
    """φ(a) = a, or embed(a): the linear kernel. `sample` holds some views, to centre on."""

    # Well above the rounding of float32 data, so that both precisions give one rank.
    resolution = 1e-11

    def __init__(self, sample: Matrix, embed: Callable[[Matrix], Array] | None = None) -> None:
        self.embed = embed
        sample = sample if embed is None else embed(sample)
        self.n_features = sample.shape[1]
        self.shift = np.asarray(sample.mean(axis=0, dtype=np.float64)).ravel()

    def __call__(self, X: Matrix, backend: Backend, dtype: Any) -> Matrix:
        X = to_dense(X) if self.embed is None else self.embed(X)
        return backend.asarray(X - self.shift, dtype)

    def metric(self) -> Array:
        return np.ones(self.n_features)


class States(FeatureMap):
    """φ(a) marks which of the known state ids the single column of a holds."""

    is_sparse = True

    def __init__(self, ids: Matrix) -> None:
        if ids.shape[1] != 1:
            raise ValueError(
                f"kernel='discrete' takes one column of state ids, but X has {ids.shape[1]}. "
                "Number the distinct rows with numpy.unique(X, axis=0, return_inverse=True)."
            )
        self.states = np.unique(to_dense(ids))
        self.n_features = len(self.states)
        if np.abs(self.states.astype(np.float64)).max() >= 2**53:
            raise ValueError(
                "State ids of 2**53 or more cannot be told apart as floating-point numbers. "
                "Renumber them with OrdinalEncoder."
            )

    def __call__(self, X: Matrix, backend: Backend, dtype: Any) -> Matrix:
        ids = to_dense(X)[:, 0]
        index = np.minimum(np.searchsorted(self.states, ids), self.n_features - 1)
        unseen = self.states[index] != ids
        if unseen.any():
            raise ValueError(
                f"State {ids[unseen][0]:g} was not seen in fit, and kernel='discrete' knows "
                "nothing about unseen states. Fit on data that contain it (for partial_fit, list "
                "every state in `landmarks`), or describe states by features and use kernel='rbf'."
            )
        n = len(ids)
        return sparse.csr_array((np.ones(n), index, np.arange(n + 1)), shape=(n, self.n_features))

    def metric(self) -> Array:
        return np.ones(self.n_features)
