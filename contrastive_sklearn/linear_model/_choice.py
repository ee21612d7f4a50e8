"""The choice of one cell of the grid, from its validation scores and losses."""

from dataclasses import dataclass

import numpy as np

from .._utils import Array, warn
from ..exceptions import ScoreWarning


@dataclass(frozen=True)
class Prior:
    """A preference for many columns and a usual penalty, which the labels can overrule.

    Each model's values were tuned for test scores on half of a suite of public tables, using raw
    columns, principal components, kernel components and eigenbases as features.
    """

    #: The usual penalty α, or 1/C, over the summed variance of the columns in use.
    usual: float
    #: The costs of a weaker and of a stronger penalty, for each squared unit of log penalty.
    weaker: float
    stronger: float
    #: The cost of fewer columns, for each unit of log d.
    fewer: float

    def costs(self, losses: Array, n_labels: float, dims: Array, strengths: Array) -> Array:
        """Return n log(loss) + (weaker or stronger) log²(strength / usual) − fewer log(d).

        Up to a factor, the first term is a negative log likelihood of the held-out labels and the
        rest a negative log prior. So a small gain in loss counts with many labels, and only a
        large one with few. `strengths` has the shape of `losses`, (n_dims, n_penalties): it is
        each penalty over the summed variance of the columns in use.
        """
        offsets = np.log(strengths / self.usual)
        return (
            n_labels * np.log(np.maximum(losses, np.finfo(np.float64).tiny))
            + np.where(offsets < 0, self.weaker, self.stronger) * offsets**2
            - self.fewer * np.log(dims)[:, None]
        )


def best_cell(scores: Array, neg_losses: Array, strength: Array) -> tuple[int, int]:
    """Return the best (row, column); ties go to the lower loss, smaller d and stronger penalty.

    Accuracy on a few labels ties over large regions of the grid, so the loss often decides.
    """
    best = np.isfinite(scores)
    if not best.any():
        raise ValueError(
            "No model of the grid has a finite score. The scorer may be undefined on test folds "
            "this small, or on folds that lack a class: use fewer folds or another `scoring`."
        )
    if not best.all():
        warn(
            f"{np.count_nonzero(~best)} of {best.size} models have a score that is not finite, "
            "and were passed over.",
            ScoreWarning,
        )
    for values in (scores, neg_losses):
        top = values[best].max()
        best &= values >= top - 1e-12 * abs(top)
    row = int(np.argmax(best.any(axis=1)))
    return row, int(np.argmax(np.where(best[row], strength, -np.inf)))
