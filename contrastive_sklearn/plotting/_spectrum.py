"""Displays of eigenvalues: by themselves, and against the discrepancy that they predict."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._utils import MatrixLike, Seed
from ..diagnostics import PositivePairChain, basis_of, diagnose
from ._canvas import numbers, one_axes, pyplot, style, whole_chain, whole_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SpectrumDisplay:
    """The eigenvalue of each component, in the order of the columns.

    Parameters
    ----------
    eigenvalues : array-like of shape (n_components,)
        The eigenvalues.
    held_out : array-like of shape (n_components,), default=None
        1 − discrepancy / 2 on held-out pairs, drawn beside them.
    standard_error : array-like of shape (n_components,), default=None
        The standard errors of `held_out`; a band shows two of them.
    name : str, default=None
        The label in the legend.

    Attributes
    ----------
    line_, held_out_line_ : matplotlib Line2D
        The curves; the second is None without `held_out`.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self,
        eigenvalues: ArrayLike,
        *,
        held_out: ArrayLike | None = None,
        standard_error: ArrayLike | None = None,
        name: str | None = None,
    ) -> None:
        self.eigenvalues = eigenvalues
        self.held_out = held_out
        self.standard_error = standard_error
        self.name = name

    def plot(self, ax: Axes | None = None, **kwargs: object) -> Self:
        """Draw the spectrum.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **kwargs : dict
            Passed to `Axes.plot`.

        Returns
        -------
        display : SpectrumDisplay
            Itself.
        """
        values = numbers(self.eigenvalues, "eigenvalues", 1)
        ax, index = one_axes(ax), np.arange(len(values))
        label = self.name or (None if self.held_out is None else "fitted")
        (self.line_,) = ax.plot(index, values, **style({"marker": ".", "label": label}, kwargs))
        self.held_out_line_ = None
        if self.held_out is not None:
            held_out = numbers(self.held_out, "held_out", 1, len(values))
            label = f"{self.name}, held out" if self.name else "held out"
            (self.held_out_line_,) = ax.plot(index, held_out, "--", label=label)
            color = self.held_out_line_.get_color()
            if self.standard_error is not None:
                band = 2 * numbers(self.standard_error, "standard_error", 1, len(values))
                ax.fill_between(
                    index, held_out - band, held_out + band, color=color, alpha=0.2, lw=0
                )
        ax.set(xlabel="Component", ylabel="Eigenvalue")
        whole_ticks(ax.xaxis)
        if ax.get_legend_handles_labels()[0]:
            ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator | PositivePairChain,
        X: MatrixLike | None = None,
        y: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        node_ids: ArrayLike | None = None,
        n_pairs: int | None = None,
        random_state: Seed = 0,
        name: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a fitted estimator's eigenvalues and, given X, their estimates on those rows.

        Parameters
        ----------
        estimator : estimator or PositivePairChain
            One of the package's fitted estimators, a pipeline that holds one, or a chain.
        X : {array-like, sparse matrix} of shape (n_samples, n_features), default=None
            Held-out rows.
        y, groups, times, node_ids, n_pairs, random_state
            As in `diagnostics.diagnose`.
        name : str, default=None
            The label in the legend.
        ax, **kwargs
            As in `plot`.

        Returns
        -------
        display : SpectrumDisplay
            The drawn display.
        """
        pyplot()
        if (chain := whole_chain(estimator, X)) is not None:
            return cls(chain.eigenvalues, name=name).plot(ax, **kwargs)
        display = cls(basis_of(estimator).eigenvalues, name=name)
        if X is not None:
            report = diagnose(
                estimator,
                X,
                y=y,
                groups=groups,
                times=times,
                node_ids=node_ids,
                n_pairs=n_pairs,
                random_state=random_state,
            )
            display.held_out, display.standard_error = report.invariance, report.standard_error / 2
        return display.plot(ax, **kwargs)


class DiscrepancyDisplay:
    """Each component's measured discrepancy against its eigenvalue, with the line 2 − 2λ.

    True eigenfunctions lie on the line. Points above it are less invariant than λ predicts.

    Parameters
    ----------
    eigenvalues : array-like of shape (n_components,)
        The eigenvalues.
    discrepancy : array-like of shape (n_components,)
        E(f(a) − f(b))² of each component, scaled to E f² = 1.
    standard_error : array-like of shape (n_components,), default=None
        The standard errors of `discrepancy`; bars show two of them.
    name : str, default=None
        The label in the legend.

    Attributes
    ----------
    points_, line_ : matplotlib Line2D
        The components, and the line 2 − 2λ.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self,
        eigenvalues: ArrayLike,
        discrepancy: ArrayLike,
        *,
        standard_error: ArrayLike | None = None,
        name: str | None = None,
    ) -> None:
        self.eigenvalues = eigenvalues
        self.discrepancy = discrepancy
        self.standard_error = standard_error
        self.name = name

    def plot(self, ax: Axes | None = None, **kwargs: object) -> Self:
        """Draw the points, and the line unless these axes already have it.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **kwargs : dict
            Passed to `Axes.plot`, for the points.

        Returns
        -------
        display : DiscrepancyDisplay
            Itself.
        """
        values = numbers(self.eigenvalues, "eigenvalues", 1)
        measured = numbers(self.discrepancy, "discrepancy", 1, len(values))
        ax = one_axes(ax)
        defaults = {"marker": "o", "markersize": 4, "linestyle": "", "label": self.name}
        (self.points_,) = ax.plot(values, measured, **style(defaults, kwargs))
        if self.standard_error is not None:
            bars = 2 * numbers(self.standard_error, "standard_error", 1, len(values))
            color = self.points_.get_color()
            ax.vlines(values, measured - bars, measured + bars, color=color, alpha=0.4, lw=1)
        drawn = [line for line in ax.lines if line.get_label() == "2 − 2λ"]
        self.line_ = drawn[0] if drawn else ax.plot([], [], "k--", lw=1, label="2 − 2λ")[0]
        ends = np.array([min(values.min(), 1, *np.asarray(self.line_.get_xdata())), 1])
        self.line_.set_data(ends, 2 - 2 * ends)
        ax.update_datalim(self.line_.get_xydata())
        ax.autoscale_view()
        ax.set(xlabel="Eigenvalue λ", ylabel="Discrepancy E(f(a) − f(b))²")
        ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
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
        random_state: Seed = 0,
        name: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Measure a fitted estimator's components on pairs among some rows, and draw them.

        Kernel PCA reports variances, which lie on the line only if its kernel is the contrastive
        kernel of these pairs.

        Parameters
        ----------
        estimator : estimator
            One of the package's fitted estimators, or a pipeline that holds one.
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, held out if overfitting is to show.
        y, groups, times, node_ids, n_pairs, random_state
            As in `diagnostics.diagnose`.
        name : str, default=None
            The label in the legend.
        ax, **kwargs
            As in `plot`.

        Returns
        -------
        display : DiscrepancyDisplay
            The drawn display.
        """
        pyplot()
        report = diagnose(
            estimator,
            X,
            y=y,
            groups=groups,
            times=times,
            node_ids=node_ids,
            n_pairs=n_pairs,
            random_state=random_state,
        )
        display = cls(
            report.eigenvalues, report.discrepancy, standard_error=report.standard_error, name=name
        )
        return display.plot(ax, **kwargs)
