"""Views drawn from a table."""

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from .._compute import Backend, to_dense
from .._input import check_ids
from .._typing import Array, DeviceArray, Matrix, MatrixLike, issparse
from ._base import LikelihoodAugmenter, sources_of
from ._draws import draw_entries, running_sum
from ._rows import row_slices


class FiniteAugmenter(LikelihoodAugmenter):
    """Draw a view id from row x of a table: p(a|x) = transition[x, a].

    X is one column of source ids, and views are one column of view ids. Since the views can be
    listed, the closed-form estimators take exact expectations and sample nothing.

    Parameters
    ----------
    transition : {array-like, sparse matrix} of shape (n_source_ids, n_view_ids)
        Non-negative rows that sum to 1.

    Attributes
    ----------
    transition_ : sparse array of shape (n_source_ids, n_view_ids)
        The checked table.
    """

    def __init__(self, transition: MatrixLike) -> None:
        self.transition = transition

    def _fit(self, X: Matrix) -> None:
        table = check_array(
            self.transition, accept_sparse="csr", dtype=np.float64, input_name="transition"
        )
        table = sparse.csr_array(table, copy=True)
        table.sum_duplicates()
        if table.min() < 0:
            raise ValueError(f"transition must hold probabilities, but it holds {table.min()}.")
        sums = table.sum(axis=1)
        worst = np.abs(sums - 1).argmax()
        if abs(sums[worst] - 1) > 1e-5:
            raise ValueError(
                f"Each row of transition must sum to 1, but row {worst} sums to {sums[worst]:.6g}. "
                "Divide the rows by their sums; if the columns sum to 1, transpose the table."
            )
        table.data /= np.repeat(sums, np.diff(table.indptr))
        self.transition_ = table
        self._cumulative = running_sum(table.data)
        for rows in row_slices(X):
            self._source_ids(X[rows])

    def _source_ids(self, X: Matrix) -> Array:
        if X.shape[1] != 1:
            raise ValueError(
                f"FiniteAugmenter needs one column of source ids, but X has {X.shape[1]} columns. "
                "Use ColumnAugmenter to apply it to one of them."
            )
        return check_ids(to_dense(X)[:, 0], self.transition_.shape[0], "Source ids")

    def _view_ids(self, views: Matrix) -> Array:
        return check_ids(to_dense(views)[:, 0], self.transition_.shape[1], "View ids")

    def _check_views(self, views: Matrix) -> None:
        self._view_ids(views)

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        ids, bounds = self._source_ids(X), self.transition_.indptr
        entries = draw_entries(self._cumulative, bounds[ids], bounds[ids + 1], 1, rng)
        return self.transition_.indices[entries].astype(X.dtype)

    def _list_views(self, X: Matrix) -> tuple[Array, Matrix]:
        views = np.arange(self.transition_.shape[1], dtype=np.float64)[:, None]
        table = self.transition_[self._source_ids(X)]
        return views, table if issparse(self.transition) else table.toarray()

    def _log_likelihood(self, views: Matrix, backend: Backend) -> DeviceArray:
        table = self.transition_[:, self._view_ids(views)][self._source_ids(sources_of(self)[:])]
        with np.errstate(divide="ignore"):
            return backend.asarray(np.log(table.T.toarray(order="C")), views.dtype)
