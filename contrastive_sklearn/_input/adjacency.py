"""Validation of a graph given as a dense or sparse matrix, or as a networkx graph."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from scipy import sparse

from .._typing import MatrixLike, SparseMatrix, issparse

if TYPE_CHECKING:
    import networkx

#: Edge weights as a user may give them.
Adjacency: TypeAlias = "MatrixLike | networkx.Graph"


def check_adjacency(adjacency: Any, symmetrize: bool = False) -> SparseMatrix:
    """Return the symmetric, non-negative weights of a graph as a float64 CSR array.

    Nodes of a networkx graph are numbered in the graph's own order, unless they are the integers
    from 0, which keep their values.
    """
    if hasattr(adjacency, "is_directed"):
        import networkx

        numbered = set(adjacency) == set(range(len(adjacency)))
        nodes = range(len(adjacency)) if numbered else None
        adjacency = networkx.to_scipy_sparse_array(adjacency, nodelist=nodes)
    if not issparse(adjacency):
        adjacency = np.asarray(adjacency, dtype=float)
    if adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1] or not adjacency.shape[0]:
        raise ValueError(
            f"adjacency must be a square matrix of edge weights; got shape {adjacency.shape}. "
            "Build one from an edge list with scipy.sparse.coo_array((weights, (i, j)))."
        )
    W = sparse.csr_array(adjacency, dtype=np.float64, copy=True)
    W.sum_duplicates()
    W.eliminate_zeros()
    if not np.isfinite(W.data).all():
        raise ValueError("adjacency contains NaN or infinity. Use 0 where there is no edge.")
    if (W.data < 0).any():
        raise ValueError(
            f"adjacency has negative weights (down to {W.data.min():g}), so it defines no random "
            "walk. Drop those edges, or take absolute values if the sign does not matter."
        )
    transposed = W.T.tocsr()
    difference = np.abs((W - transposed).data).max(initial=0)
    if difference == 0:
        return W
    if difference > 1e-6 * W.data.max() and not symmetrize:
        raise ValueError(
            "adjacency is not symmetric, so the graph is directed. Pass symmetrize=True to "
            "average it with its transpose."
        )
    return (W + transposed) / 2
