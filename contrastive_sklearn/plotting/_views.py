"""Displays of the views themselves: a walk along the chain, and sample pairs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._compute import as_generator, sample_rows, to_dense
from .._input import check_integer
from .._typing import Array, MatrixLike, Seed
from ..augment import check_image_shape
from ..diagnostics import PairedRows, PositivePairChain, inspect_fit, sample_trajectory
from ._canvas import draw_images, in_plane, plain, style, whole_ticks
from ._display import Display, PanelAxes, chosen_components, numbers, row_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class TrajectoryDisplay(Display):
    """The eigenfunctions along a walk of the chain, under pictures of its sources and views.

    The first functions should change most slowly. There is a panel for each strip of pictures, one
    for the posteriors if they are drawn, and last that of the functions.

    Parameters
    ----------
    features : array-like of shape (n_steps, n_components)
        The functions at each view.
    views : array-like of shape (n_steps, n_features), default=None
        The views, as flat rows. They are drawn if there is an `image_shape`.
    sources : array-like of shape (n_steps, n_features), default=None
        The source drawn at each step, which makes the next view; drawn likewise.
    posteriors : array-like of shape (n_steps, n_sources), default=None
        The probability of each source given each view. It is drawn if there are `source_labels`.
    source_labels : array-like of shape (n_sources,), default=None
        The class of each source. Under each view, bars then show the probability of each class,
        and dots that of each of its sources.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        The functions.
    images_ : list of matplotlib AxesImage
        The strips of sources and of views, where drawn.
    """

    features: ArrayLike
    _: KW_ONLY
    views: ArrayLike | None = None
    sources: ArrayLike | None = None
    image_shape: Sequence[int] | None = None
    posteriors: ArrayLike | None = None
    source_labels: ArrayLike | None = None

    def plot(self, ax: PanelAxes = None, *, components: ArrayLike = 5, **kwargs: object) -> Self:
        """Draw the walk. Keywords style the functions, which `Axes.plot` draws."""
        F = numbers(self.features, "features", 2)
        chosen = chosen_components(components, F.shape[1])
        strips = {
            name: numbers(rows, name.lower() + "s", 2, len(F))
            for name, rows in [("Source", self.sources), ("View", self.views)]
            if rows is not None and self.image_shape is not None
        }
        width, tall = float(np.clip(0.5 * len(F), 6, 14)) if strips else 7.0, 0.0
        for rows in strips.values():
            shape = check_image_shape(self.image_shape, rows.shape[1])
            tall = width / len(F) * shape[0] / shape[1]
        has_classes = self.source_labels is not None
        if has_classes and self.posteriors is None:
            raise ValueError(
                "source_labels need posteriors, which only a walk through sources has. Leave them "
                "out, or walk an estimator whose augmenter has a likelihood."
            )
        heights = [tall] * len(strips) + [1.4] * has_classes + [2.4]
        self._panels(ax, len(heights), 1, (width + 1.4, sum(heights) + 0.8), heights)
        self.images_ = []
        for panel, (name, rows) in zip(self.axes_, strips.items(), strict=False):
            # A fixed aspect would shrink the strip, so the images would not be above their steps.
            self.images_.append(draw_images(panel, rows, self.image_shape, name, aspect="auto"))
        if self.source_labels is not None:
            P = numbers(self.posteriors, "posteriors", 2, len(F))
            _draw_posteriors(self.axes_[-2], P, row_labels(self.source_labels, P.shape[1]))
        last, marker = self.axes_[-1], "." if len(F) <= 60 else ""
        self.lines_ = [
            last.plot(F[:, j], **style({"marker": marker, "label": f"$f_{{{j}}}$"}, kwargs))[0]
            for j in chosen
        ]
        last.set(xlabel="Step", ylabel="Eigenfunction", xlim=(-0.5, len(F) - 0.5))
        last.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        whole_ticks(last.xaxis)
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator | PositivePairChain,
        X: MatrixLike | None = None,
        y: ArrayLike | None = None,
        *,
        n_steps: int = 20,
        start: int | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        node_ids: ArrayLike | None = None,
        random_state: Seed = None,
        image_shape: Sequence[int] | None = None,
        source_labels: ArrayLike | None = None,
        ax: PanelAxes = None,
        **kwargs: Any,
    ) -> Self:
        """Walk a fitted estimator's chain, and draw the walk.

        Parameters
        ----------
        X, y, n_steps, start, groups, times, node_ids, random_state
            As in `diagnostics.sample_trajectory`.
        source_labels : array-like of shape (n_sources,), default=None
            The class of each row of X, or else of each of the estimator's `sources_`. If given,
            the posteriors are drawn.
        """
        options: dict[str, Any] = {"n_steps": n_steps, "start": start, "random_state": random_state}
        if isinstance(estimator, PositivePairChain) and X is None:
            walk = estimator.sample_trajectory(**options)
            display = cls(walk.features, posteriors=walk.posteriors, source_labels=source_labels)
            return display.plot(ax, **kwargs)
        options |= {"groups": groups, "times": times, "node_ids": node_ids}
        walk = sample_trajectory(estimator, X, y, **options)
        display = cls(
            walk.features,
            views=walk.views,
            sources=walk.sources,
            image_shape=image_shape,
            posteriors=walk.posteriors,
            source_labels=source_labels,
        )
        return display.plot(ax, **kwargs)


def _draw_posteriors(ax: Axes, posteriors: Array, labels: Array) -> None:
    """Draw at each step a bar for each class, and over it a dot for each of its likely sources."""
    classes, codes = np.unique(labels, return_inverse=True)
    steps, width, dots = np.arange(len(posteriors)), 0.8 / len(classes), ax.twinx()
    for code, name in enumerate(classes):
        own, left = posteriors[:, codes == code], steps - 0.4 + code * width
        ax.bar(left, own.sum(axis=1), width, align="edge", alpha=0.4, label=plain(name))
        step, source = np.nonzero(own > posteriors.max() / 1000)
        dots.scatter(left[step] + width * (source + 0.5) / own.shape[1], own[step, source], s=2)
    ax.set(ylabel="P(class)", xticks=[], xlim=(-0.5, len(steps) - 0.5), ylim=(0, 1))
    dots.set(ylabel="P(source)", ylim=(0, None))
    ax.legend(loc="center left", bbox_to_anchor=(1.07, 0.5), frameon=False)


class PairsDisplay(Display):
    """Positive pairs: as two panels of images, or as one of segments in the plane.

    Rows of more than two columns are drawn on their first two principal components.

    Parameters
    ----------
    first, second : {array-like, sparse matrix} of shape (n_pairs, n_features)
        The members of each pair, as from `pairs.sample_pairs`.
    background : {array-like, sparse matrix} of shape (n_samples, n_features), default=None
        Rows to draw in grey behind the segments.

    Attributes
    ----------
    images_ : list of matplotlib AxesImage
        The two strips; empty without `image_shape`.
    lines_ : list of matplotlib Line2D
        The segments; empty with `image_shape`.
    """

    first: MatrixLike
    second: MatrixLike
    _: KW_ONLY
    background: MatrixLike | None = None
    image_shape: Sequence[int] | None = None

    def plot(self, ax: PanelAxes = None, **kwargs: object) -> Self:
        """Draw the pairs: images with `Axes.imshow`, and segments with `Axes.plot`."""
        first = numbers(self.first, "first", 2)
        second, n = numbers(self.second, "second", 2, len(first)), len(first)
        self.images_, self.lines_ = [], []
        if self.image_shape is not None:
            height, width, _ = check_image_shape(self.image_shape, first.shape[1])
            side = min(0.8, 14 / n)
            top, bottom = self._panels(ax, 2, 1, (side * n + 0.8, 2 * side * height / width + 0.3))
            for panel, rows, name in [(top, first, "View a"), (bottom, second, "View b")]:
                self.images_.append(draw_images(panel, rows, self.image_shape, name, **kwargs))
        else:
            behind = [] if self.background is None else [numbers(self.background, "background", 2)]
            points, names = in_plane(np.vstack([first, second, *behind]))
            if points.shape[1] == 1:
                place = np.r_[np.arange(n), np.arange(n), np.full(len(points) - 2 * n, -1)]
                points, names = np.column_stack([points, place]), ["Column 0", "Pair"]
            (panel,) = self._panels(ax, 1, 1, (5.2, 4.4))
            panel.scatter(*points[2 * n :].T, s=6, color="0.8", linewidth=0)
            defaults = {"color": "C0", "marker": "o", "markersize": 3, "linewidth": 1}
            ends = np.stack([points[:n], points[n : 2 * n]])
            self.lines_ = panel.plot(ends[..., 0], ends[..., 1], **style(defaults, kwargs))
            panel.set(xlabel=names[0], ylabel=names[1])
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: MatrixLike,
        y: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        node_ids: ArrayLike | None = None,
        n_pairs: int | None = None,
        random_state: Seed = None,
        image_shape: Sequence[int] | None = None,
        ax: PanelAxes = None,
        **kwargs: Any,
    ) -> Self:
        """Draw pairs like those that a fitted estimator learned from, as it sees them.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows among which pairs are formed.
        y, groups, times, node_ids, random_state
            As in `diagnostics.diagnose`.
        n_pairs : int, default=None
            How many pairs; by default 10 of images, and otherwise 40.
        """
        if n_pairs is None:
            n_pairs = 40 if image_shape is None else 10
        fit, X = inspect_fit(estimator, X)
        if fit.has_two_views:
            raise ValueError(
                "The pairs of two views are the rows of X and y, which share no columns to draw "
                "them in. Draw what they map to, with "
                "`PairsDisplay(*basis.transform(X, y)).plot()`."
            )
        paired = PairedRows.like_fit(fit, X, y=y, groups=groups, times=times, node_ids=node_ids)
        rng, X = as_generator(random_state), paired.rows.X
        first, second = paired.sampler(rng).draw(check_integer(n_pairs, "n_pairs"), rng)
        n_behind = min(2000, 2**22 // X.shape[1] + 1)
        behind = to_dense(X[sample_rows(X.shape[0], n_behind, rng)])
        return cls(first, second, background=behind, image_shape=image_shape).plot(ax, **kwargs)
