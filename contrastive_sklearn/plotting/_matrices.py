"""Displays of matrices: the alignment of two bases, and a Gram matrix."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._compute import check_fits_in_memory
from .._input import check_choice, check_integer
from .._typing import Array, MatrixLike
from ..diagnostics import PositivePairChain, alignment_matrix, inspect_fit
from ._canvas import colour_range, plain, whole_ticks
from ._display import Display, OneAxes, numbers, row_labels


class AlignmentDisplay(Display):
    """Squared cosines between the functions of two bases. Equal bases give the diagonal.

    Parameters
    ----------
    alignment : array-like of shape (n_first, n_second)
        As from `diagnostics.alignment_matrix`.

    Attributes
    ----------
    im_ : matplotlib AxesImage
        The matrix.
    """

    alignment: ArrayLike
    _: KW_ONLY
    names: tuple[str, str] = ("First basis", "Second basis")

    def plot(self, ax: OneAxes = None, *, colorbar: bool = True, **kwargs: Any) -> Self:
        """Draw the matrix, with `Axes.imshow`."""
        values = numbers(self.alignment, "alignment", 2)
        ax = self._one_panel(ax, (5, 4))
        kwargs = {"cmap": "Blues", "interpolation": "nearest"} | colour_range(0, 1, kwargs) | kwargs
        self.im_ = ax.imshow(values, **kwargs)
        if colorbar:
            ax.figure.colorbar(self.im_, ax=ax, label="Squared cosine")
        ax.set(ylabel=self.names[0], xlabel=self.names[1])
        whole_ticks(ax.xaxis, ax.yaxis)
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: MatrixLike,
        *,
        other: BaseEstimator | MatrixLike,
        n_components: int = 32,
        names: tuple[str, str] = ("First basis", "Second basis"),
        ax: OneAxes = None,
        **kwargs: Any,
    ) -> Self:
        """Compare two fitted estimators on the same views.

        Parameters
        ----------
        other : estimator or array-like of shape (n_views, n_second)
            Another such estimator, or the values of any functions on X.
        n_components : int, default=32
            The most functions to show of each.
        """
        d = check_integer(n_components, "n_components")

        def columns(model: object) -> Array:
            fit, rows = inspect_fit(model, X)
            return fit.unit_columns(rows)

        second = columns(other) if hasattr(other, "fit") else numbers(other, "other", 2)
        alignment = alignment_matrix(columns(estimator)[:, :d], second[:, :d])
        return cls(alignment, names=names).plot(ax, **kwargs)


class GramDisplay(Display):
    """A kernel's values between views, sorted by label if there are labels.

    Parameters
    ----------
    gram : array-like of shape (n_views, n_views)
        The kernel values.
    labels : array-like of shape (n_views,), default=None
        A class or group for each view. None keeps the given order.

    Attributes
    ----------
    im_ : matplotlib AxesImage
        The matrix.
    order_ : ndarray of shape (n_views,)
        The views in the order in which they are drawn.
    """

    gram: ArrayLike
    _: KW_ONLY
    labels: ArrayLike | None = None
    name: str | None = None

    def plot(self, ax: OneAxes = None, *, colorbar: bool = True, **kwargs: Any) -> Self:
        """Draw the matrix, with `Axes.imshow`.

        By default the colours end at its 1st and 99th percentiles. Give two displays one `vmin` and
        `vmax`, or one `norm`, to compare them.
        """
        gram = numbers(self.gram, "gram", 2)
        self.order_ = np.arange(len(gram))
        if self.labels is not None:
            if gram.shape[0] != gram.shape[1]:
                raise ValueError(f"labels need a square Gram matrix; got shape {gram.shape}.")
            labels = row_labels(self.labels, len(gram)).astype(str)
            # The labels are text. Sorting by length first puts "9" before "10".
            self.order_ = np.lexsort((labels, np.strings.str_len(labels)))
            gram, labels = gram[np.ix_(self.order_, self.order_)], labels[self.order_]
        ax = self._one_panel(ax, (5, 4))
        low, high = np.percentile(gram, [1, 99])
        self.im_ = ax.imshow(gram, **colour_range(low, high, kwargs) | kwargs)
        if colorbar:
            extend = "max" if gram.max() > self.im_.get_clim()[1] else "neither"
            ax.figure.colorbar(self.im_, ax=ax, label="K(a, b)", extend=extend)
        whole_ticks(ax.xaxis, ax.yaxis)
        if self.labels is not None:
            edges = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1], True])
            shown = slice(None, None, -(-(len(edges) - 1) // 20))
            middles = ((edges[1:] + edges[:-1] - 1) / 2)[shown]
            names = [plain(label) for label in labels[edges[:-1]][shown]]
            ax.set_xticks(middles, names, rotation=90 * (max(map(len, names)) > 2))
            ax.set_yticks(middles, names)
        ax.set(xlabel="View b", ylabel="View a", title=self.name or ax.get_title())
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator | PositivePairChain,
        X: MatrixLike | None = None,
        y: ArrayLike | None = None,
        *,
        truncated: bool = False,
        name: str | None = None,
        ax: OneAxes = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a fitted estimator's kernel between some views.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_views, n_features), default=None
            Views, as for `transform`. A chain shows all its views, and takes None.
        y : array-like of shape (n_views,), default=None
            Labels by which to sort the views.
        truncated : bool, default=False
            Whether to draw Σ λ f(a) f(b) over the constant and the fitted components, in place of
            `gram`. An estimator without `gram` always does.
        """
        check_choice(truncated, "truncated", [True, False])
        if isinstance(estimator, PositivePairChain) and X is None:
            return cls(estimator.kernel, labels=y, name=name).plot(ax, **kwargs)
        fit, X = inspect_fit(estimator, X)
        if X is None:
            raise ValueError("Pass the views between which to draw the kernel as X.")
        if fit.gram is not None and not truncated:
            gram = fit.gram(X)
        else:
            F = fit.unit_columns(X)
            check_fits_in_memory(32.0 * len(F) ** 2, "This Gram matrix", "Pass fewer views.")
            gram = (F * fit.basis.invariance) @ F.T + bool(fit.solver.center)
        return cls(gram, labels=y, name=name).plot(ax, **kwargs)
