"""Displays of eigenvalues: by themselves, and against the discrepancy that they predict."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._typing import MatrixLike, Seed
from ..diagnostics import Diagnosis, PositivePairChain, diagnose, inspect_fit
from ._canvas import style, whole_ticks
from ._display import Display, OneAxes, numbers


class SpectrumDisplay(Display):
    """The eigenvalue of each component, in the order of the columns.

    Parameters
    ----------
    eigenvalues : array-like of shape (n_components,)
        The eigenvalues.
    held_out : array-like of shape (n_components,), default=None
        1 − discrepancy / 2 on held-out pairs, drawn beside them.
    standard_error : array-like of shape (n_components,), default=None
        The standard errors of `held_out`; a band shows two of them.

    Attributes
    ----------
    line_, held_out_line_ : matplotlib Line2D
        The curves; the second is None without `held_out`.
    """

    eigenvalues: ArrayLike
    _: KW_ONLY
    held_out: ArrayLike | None = None
    standard_error: ArrayLike | None = None
    name: str | None = None

    def plot(self, ax: OneAxes = None, **kwargs: object) -> Self:
        """Draw the spectrum, with `Axes.plot`."""
        values = numbers(self.eigenvalues, "eigenvalues", 1)
        ax, index = self._one_panel(ax), np.arange(len(values))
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
        ax: OneAxes = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a fitted estimator's eigenvalues and, given X, their estimates on those rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features), default=None
            Held-out rows.
        y, groups, times, node_ids, n_pairs, random_state
            As in `diagnostics.diagnose`.
        """
        if isinstance(estimator, PositivePairChain) and X is None:
            return cls(estimator.eigenvalues, name=name).plot(ax, **kwargs)
        display = cls(inspect_fit(estimator, None)[0].basis.eigenvalues, name=name)
        if X is not None:
            metadata = {"y": y, "groups": groups, "times": times, "node_ids": node_ids}
            report = _diagnose(estimator, X, n_pairs=n_pairs, random_state=random_state, **metadata)
            display.held_out, display.standard_error = report.invariance, report.standard_error / 2
        return display.plot(ax, **kwargs)


class DiscrepancyDisplay(Display):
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

    Attributes
    ----------
    points_, line_ : matplotlib Line2D
        The components, and the line 2 − 2λ.
    """

    eigenvalues: ArrayLike
    discrepancy: ArrayLike
    _: KW_ONLY
    standard_error: ArrayLike | None = None
    name: str | None = None

    def plot(self, ax: OneAxes = None, **kwargs: object) -> Self:
        """Draw the points with `Axes.plot`, and the line unless these axes already have it."""
        values = numbers(self.eigenvalues, "eigenvalues", 1)
        measured = numbers(self.discrepancy, "discrepancy", 1, len(values))
        ax = self._one_panel(ax)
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
        ax: OneAxes = None,
        **kwargs: Any,
    ) -> Self:
        """Measure a fitted estimator's components on pairs among some rows, and draw them.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, held out if overfitting is to show.
        y, groups, times, node_ids, n_pairs, random_state
            As in `diagnostics.diagnose`.
        """
        metadata = {"y": y, "groups": groups, "times": times, "node_ids": node_ids}
        report = _diagnose(estimator, X, n_pairs=n_pairs, random_state=random_state, **metadata)
        display = cls(
            report.eigenvalues, report.discrepancy, standard_error=report.standard_error, name=name
        )
        return display.plot(ax, **kwargs)


def _diagnose(estimator: BaseEstimator, X: MatrixLike, **options: Any) -> Diagnosis:
    report = diagnose(estimator, X, **options)
    if not isinstance(report, Diagnosis):
        raise ValueError("A few-label model has no spectrum. Use ImportanceDisplay.")
    return report
