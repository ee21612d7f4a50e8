"""Chunk sizes that honour scikit-learn's `working_memory`, and refusals of what cannot fit."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import get_config

from .types import Array, Matrix, issparse


def rows_per_chunk(row_bytes: float, at_most: int | None = None) -> int:
    """Return how many rows of `row_bytes` of temporaries fit in `working_memory`."""
    rows = max(1, int(get_config()["working_memory"] * 2**20 // max(row_bytes, 1)))
    return rows if at_most is None else min(rows, at_most)


def slices(n_rows: int, size: int) -> Iterator[slice]:
    """Yield consecutive slices of at most `size` rows that cover `n_rows`."""
    for start in range(0, n_rows, size):
        yield slice(start, min(start + size, n_rows))


def to_dense(block: Matrix) -> Array:
    """Return a chunk as a dense array."""
    return block.toarray() if issparse(block) else block


def stack(blocks: list[Matrix]) -> Matrix:
    """Return blocks of rows as one matrix, which is sparse if all of them are."""
    if len(blocks) == 1:
        return blocks[0]
    if all(map(issparse, blocks)):
        return sparse.vstack(blocks, format="csr")
    return np.vstack([to_dense(block) for block in blocks])


def check_fits_in_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse, before allocating, something larger than the machine's memory."""
    limit = _memory_limit()
    if n_bytes > limit:
        raise ValueError(
            f"{what} would need {n_bytes / 2**30:,.1f} GiB, but this machine has "
            f"{limit / 2**30:,.1f} GiB of memory. {remedy}"
        )


@cache
def _memory_limit() -> int:
    """Return the bytes of physical memory, or a container's lower limit."""
    if not hasattr(os, "sysconf"):  # Windows has no sysconf, so 256 GiB is assumed.
        return 2**38
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    try:
        return min(physical, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return physical
