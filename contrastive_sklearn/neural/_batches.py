"""Batches of positive pairs for training, and held-out pairs for validation."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from .._utils import Array, Rows
from ..pairs import PairSampler, encode
from ._network import as_tensor

#: Pairs chosen at once. Choosing them for each batch would cost a tenth of a small step.
_CHOSEN_AT_ONCE = 2**14


def hold_out(rows: Rows, fraction: float, rng: np.random.Generator) -> Array:
    """Mark a share of the rows: whole groups if that makes two or more of them, else any rows."""
    units = np.arange(len(rows))
    if "groups" in rows.metadata:
        codes = encode(rows.metadata["groups"])
        if round(fraction * (codes.max() + 1)) >= 2:
            units = codes  # Rows without a group have code -1, and always train.
    n_units = units.max() + 1
    return np.isin(units, rng.choice(n_units, max(round(fraction * n_units), 1), replace=False))


def choose_pairs(
    sampler: PairSampler,
    n_pairs: int,
    rng: np.random.Generator,
    held_out: Array | None = None,
    validation: bool = False,
) -> Iterator[tuple[Array, Array]]:
    """Yield the rows and kinds of `n_pairs` independent pairs at a time, without end.

    A validation pair has a row that is `held_out`, and a training pair has none.
    """
    ends, kinds = np.empty((0, 2), dtype=np.intp), np.empty(0, dtype=np.intp)
    while True:
        more_ends, more_kinds = sampler.choose(max(_CHOSEN_AT_ONCE, n_pairs), rng)
        if held_out is not None:
            keep = held_out[more_ends].any(axis=1) == validation
            if not keep.any():
                raise ValueError(
                    f"Holding out {held_out.sum()} of {len(held_out)} rows leaves no pairs for "
                    f"{'validation. Raise' if validation else 'training. Lower'} "
                    "validation_fraction, or pass more rows."
                )
            more_ends, more_kinds = more_ends[keep], more_kinds[keep]
        ends, kinds = np.vstack([ends, more_ends]), np.concatenate([kinds, more_kinds])
        while len(kinds) >= n_pairs:
            yield ends[:n_pairs], kinds[:n_pairs]
            ends, kinds = ends[n_pairs:], kinds[n_pairs:]


def view_pairs(
    sampler: PairSampler,
    chosen: Iterator[tuple[Array, Array]],
    share: slice,
    rng: np.random.Generator,
    keep_sparse: bool,
) -> Iterator[Tensor]:
    """Yield views of one process's share of each batch, with a pair in consecutive rows."""
    for ends, kinds in chosen:
        yield as_tensor(sampler.view(ends[share], kinds[share], rng), keep_sparse)


def look_up_pairs(
    embeddings: Array, chosen: Iterator[tuple[Array, Array]], share: slice
) -> Iterator[Tensor]:
    """Yield the same for rows whose embeddings never change."""
    for ends, _ in chosen:
        yield torch.from_numpy(embeddings[ends[share].ravel()]).float()
