"""Displays of how a model was fitted: a linear model's search, and a network's training."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._typing import Array
from ..diagnostics import steps_of
from ..linear_model import TruncatedSearch
from ._canvas import colour_range, plain, style, whole_ticks
from ._display import Display, OneAxes, numbers


class SearchSurfaceDisplay(Display):
    """The validation score of every dimension and penalty, with the chosen pair marked.

    Parameters
    ----------
    scores : array-like of shape (n_dims, n_penalties)
        Higher is better.
    dims : array-like of shape (n_dims,)
        The numbers of columns.
    penalties : array-like of shape (n_penalties,)
        The penalties.
    best : (int, float), default=None
        The chosen dimension and penalty; by default those of the highest score.
    penalty_name : str, default="Penalty"
        The label of the horizontal axis.
    score_name : str, default="Validation score"
        The label of the colour bar.

    Attributes
    ----------
    mesh_ : matplotlib QuadMesh
        The surface.
    marker_ : matplotlib Line2D
        The chosen pair.
    """

    scores: ArrayLike
    dims: ArrayLike
    penalties: ArrayLike
    _: KW_ONLY
    best: tuple[int, float] | None = None
    penalty_name: str = "Penalty"
    score_name: str = "Validation score"

    def plot(self, ax: OneAxes = None, *, colorbar: bool = True, **kwargs: Any) -> Self:
        """Draw the surface, with `Axes.pcolormesh`.

        Scores below the median share one colour, so that the best stand out.
        """
        scores = np.ma.masked_invalid(numbers(self.scores, "scores", 2))
        dims = numbers(self.dims, "dims", 1, scores.shape[0])
        penalties = numbers(self.penalties, "penalties", 1, scores.shape[1])
        if not scores.count():
            raise ValueError("No score is finite, so there is no surface to draw.")
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        d, penalty = self.best or (dims[row], penalties[column])
        ax = self._one_panel(ax)
        # Cells are placed by rank and not by value, so that all have the same size.
        self.mesh_ = ax.pcolormesh(
            np.arange(len(penalties) + 1) - 0.5,
            np.arange(len(dims) + 1) - 0.5,
            scores[np.ix_(np.argsort(dims), np.argsort(penalties))],
            **colour_range(np.median(scores.compressed()), scores.max(), kwargs) | kwargs,
        )
        ax.set_xticks(*_round_ticks(np.sort(penalties), 10))
        ax.set_yticks(*_round_ticks(np.sort(dims), 2))
        place = np.count_nonzero(penalties < penalty), np.count_nonzero(dims < d)
        label = f"d = {d:.0f}, {self.penalty_name} = {penalty:.2g}"
        (self.marker_,) = ax.plot(*place, "r*", ms=13, mec="w", clip_on=False, label=label)
        if colorbar:
            ax.figure.colorbar(self.mesh_, ax=ax, label=self.score_name, extend="min")
        ax.set(xlabel=self.penalty_name, ylabel="Number of columns d")
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderaxespad=0)
        return self

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, *, ax: OneAxes = None, **kwargs: Any) -> Self:
        """Draw the search of a fitted linear model.

        Parameters
        ----------
        estimator : estimator
            A fitted `TruncatedRidgeCV`, `TruncatedRidgeClassifierCV` or
            `TruncatedLogisticRegressionCV`, or a pipeline that ends in one.
        """
        *_, last = steps_of(estimator)
        # The last step may be a LabeledOnly, with the model or another pipeline inside it.
        *_, model = steps_of(getattr(last, "_inner_estimator", last))
        if not isinstance(model, TruncatedSearch):
            raise ValueError(
                "Expected a fitted TruncatedRidgeCV, TruncatedRidgeClassifierCV or "
                "TruncatedLogisticRegressionCV, or a pipeline that ends in one; got "
                f"{type(model).__name__}."
            )
        check_is_fitted(model)
        name = model._penalty_name
        display = cls(
            model.cv_scores_,
            model.dims_,
            getattr(model, f"{name}s_"),
            best=(model.n_components_, getattr(model, f"{name}_")),
            penalty_name=name,
            score_name=f"Validation {_score_label(model._score_name())}",
        )
        return display.plot(ax, **kwargs)


def _round_ticks(grid: Array, base: int) -> tuple[list[float], list[str]]:
    """Return the places and labels of powers of `base` along a sorted grid of cells.

    A grid that is short, or spans few powers, is labelled with its own values.
    """
    ranks = np.flatnonzero(grid > 0)
    logs = np.log(grid[ranks]) / np.log(base)
    low, high = logs[[0, -1]] if len(logs) else (0, 0)
    powers: Array = np.arange(np.ceil(low - 1e-9), high + 1e-9).astype(int)
    if len(powers) < 3 or (len(grid) <= 7 and all(float(f"{x:.2g}") == x for x in grid)):
        own = range(0, len(grid), -(-len(grid) // 7))
        return list(own), [format(grid[i], ".3g" if base == 10 else ".0f") for i in own]
    places: list[float] = []
    labels = []
    for power in powers:
        place = float(np.interp(power, logs, ranks))
        if not places or place - places[-1] > len(grid) / 10:
            places.append(place)
            labels.append(f"$10^{{{power}}}$" if base == 10 else str(base**power))
    return places, labels


def _score_label(scoring: str | None) -> str:
    """Return the name of a scikit-learn scorer in words."""
    if scoring in (None, "r2"):
        return "R²" if scoring else "score"
    return plain(scoring).replace("neg_", "negative ").replace("_", " ")


class TrainingCurveDisplay(Display):
    """A network's loss in each epoch.

    Parameters
    ----------
    train_loss : array-like of shape (n_epochs,)
        The mean loss on training pairs.
    valid_loss : array-like of shape (n_epochs,), default=None
        The loss on held-out pairs; NaN where it was not measured.
    steps : array-like of shape (n_epochs,), default=None
        The steps taken by the end of each epoch. None counts epochs.

    Attributes
    ----------
    line_, valid_line_ : matplotlib Line2D
        The curves; the second is None without `valid_loss`.
    """

    train_loss: ArrayLike
    _: KW_ONLY
    valid_loss: ArrayLike | None = None
    steps: ArrayLike | None = None
    name: str | None = None

    def plot(self, ax: OneAxes = None, **kwargs: object) -> Self:
        """Draw the curves. Keywords style the training loss, which `Axes.plot` draws."""
        loss = numbers(self.train_loss, "train_loss", 1)
        x = np.arange(1, len(loss) + 1) if self.steps is None else self.steps
        x, prefix = numbers(x, "steps", 1, len(loss)), f"{self.name}, " if self.name else ""
        ax = self._one_panel(ax)
        defaults = {"marker": ".", "label": prefix + "training"}
        (self.line_,) = ax.plot(x, loss, **style(defaults, kwargs))
        self.valid_line_ = None
        if self.valid_loss is not None:
            valid = numbers(self.valid_loss, "valid_loss", 1, len(x))
            (self.valid_line_,) = ax.plot(x, valid, "x--", label=prefix + "validation")
        ax.set(xlabel="Epoch" if self.steps is None else "Step", ylabel="Loss")
        whole_ticks(ax.xaxis)
        ax.legend()
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        *,
        name: str | None = None,
        ax: OneAxes = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the history of a fitted network.

        Parameters
        ----------
        estimator : estimator
            A fitted `NeuralContrastiveKernel`, a pipeline that holds one, or an estimator that has
            a frozen one as its `kernel`.
        """
        steps = list(steps_of(estimator))
        steps += [inner for step in steps for inner in steps_of(getattr(step, "kernel", None))]
        networks = [step for step in steps if hasattr(type(step), "history_")]
        if not networks:
            raise ValueError(
                "Only NeuralContrastiveKernel has a training curve, and this "
                f"{type(estimator).__name__} holds none."
            )
        check_is_fitted(
            networks[0],
            msg="This %(name)s is not fitted. Fit it first; as another estimator's `kernel` it is "
            "cloned, unless it is wrapped in FrozenEstimator.",
        )
        epochs = list(networks[0].history_)
        valid = np.array([epoch.get("valid_loss", np.nan) for epoch in epochs])
        display = cls(
            np.array([epoch["train_loss"] for epoch in epochs]),
            valid_loss=None if np.isnan(valid).all() else valid,
            steps=np.cumsum([epoch["train_batch_count"] for epoch in epochs]),
            name=name,
        )
        return display.plot(ax, **kwargs)
