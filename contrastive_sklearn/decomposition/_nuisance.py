"""The stage that finds how features differ between the ids of `nuisance`, and their penalty."""

from dataclasses import dataclass, replace
from functools import partial
from hashlib import blake2b
from typing import Self

import numpy as np

from .._linalg import IdSample, IdSums, penalized, sum_by_slot
from .._storage import stored_as
from .._utils import NUMPY, Array, Matrix, Rows, rows_per_chunk, slices, tuning, warn
from ..augment import view_width
from ..exceptions import PairsWarning
from ..kernels import FeatureMap, evaluate
from ..pairs import Pairing, encode
from . import _dask
from ._moment_pass import MomentPass


@dataclass
class Penalty:
    """`strength` times the variance that the ids explain. `IdSums.between` gives the rest."""

    strength: float
    offsets: Array
    chance: float

    def __call__(self, values: Array, coef: Array) -> tuple[Array, Array]:
        """Return an eigenproblem's values and columns with the penalty added to 1 / value."""
        values, rotation = penalized(values, self.offsets @ coef, self.chance, self.strength)
        return values, coef @ rotation

    def excess(self, C: Array) -> Array:
        """Return the penalty as a matrix, before its negative part is dropped."""
        return self.strength * (self.offsets.T @ self.offsets - self.chance * C)

    def on_variances(self, variances: Array, coef: Array) -> tuple[Array, Array]:
        """Return the same for principal components, whatever the scale of their kernel."""
        unit = variances.sum() / tuning.TOTAL_VARIANCE
        values, coef = self(variances / unit, coef)
        return values * unit, coef


@stored_as("nuisance")
@dataclass
class Nuisance:
    """What a fit knows about the ids. A blend's features come last, so it needs a `sample`."""

    sums: IdSums
    sample: IdSample | None

    @classmethod
    def of(cls, rows: Rows, pairing: Pairing, task: MomentPass, seed: list[int]) -> Self:
        """Pass over the rows that have an id and a weight."""
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        keys = _keys(rows.metadata["nuisance"])
        known = np.flatnonzero((keys != 0) & (weights > 0))
        keys, groups = keys[known], np.zeros(len(known), np.uint64)
        if any(part.pairs._joins_groups for part in pairing.parts) and "groups" in rows.metadata:
            groups = _keys(rows.metadata["groups"][known])
        # The ids to keep are chosen first, so that only their rows are evaluated.
        sums = IdSums.of(keys, groups, weights[known], np.empty((len(keys), 0)))
        slots = np.full(len(rows), -1)
        slots[known] = np.where(np.isin(keys, sums.keys), np.searchsorted(sums.keys, keys), -1)
        of_block = partial(_sums, task, pairing, len(sums.keys))
        sums = replace(sums, sums=_dask.sum_blocks(of_block, rows.X, [slots, weights], seed))
        if not task.keeps_sample or not len(known):
            return cls(sums, None)
        rng = np.random.default_rng(seed)
        kept, priority = IdSample.choose(keys, rng)
        views = pairing.view(_dask.take(rows.X, known[kept]), rng)
        return cls(sums, IdSample(views, keys[kept], groups[kept], weights[known[kept]], priority))

    def __add__(self, other: "Nuisance") -> "Nuisance":
        if self.sample is None or other.sample is None:
            return Nuisance(self.sums + other.sums, self.sample or other.sample)
        return Nuisance(self.sums + other.sums, self.sample + other.sample)

    def penalty(self, strength: float) -> Penalty:
        """Return the penalty on the fit's own features, after checking that the ids allow one."""
        if self.sums.n_units.max(initial=0) < 1.5:
            raise ValueError(
                "nuisance_penalty needs rows that share an id, but every `nuisance` value is "
                "missing or occurs once (under GroupPairs, in one group). Pass the subject, batch "
                "or device of each row. A number, such as an age, must be cut into bins first."
            )
        if len(self.sums.keys) == 1:
            warn(
                "nuisance_penalty has no effect, because all rows have the same `nuisance` id. Fit "
                "on rows from several subjects, batches or devices.",
                PairsWarning,
            )
        return Penalty(strength, *self.sums.between())

    def penalty_on(self, features: FeatureMap, strength: float) -> Penalty:
        """Return the penalty on other features, as measured on the sample."""
        assert self.sample is not None
        views, size = self.sample.views, rows_per_chunk(96 * features.n_features, 1024)
        F = np.vstack([features(views[s], NUMPY, np.float64) for s in slices(views.shape[0], size)])
        sums = IdSums.of(self.sample.keys, self.sample.groups, self.sample.weight, F)
        return Penalty(strength, *sums.between())


def _sums(
    task: MomentPass,
    pairing: Pairing,
    n_slots: int,
    X: Matrix,
    slots: Array,
    weights: Array,
    rng: np.random.Generator,
) -> Array:
    """Return Σ w φ for each slot, where φ is a row's mean over its views. Slot -1 is left out."""
    total = np.zeros((n_slots, task.features.n_features))
    used = np.repeat(np.flatnonzero(slots >= 0), task.n_views)
    width = total.shape[1] + view_width(X, pairing.augmenters)
    for chunk in slices(len(used), rows_per_chunk(24 * width, 4096)):
        rows = used[chunk]
        F = evaluate(task.features, pairing, pairing.view(X[rows], rng))
        total += sum_by_slot(F, slots[rows], weights[rows] / task.n_views, n_slots)
    return total


def _keys(ids: Array) -> Array:
    """Return a 64-bit hash of each row's id, or 0 where it is missing."""
    codes, first, slots = np.unique(encode(ids), return_index=True, return_inverse=True)
    hashes = b"".join(blake2b(_name(v).encode(), digest_size=8).digest() for v in ids[first])
    return (np.frombuffer(hashes, "<u8") * (codes >= 0))[slots]


def _name(value: object) -> str:
    """Return the same text for an id in every chunk, in whichever type the chunk holds it."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return str(value.astype(f"{value.dtype.kind}8[ns]"))
    value = value.item() if isinstance(value, np.generic) else value
    # One missing value turns a chunk's whole numbers into floats.
    return repr(int(value) if isinstance(value, bool | float) and value % 1 == 0 else value)
