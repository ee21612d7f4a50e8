"""The random rows on which a fit runs when it is given far more than it can use."""

from dataclasses import replace

import numpy as np

from .._input import Rows, check_integer, is_auto
from .._typing import issparse
from ..kernels import Builder
from ..pairs import Pairing
from . import _dask

#: Under subsample="auto", a fit on neighbours uses this many rows.
#: The sample is a copy, so it has at most this many values. Rows so wide that it would then hold
#: fewer than the last number are not sampled.
SUBSAMPLE_ROWS = 200_000
SUBSAMPLE_VALUES = 2**26
FEWEST_SUBSAMPLED = 32768
#: A graph gathers at least this many rows from a stream or a Dask array, however wide they are.
FEWEST_GATHERED = 4096


def check_subsample(subsample: int | str | None, pairing: Pairing, builder: Builder) -> None:
    """Refuse a value that is no number of rows, and a fit that a sample of rows would spoil."""
    if subsample is None or is_auto(subsample):
        return
    check_integer(subsample, "subsample, unless it is 'auto' or None,", 2)
    if harm := _harm(pairing, builder):
        raise ValueError(
            f"subsample={subsample} draws single rows, which would {harm}. Leave it at 'auto', and "
            "pass fewer rows yourself."
        )


def _harm(pairing: Pairing, builder: Builder) -> str | None:
    """Return what a sample of the rows would do wrong, if anything."""
    for part in pairing.parts:
        if not part.pairs._is_local:
            return f"break the pairs of {type(part.pairs).__name__}"
    if pairing.uses_labels:
        return "drop labels that `pairs` reads"
    if builder.fits_on_rows:
        return "drop pairs or labels that the estimator given as `kernel` may read"
    return "cut into a precomputed kernel" if builder.kind == "precomputed" else None


def _usual_size(rows: Rows) -> int:
    width = rows.X.nnz // len(rows) + 1 if issparse(rows.X) else rows.X.shape[1]
    return min(SUBSAMPLE_ROWS, SUBSAMPLE_VALUES // width)


def gathered_size(rows: Rows, size: int | str | None) -> int:
    """Return the most rows that a graph gathers from a stream or a Dask array."""
    return max(_usual_size(rows), FEWEST_GATHERED) if isinstance(size, str | None) else size


def subsampled(
    rows: Rows, size: int | str | None, pairing: Pairing, builder: Builder, seed: list[int]
) -> Rows:
    """Return `rows` itself, or in memory a sample whose weights stand for all of them."""
    if isinstance(size, str):
        size = _usual_size(rows)
        if size < FEWEST_SUBSAMPLED or pairing.guessed < 1 or _harm(pairing, builder):
            return rows
    n_rows = len(rows) if rows.weights is None else np.count_nonzero(rows.weights)
    if size is None or n_rows <= size:
        return rows
    sample = _dask.draw(rows, size, np.random.default_rng(seed))
    if sample.weights is None:  # Further chunks of a stream must not outweigh this one.
        sample = replace(sample, weights=np.full(size, n_rows / size))
    return sample
