"""The stage that finds how features differ between the ids of `nuisance`, and their penalty."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from hashlib import blake2b

import numpy as np

from .._compute import rows_per_chunk, slices
from .._geometry import Coordinates
from .._input import Rows, encode_ids
from .._linalg import IdSample, IdSums, sum_by_slot
from .._typing import Array, Matrix
from .._utils import warn
from ..augment import view_width
from ..exceptions import PairsWarning
from ..kernels import FeatureMap
from ..pairs import Pairing
from . import _dask
from ._moment_pass import MomentPass
from ._penalty import Penalty
from ._projection import evaluate


def measure(
    rows: Rows, pairing: Pairing, task: MomentPass, seed: list[int]
) -> tuple[IdSums, IdSample | None]:
    """Return the features' sums for each id and, for a blend's later features, a sample of rows."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    keys = _keys(rows.metadata["nuisance"])
    known = np.flatnonzero((keys != 0) & (weights > 0))
    keys, groups = keys[known], np.zeros(len(known), np.uint64)
    if pairing.joins("groups") and "groups" in rows.metadata:
        groups = _keys(rows.metadata["groups"][known])
    # The ids to keep are chosen first, so that only their rows are evaluated.
    sums = IdSums.of(keys, groups, weights[known], np.empty((len(keys), 0)))
    slots = np.full(len(rows), -1)
    slots[known] = np.where(np.isin(keys, sums.keys), np.searchsorted(sums.keys, keys), -1)
    of_block = partial(_sums, task, pairing, len(sums.keys))
    total = _dask.sum_blocks(of_block, rows.X, [slots, weights], seed)
    sums = replace(sums, sums=total + sums.weight[:, None] * task.features.shift)
    if not task.keeps_sample or not len(known):
        return sums, None
    rng = np.random.default_rng(seed)
    kept, priority = IdSample.choose(keys, rng)
    views = pairing.view(_dask.take(rows.X, known[kept]), rng)
    return sums, IdSample(views, keys[kept], groups[kept], weights[known[kept]], priority)


def penalty(sums: IdSums | None, strength: float) -> Penalty | None:
    """Return any penalty on the fit's own features, after checking that the ids allow one."""
    if sums is None or not strength:
        return None
    if sums.n_units.max(initial=0) < 1.5:
        raise ValueError(
            "nuisance_penalty needs rows that share an id, but every `nuisance` value is "
            "missing or occurs once (under GroupPairs, in one group). Pass the subject, batch "
            "or device of each row. A number, such as an age, must be cut into bins first."
        )
    if len(sums.keys) == 1:
        warn(
            "nuisance_penalty has no effect, because all rows have the same `nuisance` id. Fit "
            "on rows from several subjects, batches or devices.",
            PairsWarning,
        )
    return Penalty(strength, *sums.between())


def penalty_on(sample: IdSample | None, strength: float) -> Callable[[FeatureMap], Penalty | None]:
    """Return what gives any penalty on other features, as measured on the sample."""

    def on(features: FeatureMap) -> Penalty | None:
        if sample is None or not strength:
            return None
        F = features.of_rows(Coordinates(sample.views), np.arange(len(sample.keys)))
        return Penalty(strength, *IdSums.of(sample.keys, sample.groups, sample.weight, F).between())

    return on


def _sums(
    task: MomentPass,
    pairing: Pairing,
    n_slots: int,
    X: Matrix,
    slots: Array,
    weights: Array,
    rng: np.random.Generator,
) -> Array:
    """Return Σ w (φ − shift) for each slot, averaged over a row's views. Slot -1 is left out."""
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
    codes, first, slots = np.unique(encode_ids(ids), return_index=True, return_inverse=True)
    hashes = b"".join(blake2b(_name(v).encode(), digest_size=8).digest() for v in ids[first])
    return (np.frombuffer(hashes, "<u8") * (codes >= 0))[slots]


def _name(value: object) -> str:
    """Return the same text for an id in every chunk, in whichever type the chunk holds it."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return str(value.astype(f"{value.dtype.kind}8[ns]"))
    value = value.item() if isinstance(value, np.generic) else value
    # One missing value turns a chunk's whole numbers into floats.
    return repr(int(value) if isinstance(value, bool | float) and value % 1 == 0 else value)
