"""Batches of positive pairs for training, and held-out pairs for validation."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from .._utils import Array, Rows, encode_ids
from ..pairs import PairSampler

#: Pairs chosen at once. Choosing them for each batch would cost a tenth of a small step.
_CHOSEN_AT_ONCE = 2**14


def hold_out(rows: Rows, fraction: float, rng: np.random.Generator) -> Array:
    """Mark a share of the rows. Whole groups are chosen if the share is at least two groups."""
    units = np.arange(len(rows))
    if "groups" in rows.metadata:
        codes = encode_ids(rows.metadata["groups"])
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


@dataclass(eq=False)
class Epochs(torch.utils.data.IterableDataset):
    """A stream of `n_steps` batches, cut into `n_epochs`. Each iteration yields the next epoch.

    A batch is one tensor with each of this process's pairs in two consecutive rows. The rows are
    views or, if `embedded`, the encoder's output for them.
    """

    batches: Iterator[Tensor]
    batch_size: int
    n_steps: int
    n_epochs: int = 1
    embedded: bool = False
    epoch: int = 0

    def __len__(self) -> int:
        """Return the number of pairs in the next epoch. skorch's ProgressBar reads it."""
        start, stop = (self.n_steps * (self.epoch + i) // self.n_epochs for i in (0, 1))
        return (stop - start) * self.batch_size

    def __iter__(self) -> Iterator[Tensor]:
        n_batches = len(self) // self.batch_size
        self.epoch += 1
        return islice(self.batches, n_batches)
