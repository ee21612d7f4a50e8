"""Counts drawn from a row, or from one of its perturbed copies."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Tags

from .._compute import Backend, draw_seed, to_dense
from .._input import check_integer, check_number
from .._linalg import select_columns
from .._storage import State
from .._typing import Array, DeviceArray, Matrix, Seed, SparseMatrix, issparse
from ._base import Augmenter, AugmenterLike, LikelihoodAugmenter, sources_of
from ._custom import as_augmenter
from ._draws import draw_entries, mix, row_keys, running_sum
from ._rows import LazyColumns, map_dense, place_columns, row_slices, used_columns, with_new_columns


class MultinomialSampling(LikelihoodAugmenter):
    """Draw columns in proportion to a row's values, and count them.

    A row x has copies θ₁, …, θ_m, each perturbed, raised by `floor` and scaled to sum to 1.
    A view picks one copy and draws k = `n_draws` columns from it with replacement:

        p(a|x) = (1/m) Σ_c k!/∏ aᵢ! ∏ θ_ci^aᵢ.

    The copies of a row depend only on its values and on `random_state`. So clones agree on them
    whatever other rows they were fitted on, and rows that were never fitted have theirs too.
    Sparse input gives sparse views.

    Parameters
    ----------
    n_draws : int, default=20
        The total of each view's counts. Fewer draws are a stronger augmentation.
    perturbation : augmenter, default=None
        Makes the copies; negative values that it gives count as 0. With None, the one copy is the
        row itself.
    n_copies : int, default=64
        Copies of each row, if there is a perturbation.
    floor : float, default=0.0
        Added to every entry of a copy before it is scaled, in the data's units. Above 0, every
        source can give every view.
    random_state : int, RandomState, Generator or None, default=0
        Fixes the copies. Draws are seeded by the argument of `sample`.

    Attributes
    ----------
    perturbation_ : augmenter or None
        The fitted perturbation.
    n_copies_ : int
        The number of copies of each row.
    """

    def __init__(
        self,
        n_draws: int = 20,
        perturbation: AugmenterLike | None = None,
        n_copies: int = 64,
        floor: float = 0.0,
        *,
        random_state: Seed = 0,
    ) -> None:
        self.n_draws = n_draws
        self.perturbation = perturbation
        self.n_copies = n_copies
        self.floor = floor
        self.random_state = random_state

    def _fit(self, X: Matrix) -> None:
        self._n_draws = check_integer(self.n_draws, "n_draws")
        self._floor = check_number(self.floor, "floor")
        n_copies = check_integer(self.n_copies, "n_copies")
        self._seed = draw_seed(self.random_state)
        used = used_columns(X)
        for rows in row_slices(X, 2**22, used):
            self._check_values(X[rows])
        self.perturbation_: Augmenter | None = None
        self.n_copies_ = 1
        if self.perturbation is not None:
            perturbation = clone(as_augmenter(self.perturbation, "perturbation"))
            perturbation._fit_named(X, getattr(self, "feature_names_in_", None))
            perturbation._set_sources(None)
            self.perturbation_, self.n_copies_ = perturbation, n_copies
            used = perturbation._used_columns
        self._used_columns = None if self._floor else used

    def _weigh(self, X: Matrix, weights: Array) -> None:
        if self.perturbation_ is not None:
            self.perturbation_._weigh(X, weights)

    def _set_sources(self, X: Matrix | None) -> None:
        super()._set_sources(X)
        self._table: dict[str, Any] = {}

    def __getstate__(self) -> State:
        return super().__getstate__() | {"_table": {}}  # The table is a cache of up to 1 GiB.

    def _check_values(self, X: Matrix) -> None:
        if (lowest := X.min()) < 0:
            raise ValueError(
                f"Negative values in data passed to MultinomialSampling, such as {lowest}. It "
                "draws in proportion to the values: pass counts or intensities, not centred."
            )
        if self._floor == 0:
            _check_totals(X.sum(axis=1), "A row of X")

    def _check_views(self, views: Matrix) -> None:
        values = views.data if issparse(views) else views
        totals = np.asarray(views.sum(axis=1, dtype=np.float64)).ravel()
        wrong_totals = totals[totals != self._n_draws]
        odd = values[(values < 0) | (values != np.floor(values))]
        if wrong_totals.size or odd.size:
            found = f"sums to {wrong_totals[0]:g}" if wrong_totals.size else f"holds {odd[0]:g}"
            raise ValueError(
                f"A view of MultinomialSampling holds whole counts that sum to n_draws="
                f"{self._n_draws}, but a row {found}: a clean row is not a possible view. Draw "
                "views with the augmenter's `sample`, or set `n_transform_views` on the estimator "
                "to average the features of that many views of each row."
            )

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        if X.shape[0] == 0:
            return X.copy()
        self._check_values(X)
        is_plain = self.perturbation_ is None and self._floor == 0
        if issparse(X) and is_plain and X.shape[0] * self._n_draws <= 2**24:
            return self._sample_stored_entries(X, rng)
        return map_dense(self._sample_dense, X, self._used_columns, rng, 2**18)

    def _sample_stored_entries(self, X: SparseMatrix, rng: np.random.Generator) -> Matrix:
        totals = np.asarray(X.sum(axis=1, dtype=np.float64)).ravel()
        cumulative = running_sum(X.data / np.repeat(totals, np.diff(X.indptr)))
        entries = draw_entries(cumulative, X.indptr[:-1], X.indptr[1:], self._n_draws, rng)
        views = X.copy()
        views.data[:] = np.bincount(entries.ravel(), minlength=X.nnz)
        views.eliminate_zeros()
        return views

    def _sample_dense(self, X: Array, used: Array | None, rng: np.random.Generator) -> Array:
        theta = self._copies(X, rng.integers(self.n_copies_, size=len(X)), used)
        if self._n_draws > X.shape[1]:  # One binomial for each column is then cheaper.
            theta = theta.astype(np.float64)
            return rng.multinomial(self._n_draws, theta / theta.sum(axis=1, keepdims=True))
        starts = np.arange(len(X)) * X.shape[1]
        entries = draw_entries(running_sum(theta), starts, starts + X.shape[1], self._n_draws, rng)
        return np.bincount(entries.ravel(), minlength=X.size).reshape(X.shape)

    def _copies(self, X: Array, which: Array | int, used: Array | None = None) -> Array:
        """Return θ of one copy of each row. `which` is its number, or one number for each row.

        X and θ hold only the columns `used`, unless that is None.
        """
        if self.perturbation_ is None:
            theta = X + self._floor
        else:
            copy_keys = mix(np.full(len(X), which, dtype=np.uint64) + np.uint64(self._seed << 32))
            keys = row_keys(X, used) ^ copy_keys
            if used is None:
                theta = self.perturbation_._sample_keyed(X, keys)
            else:
                rows = place_columns(sparse.csr_array(X), used, self.n_features_in_)
                theta = to_dense(self.perturbation_._sample_keyed(rows, keys)[:, used])
            np.maximum(theta, 0, out=theta)
            theta += self._floor
        totals = theta.sum(axis=1, keepdims=True)
        _check_totals(totals, "A perturbed copy of a row")
        theta /= totals
        return theta

    def _log_likelihood(self, views: Matrix, backend: Backend) -> DeviceArray:
        from ._count_likelihood import mixture_log_likelihood  # It imports torch.

        sources = sources_of(self)
        used = with_new_columns(self._used_columns, sources)
        counts, make_copy = select_columns(views, used), partial(self._copies, used=used)
        sources = sources if used is None else LazyColumns(sources, used)
        result = mixture_log_likelihood(
            counts, sources, make_copy, self.n_copies_, backend, self._table
        )
        if used is not None:  # No source gives a count in any other column.
            is_possible = counts.sum(axis=1) == views.sum(axis=1)
            result += backend.asarray(np.where(is_possible, 0, -np.inf).reshape(-1, 1), views.dtype)
        return result

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


def _check_totals(totals: Array, what: str) -> None:
    if not np.all(totals > 0):
        raise ValueError(
            f"{what} is all zero, so MultinomialSampling has nothing to draw from it. Drop such "
            "rows, or set `floor` above 0."
        )
