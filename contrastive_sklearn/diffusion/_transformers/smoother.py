"""Node features smoothed over a graph."""

from collections.abc import Sequence

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.utils import Tags

from ..._compute import check_fits_in_memory, rows_per_chunk, slices, to_dense
from ..._input import Adjacency, check_ids, check_number, check_rows, float_dtype
from ..._linalg import Laplacian, factorize
from ..._typing import Array, Matrix, MatrixLike, issparse
from .._chebyshev import MAX_TERMS, apply_series, chebyshev_series
from .._filters import Filter, FilterLike, as_filter
from .._spaces.graph import Graph
from .base import FilteredTransformer


class GraphSmoother(FilteredTransformer):
    """Look up node features that have been smoothed over a graph.

    X is one column of node ids. `fit` computes g(L) F for the features F of all nodes, by
    Chebyshev polynomials of the sparse Laplacian or by a sparse solve, and `transform` returns
    rows of it. `fit` only checks X and ignores labels, so cross-validation over nodes leaks none.

    Parameters
    ----------
    adjacency : {array-like, sparse matrix} of shape (n_nodes, n_nodes), or networkx graph
        Non-negative edge weights.
    features : {array-like, sparse matrix} of shape (n_nodes, n_node_features)
        One row per node. The output is float32 if these are, and otherwise float64.
    filter : filter or callable, default=None
        The function g of the Laplacian's eigenvalues. None means `Heat()`. Negative values are
        allowed here, as in `RandomWalk(steps, a=1)`, which is repeated graph convolution.
    normalized : bool, default=True
        Use the normalised Laplacian I − D^-1/2 W D^-1/2 rather than D − W.
    self_loops : float or bool, default=1.0
        The weight of a loop added to each node before normalising. Keep it near the weight of
        a typical edge.
    symmetrize : bool, default=False
        Average a directed graph with its transpose, rather than refuse it.
    tol : float, default=None
        The largest error of the polynomial, relative to the largest value of g. None means
        1e-6 for float32 features and 1e-12 for others.
    n_jobs : int, default=None
        Threads that share the rows of a large graph. None means 1, and -1 all processors.

    Attributes
    ----------
    smoothed_ : ndarray of shape (n_nodes, n_node_features)
        The filtered features of every node.
    degree_ : int or None
        The degree of the polynomial, or None where a sparse solve took its place.
    n_features_in_ : int
        Always 1.
    feature_names_in_ : ndarray of shape (1,)
        The name of the column of ids, if it had one.

    Examples
    --------
    >>> from contrastive_sklearn.diffusion import GraphSmoother, RegularizedLaplacian
    >>> smoother = GraphSmoother([[0, 1], [1, 0]], [[1.0], [0.0]], RegularizedLaplacian(1.0))
    >>> smoother.fit_transform([[0], [1]]).round(6)
    array([[0.75],
           [0.25]])
    """

    def __init__(
        self,
        adjacency: Adjacency,
        features: MatrixLike,
        filter: FilterLike = None,
        *,
        normalized: bool = True,
        self_loops: float = 1.0,
        symmetrize: bool = False,
        tol: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.adjacency = adjacency
        self.features = features
        self.filter = filter
        self.normalized = normalized
        self.self_loops = self_loops
        self.symmetrize = symmetrize
        self.tol = tol
        self.n_jobs = n_jobs

    def _fit(self, X: MatrixLike) -> None:
        if isinstance(self.adjacency, Graph):
            raise ValueError(
                "adjacency must be a matrix or a networkx graph, not a Graph space, since the "
                "smoother builds its own Laplacian. Pass graph.adjacency."
            )
        graph = Graph(self.adjacency, self.normalized, symmetrize=self.symmetrize)
        loops = self.self_loops
        is_flag = isinstance(loops, bool | np.bool_)
        graph._loops = float(loops) if is_flag else check_number(loops, "self_loops")
        L = graph._laplacian()
        self._node_ids(check_rows(X, self, reset=True), L.n)
        F, g = self._check_features(L.n), as_filter(self.filter)._on(graph, 1)
        self.smoothed_, self.degree_ = self._smooth(L, F, g)

    def _transform(self, X: MatrixLike) -> Array:
        return self.smoothed_[self._node_ids(check_rows(X, self), len(self.smoothed_))]

    @property
    def _n_features_out(self) -> int:
        return self.smoothed_.shape[1]

    def get_feature_names_out(self, input_features: Sequence[str] | Array | None = None) -> Array:
        """Return the column names of `features`, or graphsmoother0, graphsmoother1 and so on.

        Parameters
        ----------
        input_features : array-like of shape (1,), default=None
            Only checked against the column seen in `fit`.

        Returns
        -------
        names : ndarray of shape (n_node_features,)
            The names, as str objects.
        """
        numbered = super().get_feature_names_out(input_features)
        return np.array(list(map(str, getattr(self.features, "columns", numbered))), dtype=object)

    def _node_ids(self, X: Matrix, n_nodes: int) -> Array:
        """Return the one column of X as integers, refusing anything but ids of nodes."""
        Graph(self.adjacency)._check_width(X.shape[1])
        return check_ids(to_dense(X), n_nodes, "Node ids")[:, 0]

    def _check_features(self, n_nodes: int) -> Matrix:
        try:
            F = check_rows(self.features)
        except ValueError as error:
            raise ValueError(f"`features` must be a numeric matrix. {error}") from None
        if F.shape[0] != n_nodes:
            raise ValueError(
                f"features has {F.shape[0]} rows, but the graph has {n_nodes} nodes. Give one "
                "row per node, labelled or not, in the order of the adjacency matrix."
            )
        check_fits_in_memory(
            np.dtype(float_dtype(F)).itemsize * n_nodes * F.shape[1],
            f"Smoothed features of shape {F.shape}, which are dense,",
            "Reduce the columns first, for example with TruncatedSVD, or use float32.",
        )
        return F.tocsc() if issparse(F) else F

    def _smooth(self, L: Laplacian, F: Matrix, g: Filter) -> tuple[Array, int | None]:
        dtype = float_dtype(F)
        tol = 1e-6 if dtype is np.float32 else 1e-12
        if self.tol is not None:
            tol = check_number(self.tol, "tol", 0, 1, above=True)
        series = chebyshev_series(lambda mu: g._signed(mu, dtype), L.bound, tol)
        if series is not None:
            n_threads = effective_n_jobs(self.n_jobs)
            smoothed = apply_series(L.matrix, L.bound, series.astype(dtype), F, n_threads=n_threads)
            return smoothed, len(series) - 1
        if (weight := g._resolvent_weight()) is None:
            raise ValueError(
                f"filter is too sharp on the eigenvalues in [0, {L.bound:g}]: a polynomial of "
                f"degree {MAX_TERMS} misses tol={tol:g}. Use a smoother filter, a shorter time or "
                "a larger tol."
            )
        solver = factorize(sparse.eye_array(L.n) + weight * L.matrix)
        result = np.empty(F.shape, dtype=dtype)
        for columns in slices(F.shape[1], rows_per_chunk(24 * L.n)):
            result[:, columns] = solver.solve(to_dense(F[:, columns]).astype(float))
        return result, None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []  # The output follows `features`, not the ids.
        return tags
