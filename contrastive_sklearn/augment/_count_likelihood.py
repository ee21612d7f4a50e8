"""The likelihood of counts under many mixtures of multinomials.

A view with k draws is a sum of at most k rows of a table of log probabilities, which is what
torch's `embedding_bag` computes. The table is cut into blocks that each hold one copy of a group of
sources. A block is small enough to stay in a core's cache while it is applied to all the views.

With θ̄ the mean of a source's copies,

    log p(a|x) = log(k!/∏ aᵢ!) + Σ aᵢ log θ̄ᵢ + log mean_c exp(Σ aᵢ log(θ_ci/θ̄ᵢ)).

The last exponents lie near zero, so they can usually be summed without looking for their maximum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.special import gammaln
from torch import Tensor

from .._compute import Backend, slices, to_dense, to_numpy
from .._typing import Array, DeviceArray, Matrix, SparseMatrix

_MAX_TABLE_BYTES = 2**30
_MAX_GROUP_BYTES = 2**26
_SOURCES_PER_GROUP = 128
_VIEWS_PER_TILE = 4096

_MakeCopy = Callable[[Array, int], Array]


class _Group(NamedTuple):
    """Base-2 logarithms for a group of sources; exp2 is the cheapest exponential."""

    mean: Tensor  # log θ̄, of shape (n_features, n_sources)
    ratios: Tensor | None  # log θ/θ̄, of shape (n_copies, n_features, n_sources), if n_copies > 1


class _Bags:
    """The non-zero counts of some views, as `embedding_bag` takes them."""

    def __init__(self, counts: SparseMatrix, device: str) -> None:
        self.matrix, self.device = counts, device
        self.columns = torch.tensor(counts.indices, dtype=torch.int64, device=device)
        self.offsets = torch.tensor(counts.indptr[:-1], dtype=torch.int64, device=device)
        self.counts = torch.tensor(counts.data, device=device)

    def times(self, table: Tensor) -> Tensor:
        """Return counts @ table, in which 0 · log 0 is 0."""
        return torch.nn.functional.embedding_bag(
            self.columns, table, self.offsets, mode="sum", per_sample_weights=self.counts
        )


def mixture_log_likelihood(
    views: Matrix,
    sources: Matrix,
    make_copy: _MakeCopy,
    n_copies: int,
    backend: Backend,
    table: dict[str, dict[int, _Group]],
) -> DeviceArray:
    """Return log p(view | source) in the views' dtype, on the backend.

    `make_copy(rows, number)` gives the probabilities of that copy of each dense row. Up to 1 GiB of
    their logarithms are kept in `table`, by device and first source, for calls on the same sources.
    """
    device = backend.device or "cpu"
    if device not in table:
        table.clear()
    groups = table.setdefault(device, {})
    n_sources, n_values = sources.shape[0], n_copies * sources.shape[1]
    is_single = sources.dtype == np.float32 or 8 * n_sources * n_values > _MAX_TABLE_BYTES
    dtype = np.dtype(np.float32 if is_single else np.float64)
    source_bytes = n_values * dtype.itemsize
    width = int(np.clip(_MAX_GROUP_BYTES // source_bytes, 1, _SOURCES_PER_GROUP))

    counts = sparse.csr_array(views, dtype=np.float64)
    tile_size = _VIEWS_PER_TILE if device == "cpu" else 2**16
    tiles = [
        (rows, _Bags(counts[rows].astype(dtype), device))
        for rows in slices(counts.shape[0], tile_size)
    ]
    constant = torch.from_numpy(_log_coefficients(counts).astype(views.dtype)).to(device)
    result = constant.new_empty((counts.shape[0], n_sources))
    for columns in slices(n_sources, width):
        group = groups.get(columns.start)
        if group is None:
            block = to_dense(sources[columns]).astype(dtype)
            group = _build_group(block, make_copy, n_copies, device)
            if columns.stop * source_bytes <= _MAX_TABLE_BYTES:
                groups[columns.start] = group
        for rows, bags in tiles:
            logs = bags.times(group.mean)
            if group.ratios is not None:
                logs += _log_mean_ratio(bags, group.ratios, logs > -np.inf)
            result[rows, columns] = torch.add(constant[rows, None], logs, alpha=np.log(2))
    return result.numpy() if backend.device is None else result


def _log_coefficients(counts: SparseMatrix) -> Array:
    """Return log(k!/∏ aᵢ!) for each row."""
    factorials = counts.copy()
    factorials.data = gammaln(counts.data + 1)
    return gammaln(counts.sum(axis=1) + 1) - factorials.sum(axis=1)


def _build_group(rows: Array, make_copy: _MakeCopy, n_copies: int, device: str) -> _Group:
    # torch allocates the table, because it aligns memory to cache lines and NumPy may not.
    table = torch.empty((n_copies, *rows.T.shape), dtype=getattr(torch, rows.dtype.name))
    for number, block in enumerate(table.numpy()):
        block[:] = make_copy(rows, number).T
    theta = table.to(device)
    mean = theta.mean(0)
    ratios = theta.div_(torch.where(mean > 0, mean, 1)).log2_() if n_copies > 1 else None
    return _Group(mean.log2_(), ratios)


def _log_mean_ratio(bags: _Bags, ratios: Tensor, is_possible: Tensor) -> Tensor:
    """Return log₂ mean_c 2^(counts @ ratios[c]), for each view and source."""
    total = bags.times(ratios[0]).exp2_()
    for block in ratios[1:]:
        total += bags.times(block).exp2_()
    limits = torch.finfo(total.dtype)
    is_unsafe = is_possible & ((total < limits.tiny / limits.eps) | (total > limits.max))
    logs = total.log2_()

    # With many draws or a low floor the sum can overflow or underflow. Such views are computed
    # again in log space.
    redo = is_unsafe.any(1)
    if redo.any():
        bags = _Bags(bags.matrix[to_numpy(redo)], bags.device)
        exact = bags.times(ratios[0])
        for block in ratios[1:]:
            torch.logaddexp2(exact, bags.times(block), out=exact)
        logs[redo] = exact
    return logs.sub_(np.log2(len(ratios)))
