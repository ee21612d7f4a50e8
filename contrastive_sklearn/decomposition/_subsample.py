"""The random rows on which a fit runs when it is given far more than it can use."""

from dataclasses import replace

import numpy as np

from .._utils import Rows, check_integer, issparse, tuning
from ..pairs import Pairing
from . import _dask


def check_subsample(subsample: int | str | None, pairing: Pairing, takes_gram: bool) -> None:
    """Refuse a value that is no number of rows, and pairs that a sample of rows would break."""
    if subsample is None or (isinstance(subsample, str) and subsample == "auto"):
        return
    check_integer(subsample, "subsample, unless it is 'auto' or None,", 2)
    given = [type(part.pairs).__name__ for part in pairing.parts if not part.pairs._is_local]
    if given or takes_gram:
        cause = f"break the pairs of {given[0]}" if given else "cut into a precomputed kernel"
        raise ValueError(
            f"subsample={subsample} draws single rows, which would {cause}. It serves neighbours "
            "and augmenters. Leave it at 'auto', and pass fewer rows yourself."
        )


def subsampled(
    rows: Rows, subsample: int | str | None, pairing: Pairing, is_blended: bool, seed: list[int]
) -> Rows:
    """Return `rows` itself, or in memory a sample whose weights stand for all of them."""
    size = _default_size(rows, pairing, is_blended) if isinstance(subsample, str) else subsample
    n_rows = len(rows) if rows.weights is None else np.count_nonzero(rows.weights)
    if size is None or n_rows <= size:
        return rows
    sample = _dask.draw(rows, size, np.random.default_rng(seed))
    if sample.weights is None:  # Further chunks of a stream must not outweigh this one.
        sample = replace(sample, weights=np.full(size, n_rows / size))
    return sample


def _default_size(rows: Rows, pairing: Pairing, is_blended: bool) -> int | None:
    if not (is_blended and pairing.is_guess and pairing.parts[0].pairs._is_local):
        return None
    width = rows.X.nnz // len(rows) + 1 if issparse(rows.X) else rows.X.shape[1]
    size = min(tuning.SUBSAMPLE_ROWS, tuning.SUBSAMPLE_VALUES // width)
    return size if size >= tuning.FEWEST_SUBSAMPLED else None
