"""kernel="graph": the slow functions of the chain on the rows themselves, by a sparse solve.

The feature map is those functions, which a table of neighbours extends to any row. docs/graph.md
says on which data the numbers here were chosen.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from .._geometry import DENSE_COLUMNS, LARGE_TABLE, Linear, NeighborTable, total_variance
from .._linalg import (
    Laplacian,
    Moments,
    PairSample,
    components,
    find_copies,
    rough_eigenfunctions,
    unit_rows,
)
from .._utils import Array, Matrix, Rows, SparseMatrix, check_fits_in_memory, sample_rows
from ..kernels import Builder, Span
from ..pairs import Found, NeighborPairs, Pairing
from ._weighting import GRAPH_BLOCK, GRAPH_REGULARIZATION, by_graph_gap

#: A piece of a graph is a crumb if it has under this share of the rows, and under this number.
CRUMB_SHARE = 0.05
CRUMB_ROWS = 100
#: The graph's share under blend="auto" rises between these values, as `_smoothness` rises between
#: the next two.
GRAPH_SHARES = (0.08, 0.5)
SMOOTHNESS = (0.9, 1.9)
#: A column with at most this many values holds codes, whose gaps say nothing of the target.
MOST_CODES = 12
#: From this kurtosis a function marks so few rows that `regularization` acts on it in full.
NARROW = 100


@dataclass
class Graph:
    """The slow functions of a fit's pairs, and what the later stages need of those pairs."""

    features: Span
    #: The share of the output that the functions deserve, if the pairs are a guess.
    share: float
    #: The first of each set of equal rows, the features of those, and the weights of their pairs.
    first: Array
    values: Array
    joint: SparseMatrix

    @classmethod
    def fit(
        cls, rows: Rows, pairing: Pairing, builder: Builder, count: int, rng: np.random.Generator
    ) -> Self:
        """Find the constant and `count` slow functions, which must fill whole blocks."""
        n_nodes, neighbors = min(len(rows), builder.n_landmarks or len(rows)), pairing.neighbors
        check_fits_in_memory(
            32.0 * n_nodes * min(count, n_nodes),
            f"{min(count, n_nodes):,} functions on a graph of {n_nodes:,} rows",
            "Lower n_components, subsample or n_landmarks.",
        )
        placed = (neighbors or NeighborPairs())._placed(rows, rng, with_links=bool(neighbors))
        table, first, points, lengths = placed.table, placed.first, placed.points, placed.lengths
        joint = _joint(placed.found if neighbors else pairing.links(rows, rng), placed.numbers)
        if not neighbors:
            linked = np.flatnonzero(np.diff(joint.indptr))
            first, points, lengths = first[linked], points[linked], lengths[linked]
            joint = joint[linked][:, linked]
            _refuse_crumbs(joint, pairing)
        nodes, given = None, builder.given_landmarks(rows)
        if given is not None:
            Z = given if table.source is None else table.source(given)
            nodes = table.locate(Z, find_copies(Z)[0])[0]
        elif len(first) > (builder.n_landmarks or np.inf):
            masses = Rows(points, weights=joint.sum(axis=1))
            nodes = points[masses._sample(builder.n_landmarks or 0, rng)[0]]
        if nodes is None:
            order = table.fill(points, rng)
            first, joint = first[order], joint[order][:, order]
        W = joint if nodes is None else _on_nodes(joint, table, points, nodes, rng)
        if W.shape[0] < 2:
            raise ValueError(
                "The data do not vary enough for a graph of two rows. Pass rows that differ, and "
                "n_landmarks of at least 2."
            )
        # Neighbours are only a guess, so their functions need not be exact.
        mu, F = (
            rough_eigenfunctions(W, count, GRAPH_BLOCK)
            if pairing.traces_neighbors
            else Laplacian(W, normalized=True).eigenfunctions(count + 1)
        )
        some = F[:: len(F) // 4096 + 1].astype(np.float64) ** 2
        kurtosis = np.mean(some**2, axis=0) / np.maximum(some.mean(axis=0), 1e-12) ** 2
        narrowness = np.minimum(kurtosis / NARROW, 1)
        first_block = slice(1, GRAPH_BLOCK + 1)
        directions = F[:, first_block].astype(np.float32)
        directions *= by_graph_gap(mu[first_block], GRAPH_REGULARIZATION * narrowness[first_block])
        share = _share(table, unit_rows(directions), rows, first, rng)
        # The scale makes Σ λ f f' the kernel. The constant is an offset, so that it never fades.
        F *= np.sqrt(np.maximum(1 - mu, 1e-6))
        F[:, 0], constant = 0, np.eye(1, len(mu))[0]
        if neighbors and W.shape[0] >= LARGE_TABLE:
            F = F.astype(np.float16).astype(np.float32)
        features = Span(Linear(table, F, offset=-constant), constant)
        features.family, features.block_rows = "graph", table.block_rows
        features.narrowness = narrowness
        values = F if nodes is None else table.weights(points, lengths) @ F
        return cls(features, share, first, values, joint)

    def moments(self, X: Matrix, keeps_sample: bool, rng: np.random.Generator) -> Moments:
        """Return the moments of the features over the pairs."""
        total = Moments.zeros(self.values.shape[1], dtype=self.values.dtype.name)
        total.add_graph(self.values, self.joint)
        edges = sparse.triu(self.joint, format="coo")
        weight = np.where(edges.row == edges.col, edges.data, 2 * edges.data)
        total.n_pairs, total.squared_weight = len(weight), float(weight @ weight)
        total.pairs_differ = bool((edges.row != edges.col).any())
        if keeps_sample:
            ends = self.first[np.column_stack(edges.coords)]
            total.sample = PairSample.of_distinct(X, ends, weight, rng)
        return total


def _joint(found: Found, numbers: Array) -> SparseMatrix:
    """Return the symmetric weights of the pairs between sets of equal rows, given by `numbers`."""
    n, joint, numbers = numbers.max() + 1, None, numbers.astype(np.int32)
    for _, links in found:
        check_fits_in_memory(
            32.0 * links.members.size * links.size,
            f"The graph of {len(links.members):,} set(s) of {links.size:,} rows",
            "Use kernel='rbf', whose cost is linear in the size of a group.",
        )
        i, j = np.triu_indices(links.size, 1) if links.size > 1 else ([0], [0])
        weight = np.ones((1, len(i)))
        if links.affinity is not None:
            weight = links.affinity[:, i] * links.affinity[:, j]
        weight = weight * (links.weight / 2 / weight.sum(axis=1))[:, None]
        ends = numbers[links.members[:, i]].ravel(), numbers[links.members[:, j]].ravel()
        is_pair = weight.ravel() > 0
        half = sparse.csr_array((weight.ravel()[is_pair], [e[is_pair] for e in ends]), (n, n))
        joint = half if joint is None else joint + half
    assert joint is not None
    return sparse.csr_array(joint + joint.T)


def _refuse_crumbs(joint: SparseMatrix, pairing: Pairing) -> None:
    """Refuse a graph that lies mostly in small pieces, which its functions would only mark."""
    sizes = np.bincount(components(joint, joint.sum(axis=1)))
    crumbs = sizes[sizes < min(CRUMB_SHARE * sizes.sum(), CRUMB_ROWS)]
    if 2 * crumbs.sum() > sizes.sum():
        names = " and ".join(dict.fromkeys(type(part.pairs).__name__ for part in pairing.parts))
        raise ValueError(
            f"kernel='graph' cannot go with these {names}, which leave {crumbs.sum():,} of "
            f"{sizes.sum():,} rows in {len(crumbs):,} separate pieces of at most {crumbs.max()}. "
            "Use kernel='rbf', whose smooth functions link them, or mix in NeighborPairs."
        )


def _on_nodes(
    joint: SparseMatrix,
    table: NeighborTable,
    points: Matrix,
    nodes: Matrix,
    rng: np.random.Generator,
) -> SparseMatrix:
    """Fill the table with nodes, and return the pairs with each row moved to its nearest node."""
    order = table.fill(nodes, rng)
    used, labels = np.unique(order[table.nearest(points, 1)[0][:, 0]], return_inverse=True)
    # A node that is no row's nearest would have no edges.
    order = table.fill(nodes[used], rng) if len(used) < len(order) else order
    labels, edges = np.argsort(order)[labels], joint.tocoo()
    return sparse.csr_array((edges.data, (labels[edges.row], labels[edges.col])))


def _share(
    table: NeighborTable, F: Array, rows: Rows, first: Array, rng: np.random.Generator
) -> float:
    """Return the graph's share of a blend: large where the rows have gaps, except between codes."""
    low, high = GRAPH_SHARES
    if len(F) < 100:
        return low
    gain = float(np.interp(_smoothness(table, F, rng), SMOOTHNESS, [0, 1]))
    if gain and table.source is None and rows.column_step(rows.X[:1]).shape[1] <= DENSE_COLUMNS:
        Z = np.sort(rows.column_step(rows.X[first[sample_rows(len(first), 1024, rng)]]), axis=0)
        is_coded = np.count_nonzero(np.diff(Z, axis=0), axis=0) < MOST_CODES
        gain *= np.average(~is_coded, weights=Z.var(axis=0)) ** 2
    return round(low + (high - low) * gain, 2)


def _smoothness(table: NeighborTable, F: Array, rng: np.random.Generator) -> float:
    """Return how much less the unit rows of F change than the coordinates do, between near rows.

    Each change is a share of the variance. The rows are 20th to 30th neighbours, which the graph
    has not linked. Functions that follow real gaps hardly change there. Functions that follow
    chance links, or that only wave across a cloud, change more than the coordinates.
    """
    points, some = table.sources, sample_rows(len(F), 1024, rng)
    index, squares = (found[:, 20:] for found in table.nearest(points[some], 32))
    change = np.mean(np.sum((F[index] - F[some, None]) ** 2, axis=2))
    relative = float(change) / max(total_variance(F), 1e-12)
    return float(squares.mean() / max(total_variance(points) * relative, 1e-300))
