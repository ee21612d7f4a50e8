"""Pairs joined by an edge of a graph."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._input import Rows, check_adjacency, check_ids
from .._typing import Array, MatrixLike, SparseMatrix
from ..augment import AugmenterLike
from ._base import PairSource
from ._links import Links


class GraphPairs(PairSource):
    """Pair the two ends of an edge, in proportion to its weight.

    Row i of X describes node `node_ids[i]`, or node i if X has every node in order. Edges that
    lead to nodes outside X are left out, so cross-validation does not leak through them. If many
    rows have no edge, `blend="auto"` adds pairs of neighbours. For named nodes, use `ListedPairs`.

    Parameters
    ----------
    adjacency : {array-like, sparse matrix} of shape (n_nodes, n_nodes), or networkx graph
        Symmetric, non-negative edge weights. Loops are allowed.
    symmetrize : bool, default=False
        Whether to average a directed graph with its reverse, rather than refuse it.
    augmenter : augmenter, default=None
        Applied to both members of each pair.
    """

    _uses_weights = True
    _if_no_pairs = (
        "no edge has both ends among these rows. Check that `node_ids` index the adjacency matrix, "
        "or use more nodes of positive weight."
    )

    def __init__(
        self,
        adjacency: MatrixLike,
        *,
        symmetrize: bool = False,
        augmenter: AugmenterLike | None = None,
    ):
        self.adjacency = adjacency
        self.symmetrize = symmetrize
        self.augmenter = augmenter

    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        edges = sparse.triu(self._among(rows), format="coo")
        weight = np.where(edges.row == edges.col, edges.data, 2 * edges.data)
        yield Links(np.column_stack([edges.row, edges.col]), weight)

    def _count_classes(self, rows: Rows) -> int:
        W = self._among(rows)
        sizes = np.bincount(connected_components(W, directed=False)[1][np.diff(W.indptr) > 0])
        # Most real graphs have a few islands beside one large component, and they do no harm.
        return 1 if sizes.max() > sizes.sum() / 2 else int(np.count_nonzero(sizes))

    def _among(self, rows: Rows) -> SparseMatrix:
        """Return the weights between the rows, times the rows' own weights."""
        W = check_adjacency(self.adjacency, self.symmetrize)
        if "node_ids" in rows.metadata or len(rows) != W.shape[0]:
            nodes = _as_nodes(rows.require("node_ids", self), W.shape[0])
            W = W[nodes][:, nodes]
        if rows.weights is not None:
            W = sparse.csr_array(W * rows.weights * rows.weights[:, None])
            W.eliminate_zeros()
        return W


def _as_nodes(ids: Array, n_nodes: int) -> Array:
    if ids.dtype.kind not in "biuf":
        raise ValueError(
            f"`node_ids` must be whole numbers from 0 to {n_nodes - 1}; got {ids.dtype}. "
            "For ids of another type, give the edges as a list to ListedPairs."
        )
    nodes = check_ids(ids, n_nodes, "`node_ids`")
    counts = np.bincount(nodes)
    if counts.max() > 1:
        raise ValueError(
            f"`node_ids` names node {counts.argmax()} {counts.max()} times. Give each node "
            "one row, or use GroupPairs to pair the rows of a node."
        )
    return nodes
