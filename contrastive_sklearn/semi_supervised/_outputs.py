"""What a fitted model keeps for each output: a function, and how its values become predictions."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.linear_model import RidgeCV

from .._compute import like, to_dense, to_numpy
from .._geometry import ColumnStep, Coordinates, Expansion, View
from .._linalg import by_value
from .._storage import State, converts, stored_as
from .._typing import Array, Matrix
from ._estimates import Residuals
from ._support import Support

#: Before the temperature, no class gets less than this, where the outputs sum to 1.
PROBABILITY_FLOOR = 0.1
#: A class holds at least this far from its labels, where random rows are about 2.4 apart.
CLASS_RADIUS = 1.0
#: An interval reaches this many times as far as a linear trend, whose slopes ridge has shrunk.
TREND_MARGIN = 1.5
#: The scales on which a target may be fitted, each with its inverse.
SCALES: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "linear": (np.asarray, np.asarray),
    "root": (np.sqrt, lambda z: np.maximum(z, 0) ** 2),
    "log": (np.log, lambda z: np.exp(np.clip(z, -700, 700))),
}


@dataclass
class Output(metaclass=ABCMeta):
    """The averaged kernel fit of one output, and the labelled rows that it rests on."""

    function: Expansion
    support: Support

    @abstractmethod
    def values(self, rows: Coordinates) -> Array:
        """Return a column of predictions, or a column of logits for each class."""

    @property
    def centres(self) -> dict[View, Matrix]:
        """The labelled rows in every view that `values` reads."""
        known = dict(zip(self.support.views, self.support.centres, strict=True))
        return known | self.function.kernels.centres.known

    def __getstate__(self) -> State:
        return vars(self) | {k: vars(v) for k, v in vars(self).items() if k in _PARTS and v}

    def __setstate__(self, state: State) -> None:
        parts = {k: _PARTS[k](**v) for k, v in state.items() if k in _PARTS and v}
        vars(self).update(state | parts)


@stored_as("few_label_classes")
@dataclass
class ClassOutput(Output):
    """Logits are trust · (calibrated logits − `source`) + `target`, for log shares of classes."""

    temperature: float
    source: Array | float = 0.0
    target: Array | float = 0.0

    def values(self, rows: Coordinates) -> Array:
        return self.logits(self.function.of(rows), self.support.distances(rows))

    def logits(self, outputs: Array, distances: Array) -> Array:
        evidence = log_shares(outputs) / self.temperature - self.source
        return self.support.trust(distances, CLASS_RADIUS)[:, None] * evidence + self.target


def log_shares(outputs: Array) -> Array:
    """Return logits before the temperature.

    Ridge outputs on one-hot targets estimate probabilities, but may be negative. So each is kept
    above a floor, smoothly, before its logarithm is taken. The factor puts the usual temperature
    near that of a plain ridge classifier.
    """
    floor = PROBABILITY_FLOOR
    return 0.7 * np.log(floor * (1 + np.logaddexp(0, 2 * outputs / floor) / 2))


@dataclass
class Trend:
    """What a linear fit adds for the part of each value that lies outside its column's labels."""

    view: View
    low: Array
    high: Array
    slopes: Array

    @classmethod
    def fit(cls, standard: View, rows: Coordinates, z: Array) -> Self:
        """Find the slopes with wild values pulled in, and apply them to the values as they are."""
        assert isinstance(standard, ColumnStep)
        view = replace(standard, bounds=np.empty((3, 0)), tails={})
        low, high = (np.ravel(to_dense(end(axis=0))) for end in (rows[view].min, rows[view].max))
        with np.errstate(all="ignore"):
            line = RidgeCV(np.logspace(-2, 3, 6)).fit(rows[standard], z)
        return cls(view, low, high, line.coef_)

    def __call__(self, rows: Coordinates) -> Array:
        beyond = by_value(lambda z, a, b: z - z.clip(a, b), rows[self.view], self.low, self.high)
        return to_numpy(beyond @ like(self.slopes, beyond))


@stored_as("few_label_values")
@dataclass
class ValueOutput(Output):
    """The function gives (z − mean) / deviation, where z is the target on one of the `SCALES`."""

    mean: float
    deviation: float
    #: The least and the greatest prediction.
    limits: tuple[float, float]
    scale: str = "linear"
    #: Turns the inverse of a mean on that scale into a mean.
    factor: float = 1.0
    #: The least bound. Only a trend passes it, and only if the target is not skewed.
    floor: float = -np.inf
    is_skewed: bool = False
    #: The mean held-out error, as a share of the deviation.
    noise: float = 1.0
    #: These two are on the scale of z.
    residuals: Residuals | None = None
    trend: Trend | None = None

    def values(self, rows: Coordinates) -> Array:
        return self.restored(self.function.of(rows))

    def restored(self, outputs: Array) -> Array:
        values = SCALES[self.scale][1](outputs * self.deviation + self.mean)
        return np.clip(self.factor * values, *self.limits)

    def growth(self, distances: Array) -> Array:
        """Return the factor by which errors grow, at least to those of predicting the mean."""
        trust = self.support.trust(distances)
        return np.hypot(trust**-0.5, (1 - trust) ** 4 / self.noise)

    def surprise(self, y: Array, predicted: Array) -> Array:
        """Return each error as a multiple of the typical one at its prediction."""
        assert self.residuals is not None
        z, guess = (SCALES[self.scale][0](values) for values in (y, predicted))
        return np.abs(z - guess) / np.interp(guess, self.residuals.ends, self.residuals.typical)

    def with_bounds(self, rows: Coordinates, level: float) -> Array:
        """Return columns of the predictions, the lower bounds and the upper bounds."""
        assert self.residuals is not None
        (forward, back), predicted = SCALES[self.scale], self.values(rows)[:, 0]
        z = forward(predicted)
        width = self.residuals.reach(z, level) * self.growth(self.support.distances(rows))
        shift = self.trend(rows) if self.trend else np.zeros(len(z))
        low = back(z - width + TREND_MARGIN * np.minimum(shift, 0))
        high = back(z + width + TREND_MARGIN * np.maximum(shift, 0))
        floor = np.where(self.is_skewed | (z + shift >= 0), self.floor, -np.inf)
        return np.column_stack([predicted, np.maximum(low, floor), high])


#: The parts of an output, which are stored as dicts.
_PARTS = {"function": Expansion, "support": Support, "residuals": Residuals, "trend": Trend}


@converts("FewLabelModel")
def _from_one_function(state: State) -> None:
    """Format 2 had one function for all outputs, and trusted it everywhere."""
    if (old := state.pop("_function", None)) is None:
        return
    function = Expansion(old.kernels, old.coef, old.intercept)
    support = Support.of(function.kernels.centres, function.kernels.centres)
    if "_temperature" in state:
        state["_outputs"] = [ClassOutput(function, support, state.pop("_temperature"))]
        state["_is_flat"] = True
        return
    mean, deviation, (least, most) = (state.pop(name) for name in ("_mean", "_scale", "_limits"))
    state["_outputs"] = outputs = []
    for j, residuals in enumerate(state.pop("_residuals")):
        own = Expansion(old.kernels, [c[:, [j]] for c in old.coef], old.intercept[[j]])
        outputs.append(ValueOutput(own, support, mean[j], deviation[j], (least[j], most[j])))
        outputs[j].residuals = Residuals(**vars(residuals))
