"""Feature maps that need no landmarks: the columns themselves, and one-hot states."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._linalg import Moments
from .._storage import stored_as
from .._utils import Array, Backend, DeviceArray, Matrix, to_dense, tuning
from ._base import FeatureMap, Probabilities


@stored_as("columns")
class Columns(FeatureMap):
    """φ(a) = a, or embed(a): the linear kernel. `sample` holds some views, to centre on."""

    # This is well above the rounding of float32 data, so both precisions give the same rank.
    resolution = 1e-11

    def __init__(self, sample: Matrix, embed: Callable[[Matrix], Array] | None = None) -> None:
        self.embed = embed
        sample = sample if embed is None else embed(sample)
        self.n_features = sample.shape[1]
        self.shift = np.asarray(sample.mean(axis=0, dtype=np.float64)).ravel()

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        X = to_dense(X) if self.embed is None else self.embed(X)
        return backend.asarray(X - self.shift, dtype)

    def overfitting_remedy(self, or_regularize: str) -> str:
        return f"Use fewer columns (now {self.n_basis:,}){or_regularize}, or use more rows."


@stored_as("states")
class States(Probabilities):
    """φ(a) marks which of the known state ids the single column of a holds."""

    is_sparse = takes_ids = True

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

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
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

    def count_classes(self, moments: Moments) -> int | None:
        if moments.cross is None:
            return None
        joined = sparse.csr_array(moments.cross > 1e-14 * moments.cross.max())
        return len(np.unique(connected_components(joined, directed=False)[1][moments.first > 0]))

    def fewest_tested_pairs(self, n_columns: int) -> int:
        return tuning.FEWEST_TESTED_PAIRS_PER_STATE * n_columns

    def overfitting_remedy(self, or_regularize: str) -> str:
        return "Merge rare states, or use more pairs."
