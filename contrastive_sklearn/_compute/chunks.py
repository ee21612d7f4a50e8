"""Chunk sizes that honour scikit-learn's `working_memory`, and refusals of what cannot fit."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil
from scipy import sparse
from sklearn import get_config

from .._typing import Array, Matrix, SparseMatrix, issparse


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


def canonical(X: SparseMatrix) -> SparseMatrix:
    """Return CSR rows that store each non-zero once, in order, with 32-bit indices if those fit.

    X is not changed, and its values are copied only if they must be.
    """
    index = np.int32 if max(len(X.data), *X.shape) < 2**31 else np.int64
    # A new matrix also forgets what X has cached about its format, which edits make stale.
    layout = X.data, X.indices.astype(index, copy=False), X.indptr.astype(index, copy=False)
    X = type(X)(layout, shape=X.shape)
    if not (X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def check_fits_in_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse, before allocating, something larger than the memory that this process may use."""
    limit = _memory_limit()
    if n_bytes > limit:
        raise ValueError(
            f"{what} would need {n_bytes / 2**30:,.1f} GiB, but this process has "
            f"{limit / 2**30:,.1f} GiB of memory. {remedy}"
        )


def _memory_limit() -> int:
    """Return the least of physical memory, the cgroups' limits and what `ulimit -v` leaves."""
    limit = _total_memory()
    if sys.platform == "linux":
        import resource

        addresses = resource.getrlimit(resource.RLIMIT_AS)[0]
        if addresses != resource.RLIM_INFINITY:
            # Libraries and the stacks of threads take much of the address space.
            limit = min(limit, max(addresses - psutil.Process().memory_info().vms, 0))
    return limit


@cache
def _total_memory() -> int:
    return min([psutil.virtual_memory().total, *_cgroup_limits(Path("/"))])


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the memory limits of this process's cgroups and of their ancestors, in v1 and v2.

    A container mounts its own cgroup as the top one, so the folders below need not exist.
    """
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (group, *group.parents):
            # A folder may lack the file, and v2 writes "max" for no limit.
            with suppress(OSError, ValueError):
                yield int((root / "sys/fs/cgroup" / controllers / folder / file).read_text())
