"""Displays of a few-label model: what it relies on, and a map of its pool."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.manifold import TSNE
from sklearn.utils.validation import check_is_fitted

from .._compute import as_generator, draw_seed, sample_rows
from .._input import as_column, check_ids, check_integer, known_marker, labeled_rows
from .._typing import Array, MatrixLike, Seed
from ..semi_supervised import last_input, last_model
from ._canvas import Names, draw_bars, plain, pyplot, style
from ._display import Display, OneAxes, PanelAxes, numbers


class ImportanceDisplay(Display):
    """The kernels and the columns on which a few-label model relies most.

    Parameters
    ----------
    kernel_weights : dict
        The share of each kernel, by name.
    feature_importances : array-like of shape (n_features,)
        The share of each column.

    Attributes
    ----------
    kernel_bars_, feature_bars_ : matplotlib BarContainer
        The bars of each of the two panels.
    """

    kernel_weights: Mapping[str, float]
    feature_importances: ArrayLike
    _: KW_ONLY
    feature_names: Names = None

    def plot(self, ax: PanelAxes = None, *, n_bars: int = 10, **kwargs: Any) -> Self:
        """Draw the largest shares, with `Axes.barh`."""
        weights = numbers([*self.kernel_weights.values()], "kernel_weights", 1)
        importances = numbers(self.feature_importances, "feature_importances", 1)
        left, right = self._panels(ax, 2, 2, (11, 4))
        self.kernel_bars_ = draw_bars(left, weights, [*self.kernel_weights], n_bars, kwargs)
        self.feature_bars_ = draw_bars(right, importances, self.feature_names, n_bars, kwargs)
        left.set(title="Kernels", xlabel="Share of the model")
        right.set(title="Columns", xlabel="Share of the change in predictions")
        return self

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, *, ax: PanelAxes = None, **kwargs: Any
    ) -> Self:
        """Draw `kernel_weights_` and `feature_importances_`.

        Parameters
        ----------
        estimator : FewLabelClassifier, FewLabelRegressor or a Pipeline that ends in one
            Fitted. Columns are named if it received a data frame.
        """
        model = last_model(estimator)
        names = getattr(model, "feature_names_in_", None)
        display = cls(model.kernel_weights_, model.feature_importances_, feature_names=names)
        return display.plot(ax, **kwargs)


class PoolDisplay(Display):
    """A map of the rows, coloured by prediction, with the labelled and the suggested ones marked.

    Parameters
    ----------
    embedding : array-like of shape (n_rows, 2)
        Where each row is drawn.
    predictions : array-like of shape (n_rows,)
        Its class or value.
    labeled, suggestions : array-like of int, default=None
        The positions in `embedding` of the rows that have a label, and of those to label next.
    is_classes : bool, default=True
        Whether the predictions are classes, with a legend, or values, with a colour bar.

    Attributes
    ----------
    scatter_, labeled_, suggestions_ : matplotlib PathCollection
        All rows, and the marks of the two kinds.
    """

    embedding: ArrayLike
    predictions: ArrayLike
    _: KW_ONLY
    labeled: ArrayLike | None = None
    suggestions: ArrayLike | None = None
    is_classes: bool = True

    def plot(self, ax: OneAxes = None, **kwargs: object) -> Self:
        """Draw the map, with `Axes.scatter`."""
        values = as_column(self.predictions)
        points = numbers(self.embedding, "embedding", 2, len(values))
        labeled = _positions(self.labeled, len(points), "labeled")
        suggestions = _positions(self.suggestions, len(points), "suggestions")
        ax = self._one_panel(ax, (7.2, 5.2))
        x, y = points[:, 0], points[:, 1]
        options: dict[str, object] = {"s": 9, "linewidth": 0, "c": values}
        if self.is_classes:
            classes, codes = np.unique(values, return_inverse=True)
            colours = _class_colours(len(classes))
            options["c"] = colours[codes]
            for name, colour in zip(classes, colours, strict=True) if len(classes) <= 20 else ():
                ax.scatter([], [], s=25, color=colour, label=plain(name))
        self.scatter_ = ax.scatter(x, y, **style(options, kwargs, "Collection"))
        if not self.is_classes:
            ax.figure.colorbar(self.scatter_, ax=ax, label="Prediction")

        def mark(at: Array, name: str, marker: str, size: int) -> object:
            label = name if len(at) else None
            return ax.scatter(x[at], y[at], size, "none", marker=marker, ec="k", label=label)

        self.labeled_ = mark(labeled, "labelled", "o", 30)
        self.suggestions_ = mark(suggestions, "suggested", "*", 140)
        if ax.get_legend_handles_labels()[0]:
            beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "title": "Prediction"}
            ax.legend(**beside if self.is_classes else {})
        ax.set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: MatrixLike,
        y: ArrayLike | None = None,
        *,
        suggestions: ArrayLike | None = None,
        max_rows: int = 2000,
        random_state: Seed = 0,
        ax: OneAxes = None,
        **kwargs: Any,
    ) -> Self:
        """Lay the rows out by t-SNE, from their distances under the model's whole kernel.

        Parameters
        ----------
        estimator : FewLabelClassifier, FewLabelRegressor or a Pipeline that ends in one
            Fitted. Of several outputs, the first is drawn.
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, usually those of the fit.
        y : array-like of shape (n_samples,), default=None
            Says which rows have a label. By default these are the labelled rows of the fit, if X
            has as many rows as the fit had.
        suggestions : array-like of int, default=None
            Positions in X, as `suggest_rows` gives them.
        max_rows : int, default=2000
            The size of the sample that is drawn. Up to this many labelled rows and all the
            suggestions are added to it.
        random_state : int, RandomState or Generator, default=0
            Seeds the sample and the layout.
        """
        pyplot()  # Report a missing matplotlib before the slow layout.
        check_is_fitted(model := last_model(estimator))
        rows, rng = model._check(last_input(estimator, X)), as_generator(random_state)
        n_rows, max_rows = rows.shape[0], check_integer(max_rows, "max_rows", 2)
        marker = known_marker(model.unlabeled, getattr(model, "classes_", None))
        labeled = np.flatnonzero(labeled_rows(y, marker, n_rows))
        if y is None and len(getattr(model, "transduction_", ())) == n_rows:
            labeled = model.labeled_rows_
        labeled = labeled[sample_rows(len(labeled), max_rows, rng)]
        suggestions = _positions(suggestions, n_rows, "suggestions")
        shown = np.unique(np.r_[sample_rows(n_rows, max_rows, rng), labeled, suggestions])
        predictions, distances = model._chart(rows[shown])
        layout = TSNE(
            perplexity=min(30, len(shown) / 4),
            metric="precomputed",
            init="random",
            random_state=draw_seed(rng),
        )
        display = cls(
            layout.fit_transform(distances),
            predictions.reshape(len(shown), -1)[:, 0],
            labeled=np.searchsorted(shown, labeled),
            suggestions=np.searchsorted(shown, suggestions),
            is_classes=is_classifier(model),
        )
        return display.plot(ax, **kwargs)


def _positions(rows: ArrayLike | None, n_rows: int, name: str) -> Array:
    return check_ids([] if rows is None else rows, n_rows, f"The positions in `{name}`", remedy="")


def _class_colours(n_classes: int) -> Array:
    colour_maps = pyplot().colormaps
    if n_classes > 20:
        return colour_maps["turbo"](np.linspace(0, 1, n_classes))
    return colour_maps["tab10" if n_classes <= 10 else "tab20"](np.arange(n_classes))
