"""Shared features of two matrices whose rows describe the same items."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .._compute import from_tensor, side_by_side
from .._geometry import Linear
from .._input import (
    Rows,
    as_frame,
    check_names,
    check_rows,
    check_weights,
    column_names,
    frame_library,
    gather_rows,
    is_dask,
)
from .._typing import Array, Device, Matrix, MatrixLike, MemoryLike, Seed, Weighting, issparse
from .._utils import StageCache
from ..kernels import Builder, Joined, KernelLike
from ..pairs import SINGLE_ROWS, Pairing
from . import _dask
from ._base import NO_ROWS, Metadata, StagedTransformer
from ._checks import check_rows_vary
from ._docs import with_shared_docs
from ._drift import Coverage, can_miss, probe_of
from ._fit import Fit, Stream
from ._moment_pass import LinkSearch
from ._partners import PARTNERS, EitherView, stacked
from ._settings import Settings, settings_of
from ._weighting import column_weights


@with_shared_docs
class TwoViewEigenbasis(StagedTransformer[Fit]):
    """Ordered features that two views of the same items share, such as two instruments' readings.

    Row i of X pairs with row i of a second matrix y, of any width. Each column is a function of X
    and a function of y that agree as well as possible on the pairs. So both views map into one
    space, in which partners lie close. This is kernel canonical correlation analysis, on each
    view's own landmarks and bandwidth, in time linear in the rows.

    Parameters
    ----------
    {n_components}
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
    regularization : "auto" or float, default="auto"
        The penalty on a function's kernel norm, relative to the mean variance of its view's
        features. "auto" takes the one under which held-out items correlate best.
    {run_parameters}

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (`n_components_`,)
        Each column's correlation λ between the two views of the training rows. They are sorted
        only at `regularization=0`.
    {shapes}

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

    _METHOD = "canonical"
    #: The view of each matrix in their joined rows, and the names of y's columns if it had any.
    _sides: list[Linear]
    _y_names: list[str] | None

    def __init__(
        self,
        n_components: int = 64,
        *,
        weighting: Weighting = "auto",
        kernel: KernelLike | tuple[KernelLike, KernelLike] = "rbf",
        kernel_params: dict[str, Any] | tuple[dict[str, Any] | None, ...] | None = None,
        n_landmarks: int | None = None,
        regularization: float | str = "auto",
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
        return self._run(X, {"y": y}, sample_weight, is_chunk=False)

    def partial_fit(
        self, X: MatrixLike, y: MatrixLike, *, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a chunk of items.

        The first chunk fixes the landmarks and bandwidths, so a later chunk that lies outside them
        is refused. So is a change of the kernels, `n_landmarks` or `random_state`.
        The eigenproblem is solved when a result is next needed. `memory` is not used.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As in `fit`, with weights in the same unit for every chunk.

        Returns
        -------
        self : object
            The estimator. A chunk that is refused leaves it as it was.
        """
        return self._run(X, {"y": y}, sample_weight, is_chunk=True)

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
        if X is None and y is not None:
            return self._of_second(fit, y)
        first = self._of_view(fit, 0, self._checked(X))
        return first if y is None else (first, self._of_second(fit, y))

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
        fit = self._held_out_model()
        rows = self._rows(X, PARTNERS, {"y": y}, min_rows=2)
        return self._score(fit, rows, np.tile(check_weights(sample_weight, len(rows) // 2), 2))

    def _rows(
        self,
        X: MatrixLike,
        pairing: Pairing,
        metadata: Metadata,
        sample_weight: ArrayLike | None = None,
        *,
        reset: bool = False,
        min_rows: int = 1,
    ) -> Rows:
        """Return the views side by side for a fit, or one above the other under `PARTNERS`."""
        if pairing is not SINGLE_ROWS and pairing is not PARTNERS:  # These join rows of X alone.
            return gather_rows(check_rows(X, self, min_rows=min_rows), **metadata)
        if metadata["y"] is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. Pass "
                "the second view as y, with a row for each row of X."
            )
        first = _dask.check_lazily(X, self, reset=reset, min_rows=min_rows)
        second = self._second_view(metadata["y"], reset)
        if first.shape[0] != second.shape[0]:
            raise ValueError(
                f"X has {first.shape[0]:,} rows and y has {second.shape[0]:,}, but row i of each "
                "must describe the same item. Keep the items that have both views."
            )
        if pairing is PARTNERS:
            return stacked(first, second, metadata.get("groups"))
        if reset:
            border = first.shape[1]
            places = slice(0, border), slice(border, border + second.shape[1])
            # Joined to a sparse matrix, a dense one becomes sparse. A shift of zero undoes that.
            shifts = (None if issparse(Z) else np.zeros(Z.shape[1]) for Z in (first, second))
            self._sides = [Linear(shift=s, columns=c) for s, c in zip(shifts, places, strict=True)]
        is_lazy = is_dask(first) or is_dask(second)
        joined = _dask.join_columns(first, second) if is_lazy else side_by_side([first, second])
        return gather_rows(joined, None, sample_weight)

    def _second_view(self, y: Any, reset: bool = False) -> Matrix:
        """Return y as a checked matrix, and record (`reset`) or compare its columns."""
        names = None if (given := column_names(y)) is None else [*map(str, given)]
        if names is None and not issparse(y):
            y = _dask.unwrapped(y) if is_dask(y) else np.asanyarray(from_tensor(y))
            y = y[:, None] if y.ndim == 1 else y
        view = _dask.check_lazily(y, check=_check_as_y)
        if reset:
            self._y_names = names
            return view
        width = cast(slice, self._sides[1].columns).stop - self.n_features_in_
        if view.shape[1] != width:
            raise ValueError(
                f"y has {view.shape[1]} columns, but had {width} in fit. Pass the views in the "
                "same order as there."
            )
        check_names(names, self._y_names, "y")
        return view

    def _feature_map(self, links: LinkSearch, cache: StageCache, earlier: Fit | None) -> Fit:
        rows, seed, sides = links.rows, links.seed, self._sides
        views, units = probe_of(rows, SINGLE_ROWS, seed)
        probes = [(side(views, dtype=views.dtype).copy(), units) for side in sides]
        if earlier is not None:
            return self._continued(earlier, probes)

        def build() -> Joined:
            sample = _dask.sample(rows, seed, self.n_landmarks or 0)
            rng, parts = np.random.default_rng(seed), []
            for name, builder, side in zip("Xy", builders, sides, strict=True):
                check_rows_vary(view := side(sample.X, dtype=views.dtype), name)
                parts.append(builder.build(Rows(view, weights=sample.weights), SINGLE_ROWS, rng))
            return Joined(parts, sides)

        builders = self._builders()
        both = cache.stage("feature map", (builders, sides, seed), build)
        coverages = tuple(
            Coverage.of(probe) if can_miss(part, probe[0].shape[1]) else None
            for part, probe in zip(both.parts, probes, strict=True)
        )
        stream = Stream(self._settings(), coverages=coverages)
        return Fit(SINGLE_ROWS, both, seed, self._solver(), stream)

    def _held_out_model(self) -> Fit:
        fit = self._model()
        either = EitherView(cast(Joined, fit.features), fit.basis.feature_mean)
        return replace(fit, pairing=PARTNERS, solved=replace(fit.basis, features=either))

    def _of_second(self, fit: Fit, y: Any) -> Any:
        """Return y's features in the container of `set_output`, which knows only X's index."""
        F = self._of_view(fit, 1, self._second_view(y))
        if (library := frame_library(self.transform(NO_ROWS))) is None:
            return F
        frame: Any = as_frame(F, self.get_feature_names_out(), library)
        return frame.set_axis(y.index) if library == frame_library(y) == "pandas" else frame

    def _of_view(self, fit: Fit, view: int, X: Matrix) -> Array:
        both = cast(Joined, fit.features)
        whole = fit.projection(column_weights(fit.basis, self.weighting), self.device)
        coef, mean = whole.coef[both.blocks[view]], fit.basis.feature_mean[both.blocks[view]]
        project = replace(whole, features=both.parts[view], coef=coef, offset=mean @ coef)
        return self._project(project, X)

    def _settings(self) -> Settings:
        return settings_of(self, "kernel", "kernel_params", "n_landmarks", "random_state")

    def _check_parameters(self) -> Pairing:
        for builder in self._builders():
            builder.check(SINGLE_ROWS)
        return super()._check_parameters()

    def _builders(self) -> list[Builder]:
        each = zip(self._each("kernel"), self._each("kernel_params"), strict=True)
        return [Builder(*own, self.n_landmarks, role="two views") for own in each]

    def _each(self, name: str) -> list[object]:
        """Return a parameter's value for each view."""
        value = getattr(self, name)
        values = list(value) if isinstance(value, tuple | list) else [value, value]
        if len(values) != 2:
            raise ValueError(f"{name} must be one value, or one for X and one for y; got {value}.")
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


def _check_as_y(*arguments: Any, **options: Any) -> Matrix:
    try:
        return check_rows(*arguments, **options)
    except ValueError as error:
        raise ValueError(f"The second view, y, is refused as an X would be. {error}") from None
