"""kernel="graph": the slow functions of the chain on the rows themselves, by a sparse solve.

The feature map is those functions, which a table of neighbours extends to any row. docs/graph.md
says on which data the numbers here were chosen.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from .._compute import Backend, astype, check_fits_in_memory, dtype_of, like, sample_rows, to_numpy
from .._geometry import (
    DENSE_COLUMNS,
    LARGE_TABLE,
    Coordinates,
    Linear,
    NeighborTable,
    total_variance,
)
from .._input import Rows
from .._linalg import (
    Laplacian,
    Moments,
    PairSample,
    components,
    find_copies,
    rough_eigenfunctions,
    squared_norms,
    unit_rows,
)
from .._typing import Array, Matrix, SparseMatrix
from ..kernels import Builder, Span
from ..pairs import Found, NeighborPairs, Pairing
from ._weighting import GRAPH_BLOCK, GRAPH_REGULARIZATION, by_graph_gap

#: A piece of a graph is a crumb if it has under this share of the rows, and under this number.
CRUMB_SHARE = 0.05
CRUMB_ROWS = 100
#: The graph's share under blend="auto" rises between these values, as the result of `_survey` rises
#: between the next two.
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
    moments: Moments
    #: Some of the pairs, with the numbers of rows in place of views.
    sample: PairSample

    @classmethod
    def fit(
        cls,
        rows: Rows,
        pairing: Pairing,
        builder: Builder,
        count: int,
        rng: np.random.Generator,
    ) -> Self:
        """Find the constant and `count` slow functions, which must fill whole blocks."""
        backend = Backend(rows.device)
        n_nodes, neighbors = min(len(rows), builder.n_landmarks or len(rows)), pairing.neighbors
        check_fits_in_memory(
            32.0 * n_nodes * min(count, n_nodes),
            f"{min(count, n_nodes):,} functions on a graph of {n_nodes:,} rows",
            "Lower n_components, subsample or n_landmarks.",
        )
        placed = (neighbors or NeighborPairs())._placed(rows, rng, with_links=bool(neighbors))
        table, first, points, lengths = placed.table, placed.first, placed.points, placed.lengths
        joint = _joint(placed.found if neighbors else pairing.links(rows, rng), placed.numbers)
        del placed
        if not neighbors:
            linked = np.flatnonzero(np.diff(joint.indptr))
            first, points, lengths = first[linked], points[linked], lengths[linked]
            joint = joint[linked][:, linked]
            _refuse_crumbs(joint, pairing)
        nodes, given = None, builder.given_landmarks(rows)
        if given is not None:
            Z = given if table.source is None else table.source(given)
            nodes = table.locate(Coordinates(Z, backend=backend), find_copies(Z)[0])[0]
        elif len(first) > (builder.n_landmarks or np.inf):
            masses = Rows(first, weights=joint.sum(axis=1))
            nodes = points[masses._sample(builder.n_landmarks or 0, rng)[0]]
        if nodes is None:
            order = table.fill(points, rng)
            first, points = first[order], (nodes := points[order])
            W = joint = joint[order][:, order]
        else:
            W, nodes = _on_nodes(joint, table, points, nodes, rng)
        if W.shape[0] < 2:
            raise ValueError(
                "The data do not vary enough for a graph of two rows. Pass rows that differ, and "
                "n_landmarks of at least 2."
            )
        if pairing.traces_neighbors:  # Those are only a guess, so their functions may be rough.
            mu, F = rough_eigenfunctions(W, count, GRAPH_BLOCK, backend)
        else:
            mu, F = Laplacian(W, normalized=True).eigenfunctions(count + 1)
            F = backend.asarray(F)
        some = astype(F[:: len(F) // 4096 + 1], np.float64) ** 2
        kurtosis = to_numpy((some**2).mean(0) / some.mean(0).clip(1e-12) ** 2)
        narrowness = np.minimum(kurtosis / NARROW, 1)
        block = slice(1, GRAPH_BLOCK + 1)
        strength = by_graph_gap(mu[block], GRAPH_REGULARIZATION * narrowness[block])
        directions = astype(F[:, block], np.float32) * like(strength, F, np.float32)
        share = _share(_survey(table, nodes, unit_rows(directions), rng), table, rows, first, rng)
        # The scale makes Σ λ f f' the kernel. The constant is an offset, so that it never fades.
        F *= like(np.sqrt(np.maximum(1 - mu, 1e-6)), F)
        F[:, 0], constant = 0, np.eye(1, len(mu))[0]
        if neighbors and W.shape[0] >= LARGE_TABLE:
            F = astype(astype(F, np.float16), np.float32)
        features = Span(Linear(table, to_numpy(F), offset=-constant), constant)
        features.family, features.narrowness = "graph", narrowness
        if W is not joint:
            F = backend.asarray(table.weights(points, lengths)) @ astype(F, np.float64)
        return cls(features, share, _moments(F, joint, backend), _sample(first, F, joint, rng))


def _moments(F: Array, joint: SparseMatrix, backend: Backend) -> Moments:
    """Return the moments of the rows' features over the pairs."""
    total, loops = Moments.zeros(F.shape[1], dtype=dtype_of(F).name), joint.diagonal()
    total.add_graph(F, joint, backend)
    n_loops = np.count_nonzero(loops)
    total.n_pairs, total.pairs_differ = (joint.nnz + n_loops) // 2, joint.nnz > n_loops
    total.squared_weight = float(2 * joint.data @ joint.data - loops @ loops)
    return total


def _sample(first: Array, F: Array, joint: SparseMatrix, rng: np.random.Generator) -> PairSample:
    """Return a sample of the pairs, given the row that stands for each row of F."""
    edges = sparse.triu(joint, format="coo")
    weight = np.where(edges.row == edges.col, edges.data, 2 * edges.data)
    places = PairSample.of_distinct(np.arange(len(F)), np.column_stack(edges.coords), weight, rng)
    return replace(places, views=first[places.views], features=to_numpy(F[places.views]))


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
) -> tuple[SparseMatrix, Matrix]:
    """Fill the table. Return the pairs with each row moved to its nearest node, and the nodes."""
    order = table.fill(nodes, rng)
    nearest = to_numpy(table.nearest(points, 1)[0][:, 0])
    used, labels = np.unique(order[nearest], return_inverse=True)
    # A node that is no row's nearest would have no edges.
    order = table.fill(nodes[used], rng) if len(used) < len(order) else order
    labels, edges = np.argsort(order)[labels], joint.tocoo()
    W = sparse.csr_array((edges.data, (labels[edges.row], labels[edges.col])))
    return W, nodes[used[order]]


def _share(
    smoothness: float, table: NeighborTable, rows: Rows, first: Array, rng: np.random.Generator
) -> float:
    """Return the graph's share of a blend: large where the rows have gaps, except between codes."""
    low, high = GRAPH_SHARES
    gain = float(np.interp(smoothness, SMOOTHNESS, [0, 1]))
    if gain and table.source is None and rows.column_step(rows.X[:1]).shape[1] <= DENSE_COLUMNS:
        Z = np.sort(rows.column_step(rows.X[first[sample_rows(len(first), 1024, rng)]]), axis=0)
        is_coded = np.count_nonzero(np.diff(Z, axis=0), axis=0) < MOST_CODES
        gain *= np.average(~is_coded, weights=Z.var(axis=0)) ** 2
    return round(low + (high - low) * gain, 2)


def _survey(table: NeighborTable, nodes: Matrix, F: Array, rng: np.random.Generator) -> float:
    """Set the table's reach, and return how much less F changes than near nodes' coordinates do.

    Each change is a share of the variance. The rows are 20th to 30th neighbours, which the graph
    has not linked. Functions that follow real gaps hardly change there. Functions that follow
    chance links, or that only wave across a cloud, change more than the coordinates.
    """
    some = sample_rows(len(F), int(np.clip(len(F) // 4, 256, 1024)), rng)
    variance = total_variance(nodes)
    index, squares = table.nearest(nodes[some], 32)
    table.set_reach(to_numpy(squares[:, 1]), variance)
    if len(F) < 100:
        return 0.0
    steps = (F[index[:, 20:]] - F[some][:, None]).reshape(-1, F.shape[1])
    relative = float(squared_norms(steps).mean()) / max(total_variance(F), 1e-12)
    return float(squares[:, 20:].mean()) / max(variance * relative, 1e-300)
