"""The temperature that turns a ridge classifier's outputs into probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from .._utils import Array
from ._rows import class_logits

#: The median of the log-normal prior: with two classes, an output of 1 then means 95%.
_USUAL = 0.35
#: Its standard deviation in log T. It keeps T from zero when all held-out rows are right.
_SPREAD = 0.5
#: Outputs aim at ±1. Clipping them here keeps one far row from setting the temperature.
_LARGEST_OUTPUT = 3.0


def fit_temperature(outputs: Array, classes: Array, weights: Array, n_labels: float) -> float:
    """Return the most probable T of softmax(outputs / T), given held-out outputs (n, n_outputs).

    It minimises n_labels · (weighted mean log loss) + log²(T / usual) / (2 spread²).
    """
    logits = class_logits(np.clip(outputs, -_LARGEST_OUTPUT, _LARGEST_OUTPUT))
    shares = n_labels * weights / (weights.sum() or 1)

    def cost(offset: float) -> float:
        log_proba = log_softmax(logits / (_USUAL * np.exp(offset)), axis=1)
        own = log_proba[np.arange(len(classes)), classes]
        return float((offset / _SPREAD) ** 2 / 2 - shares @ own)

    best = minimize_scalar(cost, bounds=(-10, 10), method="bounded", options={"xatol": 1e-9})
    return float(_USUAL * np.exp(best.x))
