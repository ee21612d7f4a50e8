"""Shared features of two matrices whose rows describe the same items."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._linalg import Moments, find_copies
from .._storage import Estimator, stored_as
from .._utils import (
    Array,
    Device,
    Matrix,
    MatrixLike,
    MemoryLike,
    Rows,
    Seed,
    StageCache,
    Weighting,
    all_or_nothing,
    check_device,
    check_integer,
    check_number,
    check_rows,
    check_weights,
    from_tensor,
    gather_rows,
    issparse,
)
from ..kernels import BothViews, Builder, EitherView, KernelLike, Side, builder_of
from ..pairs import Links, Pairing, PairSource, Part, SameRow
from . import _dask
from ._canonical import CanonicalCorrelation
from ._checks import LARGEST, check_rows_vary
from ._fit import Fit
from ._moment_pass import MomentPass
from ._score import pair_score
from ._weighting import check_weighting, column_weights

#: The joined matrix has one row for each item, and only the moments of single rows are needed.
_SINGLE_ROWS = Pairing([Part(SameRow(), None, 1.0)])


@stored_as("partners")
class Partners(PairSource):
    """Pair the rows of the upper half, which show the first view, with those of the lower half."""

    _joins_groups = True

    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        yield Links.uniform(np.arange(len(rows)).reshape(2, -1).T)


class TwoViewEigenbasis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Ordered features that two views of the same items share, such as two instruments' readings.

    Row i of X pairs with row i of a second matrix y, of any width. Each column is a function of X
    and a function of y that agree as well as possible on the pairs. So both views map into one
    space, in which partners lie close. This is kernel canonical correlation analysis, on each
    view's own landmarks and bandwidth, in time linear in the rows.

    Parameters
    ----------
    n_components : int, default=64
        How many columns to return. With one seed, the first d columns do not depend on it. If
        fewer exist, those are returned with a warning.
    weighting : {"auto", "unit", "sqrt_eigenvalue"} or callable, default="auto"
        Rescales the columns of both views alike. "auto" gives more weight to those that agree
        better, which suits a search for partners by cosine and a linear model. "unit" gives unit
        variance, "sqrt_eigenvalue" gives √λ f, and a callable g gives √g(1 − λ) f.
    kernel : str, callable, frozen estimator or a tuple of two, default="rbf"
        As in `PositivePairEigenbasis`, except for "precomputed", "discrete" and "exact". A tuple
        gives X's kernel and y's. With "linear" this is linear canonical correlation analysis.
    kernel_params : dict or a tuple of two, default=None
        Arguments of a named or callable kernel. "gamma" defaults to each view's own scale.
    n_landmarks : int, default=None
        The most landmarks of each view, by default 1,000.
    regularization : float, default=0.05
        The penalty on a function's kernel norm, relative to the mean variance of its view's
        features. Raise it if there are not many more rows than landmarks.
    memory : path or joblib.Memory, default=None
        Caches each stage of `fit`. A search over `n_components` or `weighting` then solves once
        per fold, and one over `regularization` repeats only the solve.
    device : str, default=None
        A torch device, such as "cuda", for the heavy arithmetic. None is the CPU.
    verbose : bool, default=False
        Whether to show the progress of each long stage.
    random_state : int, RandomState or Generator, default=None
        Seeds the choice of landmarks.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (`n_components_`,)
        Each column's correlation λ between the two views of the training rows. They are sorted
        only at `regularization=0`.
    n_components_ : int
        The number of output columns.
    n_features_in_ : int
        The number of columns of X seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if X had string names.

    See Also
    --------
    PositivePairEigenbasis : For pairs of rows that have the same columns.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from contrastive_sklearn import TwoViewEigenbasis
    >>> X = load_digits().data
    >>> top, bottom = X[:, :24], X[:, 24:]
    >>> basis = TwoViewEigenbasis(8, n_landmarks=100, random_state=0).fit(top, bottom)
    >>> [columns.shape for columns in basis.transform(top[:5], bottom)]
    [(5, 8), (1797, 8)]
    """

    __metadata_request__fit: ClassVar = {"sample_weight": False}
    __metadata_request__partial_fit: ClassVar = {"sample_weight": False}

    _fit: Fit
    #: The names of y's columns, if it had any.
    _y_names: list[str] | None

    def __init__(
        self,
        n_components: int = 64,
        *,
        weighting: Weighting = "auto",
        kernel: KernelLike | tuple[KernelLike, KernelLike] = "rbf",
        kernel_params: dict[str, Any] | tuple[dict[str, Any] | None, ...] | None = None,
        n_landmarks: int | None = None,
        regularization: float = 0.05,
        memory: MemoryLike = None,
        device: Device = None,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.weighting = weighting
        self.kernel = kernel
        self.kernel_params = kernel_params
        self.n_landmarks = n_landmarks
        self.regularization = regularization
        self.memory = memory
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: MatrixLike, *, sample_weight: ArrayLike | None = None) -> Self:
        """Find the ordered features.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The first view. Either view may be a Dask array.
        y : {array-like, sparse matrix} of shape (n_samples, n_other_features) or (n_samples,)
            The second view of the same items. The earlier steps of a Pipeline do not change it.
        sample_weight : array-like of shape (n_samples,), default=None
            The mass of each item: a weight of w counts as w copies, and 0 leaves the item out.

        Returns
        -------
        self : object
            The fitted estimator. If the fit fails or is interrupted, it is left as it was.
        """
        with all_or_nothing(self):
            builders = self._check_parameters()
            rows, sides = self._joined(X, y, sample_weight, reset=True)
            cache = StageCache(self.memory, rows)
            fit = self._moments(self._feature_maps(builders, rows, sides, cache), rows, cache)
            basis = fit.leading(cache.stage("solve", fit.solver, fit.solve, "moments"))
            column_weights(basis, self.weighting)  # A faulty callable fails now, not in transform.
            # A basis from the cache holds a second copy of the landmarks, which is dropped.
            either = EitherView(cast(BothViews, fit.features), basis.feature_mean)
            self._fit = replace(fit, solved=replace(basis, features=either))
        return self

    def partial_fit(
        self, X: MatrixLike, y: MatrixLike, *, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a chunk of items.

        The first chunk fixes the landmarks and bandwidths, so it should be a fair sample. The
        eigenproblem is solved when a result is next needed. `memory` is not used.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As in `fit`, with weights in the same unit for every chunk.

        Returns
        -------
        self : object
            The estimator. A chunk that is refused leaves it as it was.
        """
        with all_or_nothing(self):
            builders, cache = self._check_parameters(), StageCache()
            is_first = not self.__sklearn_is_fitted__()
            rows, sides = self._joined(X, y, sample_weight, reset=is_first)
            if is_first:
                fit = self._feature_maps(builders, rows, sides, cache)
            else:
                fit = replace(
                    self._fit.continued(type(self).__name__),
                    solver=CanonicalCorrelation(True, self.regularization),
                    n_components=self.n_components,
                    verbose=self.verbose,
                )
            self._fit = self._moments(fit, rows, cache)
        return self

    def transform(
        self, X: MatrixLike | None, y: MatrixLike | None = None
    ) -> Array | tuple[Array, Array]:
        """Return the ordered features of either view, or of both.

        `fit_transform(X, y)` gives those of X alone, so that a Pipeline can pass them on.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features) or None
            Rows of the first view, or None to transform y alone. A Dask array gives a lazy result.
        y : {array-like, sparse matrix} of shape (n_other, n_other_features), default=None
            Rows of the second view. They need not be the partners of X's rows.

        Returns
        -------
        features : ndarray of shape (n_samples, `n_components_`), or a tuple of two
            The features of the view that was given, or those of X and those of y. They are float32
            for float32 input, and otherwise float64.
        """
        fit = self._model()
        if y is None:
            return self._project(fit, 0, _checked(X, self))
        second = self._project(fit, 1, self._second_view(y))
        return second if X is None else (self._project(fit, 0, _checked(X, self)), second)

    def score(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure on held-out items, without labels, how much of what the views share is captured.

        The score is 2 E₊[k] − E[k²] for k = Σ λ f f' over the unweighted columns, as for the other
        transformers. True eigenfunctions give Σ λ², and useless ones 0 or less.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As in `fit`, for items that it has not seen.

        Returns
        -------
        score : float
            Higher is better.
        """
        fit = self._model()
        rows = self._rows(X, fit.pairing, {"y": y}, min_rows=2)
        g = fit.projection(column_weights(fit.basis, "sqrt_eigenvalue"), self.device)
        weights = np.tile(check_weights(sample_weight, len(rows) // 2), 2)
        rng = np.random.default_rng(fit.seed)
        return pair_score(replace(g, allows_float32=False), rows, rows, weights, rng)

    @property
    def eigenvalues_(self) -> Array:
        """One correlation for each output column."""
        return self._model().basis.eigenvalues

    @property
    def n_components_(self) -> int:
        """The number of output columns."""
        return len(self._model().basis)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _feature_maps(
        self, builders: list[Builder], rows: Rows, sides: list[Side], cache: StageCache
    ) -> Fit:
        seed = cache.seed(self.random_state)

        def build() -> BothViews:
            sample = _dask.sample(rows, seed, self.n_landmarks or 0)
            rng, maps = np.random.default_rng(seed), []
            for name, builder, side in zip("Xy", builders, sides, strict=True):
                view = side(sample.X)
                check_rows_vary(view, name)
                # Copies count as one heavier row, so that they do not use up the landmarks.
                first, numbers = find_copies(view)
                distinct = Rows(view[first], weights=np.bincount(numbers, sample.weights))
                maps.append(builder.build(distinct, _SINGLE_ROWS, rng))
            return BothViews(maps, sides)

        features = cache.stage("feature map", (builders, sides, seed), build)
        pairing = Pairing([Part(Partners(), None, 1.0)])
        solver = CanonicalCorrelation(True, self.regularization)
        return Fit(pairing, features, seed, solver, self.n_components, verbose=self.verbose)

    def _moments(self, fit: Fit, rows: Rows, cache: StageCache) -> Fit:
        task = MomentPass.sized_for(len(rows), fit.features, _SINGLE_ROWS, False, None, self.device)

        def run() -> Moments:
            if _dask.is_dask(rows.X):
                return _dask.moments(task, _SINGLE_ROWS, rows, [fit.seed], self.verbose)
            rng = np.random.default_rng(fit.seed)
            found = _SINGLE_ROWS.links(rows, rng)
            return task.run(rows.X, _SINGLE_ROWS.parts, found, rng, verbose=self.verbose)

        moments = cache.stage("moments", (task.dtype, task.device), run, "feature map")
        return fit.with_chunk(moments, len(rows))

    def _project(self, fit: Fit, view: int, X: Matrix) -> Array:
        both = cast(BothViews, fit.features)
        whole = fit.projection(column_weights(fit.basis, self.weighting), self.device)
        coef, mean = whole.coef[both.blocks[view]], fit.basis.feature_mean[both.blocks[view]]
        project = replace(whole, features=both.maps[view], coef=coef, offset=mean @ coef)
        if _dask.is_dask(X):
            return _dask.map_rows(project, X, len(project.offset))
        return project(X, self.verbose)

    def _views(
        self, X: MatrixLike, y: MatrixLike | None, reset: bool = False, min_rows: int = 1
    ) -> tuple[Matrix, Matrix]:
        """Return both views, checked to hold the same number of items."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. Pass "
                "the second view as y, with a row for each row of X."
            )
        first, second = _checked(X, self, reset, min_rows), self._second_view(y, reset)
        if first.shape[0] != second.shape[0]:
            raise ValueError(
                f"X has {first.shape[0]:,} rows and y has {second.shape[0]:,}, but row i of each "
                "must describe the same item. Keep the items that have both views."
            )
        return first, second

    def _second_view(self, y: Any, reset: bool = False) -> Matrix:
        """Return y as a checked matrix, and record (`reset`) or compare its columns."""
        names = [*map(str, y.columns)] if hasattr(y, "columns") else None
        if names is None and not issparse(y):
            y = y if _dask.is_dask(y) else np.asarray(from_tensor(y))
            y = y[:, None] if y.ndim == 1 else y
        try:
            view = _checked(y)
        except ValueError as error:
            raise ValueError(f"The second view, y, is refused as an X would be. {error}") from None
        if reset:
            self._y_names = names
            return view
        side = cast(BothViews, self._fit.features).sides[1]
        if view.shape[1] != side.stop - side.start:
            raise ValueError(
                f"y has {view.shape[1]} columns, but had {side.stop - side.start} in fit. Pass the "
                "views in the same order as there."
            )
        if names and self._y_names and names != self._y_names:
            raise ValueError(
                "The columns of y have other names, or another order, than in fit. Select them as "
                f"there, where they began with {self._y_names[:5]}."
            )
        return view

    def _joined(
        self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None, reset: bool
    ) -> tuple[Rows, list[Side]]:
        """Return the views side by side, and the place of each."""
        first, second = self._views(X, y, reset, min_rows=2 if reset else 1)
        if _dask.is_dask(first) or _dask.is_dask(second):
            joined = _dask.side_by_side(first, second)
        elif issparse(first) or issparse(second):
            joined = sparse.hstack([sparse.csr_array(first), sparse.csr_array(second)], "csr")
        else:
            joined = np.hstack([first, second])
        border, width = first.shape[1], joined.shape[1]
        sides = [Side(0, border, issparse(first)), Side(border, width, issparse(second))]
        return gather_rows(joined, None, sample_weight), sides

    def _rows(
        self,
        X: MatrixLike,
        pairing: Pairing,
        metadata: Mapping[str, ArrayLike | None],
        *,
        min_rows: int = 1,
    ) -> Rows:
        """Return held-out rows. Under its own pairing, those of y follow as `EitherView` reads."""
        if pairing is not self._fit.pairing:  # Other pairs join rows of the first view.
            return gather_rows(check_rows(X, self, min_rows=min_rows), None, None, **metadata)
        first, second = self._views(X, metadata["y"], min_rows=min_rows)
        if _dask.is_dask(first) or _dask.is_dask(second):
            raise ValueError("Held-out rows must be in memory. Pass a part, as X.compute().")
        flags = np.ones((first.shape[0], 1))
        stacked = sparse.block_array([[first, None, None], [None, second, flags]], format="csr")
        groups = gather_rows(first, groups=metadata.get("groups")).metadata
        return Rows(stacked, {name: np.tile(ids, 2) for name, ids in groups.items()})

    def _check_parameters(self) -> list[Builder]:
        """Check the parameters before any work is done, and return each view's builder."""
        check_integer(self.n_components, "n_components")
        check_weighting(self.weighting)
        check_number(self.regularization, "regularization")
        if self.n_landmarks is not None:
            check_integer(self.n_landmarks, "n_landmarks")
        if self.device is not None:
            check_device(self.device)
        builders = []
        for kernel, params in zip(self._each("kernel"), self._each("kernel_params"), strict=True):
            if not isinstance(params, Mapping | None):
                raise ValueError(f"kernel_params must be a dict or None; got {params!r}.")
            kind = builder_of(kernel)
            builder = kind(kernel, dict(params or {}), self.n_landmarks, None, None, is_view=True)
            if not builder.compares_rows or builder.fits_on_rows:
                raise ValueError(
                    f"kernel={kernel!r} cannot serve for two views, which each need a fixed "
                    "function of two rows. Use a kernel such as 'rbf' or 'linear', one-hot encode "
                    "ids, or fit an estimator first and wrap it in FrozenEstimator."
                )
            builder.check(_SINGLE_ROWS)
            builders.append(builder)
        return builders

    def _each(self, name: str) -> list[object]:
        """Return a parameter's value for each view."""
        value = getattr(self, name)
        values = list(value) if isinstance(value, tuple | list) else [value, value]
        if len(values) != 2:
            raise ValueError(f"{name} must be one value, or one for X and one for y; got {value}.")
        return values

    def _transform_views(self, pairing: Pairing) -> None:
        """Tell the diagnostics that `transform` draws no views."""

    def _model(self) -> Fit:
        check_is_fitted(self)
        return self._fit

    def _compact(self) -> None:
        if self.__sklearn_is_fitted__():
            self._fit = self._fit.compacted()

    def _default_for(self, name: str) -> object:
        return {} if name == "kernel_params" else None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _checked(
    X: MatrixLike, estimator: BaseEstimator | None = None, reset: bool = False, min_rows: int = 1
) -> Matrix:
    if _dask.is_dask(X):
        return _dask.check_blocks(X, estimator, reset)
    return check_rows(X, estimator, reset=reset, min_rows=min_rows, largest=LARGEST)
