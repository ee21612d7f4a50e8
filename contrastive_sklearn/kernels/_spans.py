"""Feature maps made of views: a view's own columns, kernel values, states, and several maps."""

from collections.abc import Callable
from typing import Self, cast

import numpy as np
from scipy import linalg, sparse

from .._compute import like, side_by_side, to_dense
from .._geometry import Coordinates, KernelSum, Linear, View
from .._input import float_dtype
from .._linalg import independent_landmarks
from .._storage import stored_as
from .._typing import Array, DeviceArray, Matrix
from ._base import FeatureMap

#: Float32 resolves the landmarks if the median pivot of their Gram matrix is above this.
FLOAT32_PIVOT = 2e-2


@stored_as("span")
class Span(FeatureMap):
    """φ is the `source` view itself, so its kernel is the linear one in that view."""

    # This is well above the rounding of float32 data, so both precisions give the same rank.
    resolution = 1e-11
    #: For each function of a graph, from 0 to 1: how nearly it only marks a few rows.
    narrowness: Array

    def __init__(self, source: View | None, shift: Array) -> None:
        self.source, self.shift, self.n_features = source, shift, len(shift)

    @classmethod
    def centred(cls, source: View | None, sample: Matrix) -> Self:
        """Return the map whose shift is the mean over some rows."""
        return cls(source, np.ravel(Coordinates(sample)[source].mean(axis=0, dtype=np.float64)))

    def of(self, rows: Coordinates) -> DeviceArray:
        F = rows.backend.asarray(to_dense(rows.floats(self.source)))
        return F - like(np.asarray(self.shift), F)


@stored_as("nystrom")
class Nystrom(FeatureMap):
    """φ(a) = k(a, landmarks), for as many of the landmarks as are linearly independent.

    The usual factor k(S, S)^(-1/2) is left to the eigenproblem, as its metric, so it is applied
    to the moments once rather than to every row.
    """

    source: View

    def __init__(self, gram: Array, values_at: Callable[[Array], View]) -> None:
        """`gram` is k(S, S), and `values_at(kept)` returns the view k(·, S[kept])."""
        self.kept, pivots = independent_landmarks(gram)
        self.source, self.n_features = values_at(self.kept), len(self.kept)
        #: φ at every landmark, kept or not. `compact` leaves it without columns.
        self.at_landmarks = gram[:, self.kept]
        self.shift = self.at_landmarks.mean(axis=0, dtype=np.float64)
        is_spanning = 2 * self.n_features > len(gram)
        self.allows_float32 = bool(is_spanning and np.median(pivots) > FLOAT32_PIVOT)
        if gram.dtype == np.float32:
            self.resolution = 1e-12

    @classmethod
    def on(cls, kernels: KernelSum, gram: Array | None = None) -> Self:
        """Return the map of a sum of kernels, whose `gram` may be known already."""
        features = cls(kernels.gram() if gram is None else gram, kernels.at)
        features.allows_float32 &= kernels.fits_float32()
        cast(KernelSum, features.source).allows_float32 = features.allows_float32
        return features

    def of(self, rows: Coordinates) -> DeviceArray:
        dtype = rows.dtype if self.allows_float32 else np.float64
        K = rows.backend.asarray(to_dense(self.source.of(rows)), dtype)
        K -= like(np.asarray(self.shift), K)
        return K

    def metric(self) -> Array:
        if self.at_landmarks.size:
            return self.at_landmarks[self.kept].astype(np.float64, copy=False)
        if not isinstance(self.source, KernelSum):
            raise ValueError(
                "This model was made by `compact`, which drops the landmarks' kernel values, so it "
                "can only transform. Use the model from before `compact`."
            )
        return self.source.gram().astype(np.float64, copy=False)

    def signature(self, coef: Array, origin: Array) -> Array:
        dtype = np.float32 if self.allows_float32 else np.float64
        return (self.at_landmarks - self.shift - origin).astype(dtype) @ coef.astype(dtype)

    @property
    def n_basis(self) -> int:
        return len(self.at_landmarks)

    def compact(self) -> None:
        self.at_landmarks = np.empty((self.n_basis, 0))
        super().compact()


@stored_as("states")
class States(FeatureMap):
    """φ(a) marks which of the known state ids the single column of a holds."""

    family = "states"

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

    def of(self, rows: Coordinates) -> DeviceArray:
        ids, n = to_dense(rows.X)[:, 0], len(rows)
        index = np.minimum(np.searchsorted(self.states, ids), self.n_features - 1)
        if (unseen := self.states[index] != ids).any():
            raise ValueError(
                f"State {ids[unseen][0]:g} was not seen in fit, and kernel='discrete' knows "
                "nothing about unseen states. Fit on data that contain it (for partial_fit, list "
                "every state in `landmarks`), or describe states by features and use kernel='rbf'."
            )
        return sparse.csr_array((np.ones(n), index, np.arange(n + 1)), shape=(n, self.n_features))


@stored_as("joined")
class Joined(FeatureMap):
    """Several maps side by side. Its kernel is the sum of theirs, each times its weight.

    With `sides`, X holds several matrices side by side, and each map reads its own.
    """

    block_rows = 512

    def __init__(self, parts: list[FeatureMap], sides: list[Linear] | None = None) -> None:
        self.parts, self.sides, self.weights = parts, sides, np.ones(len(parts))
        self.shift = np.concatenate([part.shift for part in parts])
        self.n_features = len(self.shift)
        if sides is not None:
            self.allows_float32 = all(part.allows_float32 for part in parts)
            self.resolution = max(part.resolution for part in parts)

    @property
    def blocks(self) -> list[slice]:
        """The columns of each part."""
        stops = np.cumsum([part.n_features for part in self.parts]).tolist()
        return [slice(*ends) for ends in zip([0, *stops], stops, strict=False)]

    def of(self, rows: Coordinates) -> DeviceArray:
        if self.sides is None:
            return side_by_side([rows.backend.asarray(rows[part]) for part in self.parts])
        inputs = zip(
            self.parts,
            (side(rows.X, dtype=float_dtype(rows.X)) for side in self.sides),
            strict=True,
        )
        return side_by_side([part(X, rows.backend, rows.dtype) for part, X in inputs])

    def metric(self) -> Array:
        metrics = (np.diag(G) if (G := part.metric()).ndim == 1 else G for part in self.parts)
        return linalg.block_diag(*(G / w for G, w in zip(metrics, self.weights, strict=True)))

    def signature(self, coef: Array, origin: Array) -> Array:
        return self.parts[0].signature(coef[self.blocks[0]], origin[self.blocks[0]])

    @property
    def n_basis(self) -> int:
        return max(part.n_basis for part in self.parts)

    @property
    def is_thread_safe(self) -> bool:
        return all(part.is_thread_safe for part in self.parts)

    def compact(self) -> None:
        for part in self.parts:
            part.compact()
