"""Displays of functions of views: the eigenfunctions, and a target expanded in them."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._input import check_rows, column_names
from .._typing import Array, MatrixLike
from ..diagnostics import PositivePairChain, inspect_fit
from ._canvas import Names, colour_range, in_plane, plain, style, whole_ticks
from ._display import Display, PanelAxes, chosen_components, grid_shape, numbers


class EigenfunctionDisplay(Display):
    """One panel for each function, whose values colour the points of a two-dimensional embedding.

    Parameters
    ----------
    embedding : array-like of shape (n_views, 2) or (n_views, 1)
        Where to draw each view. With one column, the function is the vertical axis.
    values : array-like of shape (n_views, n_components)
        The functions on those views.
    eigenvalues : array-like of shape (n_components,), default=None
        Shown in the titles.
    axis_names : list of str, default=None
        A name for each column of `embedding`. By default they are numbered.

    Attributes
    ----------
    scatters_ : list of matplotlib PathCollection
        The points of each panel.
    """

    embedding: ArrayLike
    values: ArrayLike
    _: KW_ONLY
    eigenvalues: ArrayLike | None = None
    axis_names: Names = None

    def plot(
        self,
        ax: PanelAxes = None,
        *,
        components: ArrayLike = 6,
        n_cols: int = 3,
        colorbar: bool = True,
        **kwargs: object,
    ) -> Self:
        """Draw the panels with `Axes.scatter`, whose `s` may hold a size for each view.

        They share one colour scale, which is symmetric about zero.
        """
        values = numbers(self.values, "values", 2)
        points = numbers(self.embedding, "embedding", 2, len(values))
        if points.shape[1] > 2:
            raise ValueError(f"embedding must have 1 or 2 columns; got {points.shape[1]}.")
        names = self.axis_names
        if names is None:
            names = [f"Embedding {j}" for j in range(points.shape[1])]
        if len(names) != points.shape[1]:
            raise ValueError(f"Expected {points.shape[1]} axis_names; got {len(names)}.")
        across, up, *_ = *map(plain, names), "Value"
        chosen = chosen_components(components, values.shape[1])
        titles = [f"$f_{{{j}}}$" for j in chosen]
        if self.eigenvalues is not None:
            known = numbers(self.eigenvalues, "eigenvalues", 1, values.shape[1])[chosen]
            titles = [f"{title}, λ = {x:.3g}" for title, x in zip(titles, known, strict=True)]
        n_rows, n_cols = grid_shape(len(chosen), n_cols)
        self._panels(ax, len(chosen), n_cols, (2.9 * n_cols + 1, 2.7 * n_rows))
        limit = np.percentile(np.abs(values[:, chosen]), 98) or 1
        defaults = {"cmap": "coolwarm", "s": np.clip(6000 / len(values), 3, 40), "linewidth": 0}
        defaults |= colour_range(-limit, limit, kwargs)
        options, self.scatters_ = style(defaults, kwargs, "Collection"), []
        for panel, j, title in zip(self.axes_, chosen, titles, strict=True):
            height = points[:, 1] if points.shape[1] == 2 else values[:, j]
            self.scatters_.append(panel.scatter(points[:, 0], height, c=values[:, j], **options))
            panel.set_title(title)
        for panel in self.axes_[-n_cols:]:
            panel.set_xlabel(across)
        for panel in self.axes_[::n_cols]:
            panel.set_ylabel(up)
        if colorbar:
            self.figure_.colorbar(self.scatters_[0], ax=list(self.axes_), shrink=0.8, label="Value")
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: MatrixLike,
        *,
        embedding: ArrayLike | None = None,
        ax: PanelAxes = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a fitted estimator's unweighted components on some views.

        Parameters
        ----------
        embedding : array-like of shape (n_views, 2), default=None
            Where to draw each view, such as the output of t-SNE. By default the columns that reach
            the estimator, or their first two principal components if there are more.
        """
        fit, X = inspect_fit(estimator, X)
        values = fit.unit_columns(X)
        names: Names = column_names(embedding)
        if embedding is None:
            embedding, names = in_plane(check_rows(X), fit.names)
        display = cls(embedding, values, eigenvalues=fit.basis.eigenvalues, axis_names=names)
        return display.plot(ax, **kwargs)


class TargetExpansionDisplay(Display):
    """A target's coefficient on each eigenfunction, and the error left by the first d of them.

    An invariant target puts its weight on the first few, so that the error falls fast.

    Parameters
    ----------
    coefficients : array-like of shape (n_components,)
        c = E[g f] for orthonormal functions f.
    mean_square : float, default=None
        E g², of which the functions explain Σ c². None means that they explain all of it.

    Attributes
    ----------
    bars_ : matplotlib BarContainer
        The coefficients, in the upper panel.
    line_ : matplotlib Line2D
        The share of E g² that remains after each component, in the lower panel.
    """

    coefficients: ArrayLike
    _: KW_ONLY
    mean_square: float | None = None
    name: str | None = None

    def plot(self, ax: PanelAxes = None, **kwargs: Any) -> Self:
        """Draw the coefficients with `Axes.bar`, and below them the error."""
        c = numbers(self.coefficients, "coefficients", 1)
        total = c @ c if self.mean_square is None else self.mean_square
        if not total > 0:
            raise ValueError("The target does not vary, so there is nothing to expand.")
        top, bottom = self._panels(ax, 2, 1, (6, 4.4))
        self.bars_ = top.bar(np.arange(len(c)), c, **kwargs)
        top.axhline(0, color="k", linewidth=0.6)
        top.set(ylabel="Coefficient", title=self.name or top.get_title())
        left = np.maximum(1 - np.cumsum(c**2) / total, 0)
        (self.line_,) = bottom.plot(left, marker=".", color=self.bars_[0].get_facecolor())
        bottom.set(xlabel="Component", ylabel="Share unexplained", xlim=top.get_xlim())
        bottom.set_ylim(-0.03, 1.03)
        whole_ticks(top.xaxis, bottom.xaxis)
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator | PositivePairChain,
        X: MatrixLike | None,
        y: ArrayLike,
        *,
        name: str | None = None,
        ax: PanelAxes = None,
        **kwargs: Any,
    ) -> Self:
        """Expand a target in a fitted estimator's components.

        The components are made orthonormal on X, in order, so the error is that of least squares
        on these views. Under `center=True` the target is centred too.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_views, n_features) or None
            Many more views than components. A chain uses all its views, and takes None.
        y : array-like of shape (n_views,)
            The target on those views, such as the indicator of a class.
        """
        if isinstance(estimator, PositivePairChain) and X is None:
            return cls(estimator.expand(y), name=name).plot(ax, **kwargs)
        fit, X = inspect_fit(estimator, X)
        F = fit.unit_columns(X).astype(np.float64)
        g = numbers(y, "y", 1, len(F))
        if not np.isfinite(g).all() or len(F) <= F.shape[1]:
            raise ValueError(
                f"An expansion in {F.shape[1]} components needs more views than that, each with a "
                f"finite target; got {np.isfinite(g).sum()} targets on {len(F)} views."
            )
        if fit.solver.center:
            F, g = F - F.mean(axis=0), g - g.mean()
        c = _orthonormal(F) @ g / len(g)
        return cls(c, mean_square=float(np.mean(g**2)), name=name).plot(ax, **kwargs)


def _orthonormal(F: Array) -> Array:
    """Return the columns as rows, made orthonormal in order. One that earlier ones span becomes 0.

    A QR would give that one an arbitrary direction, and take this out of all the later ones.
    """
    Q = np.zeros(F.shape[::-1])
    for j, f in enumerate(F.T):
        for _ in range(2):  # The second pass removes the rounding errors of the first.
            f = f - (Q[:j] @ f / len(f)) @ Q[:j]
        size = np.sqrt(np.mean(f**2))
        Q[j] = f / size if size > 1e-9 else 0
    return Q
