"""The penalty on what the ids of `nuisance` explain."""

from dataclasses import dataclass

from .._linalg import penalized
from .._typing import Array
from ._weighting import TOTAL_VARIANCE


@dataclass
class Penalty:
    """`strength` times the variance that the ids explain. `IdSums.between` gives the rest."""

    strength: float
    offsets: Array
    chance: float

    def __call__(self, values: Array, coef: Array) -> tuple[Array, Array]:
        """Return an eigenproblem's values and columns with the penalty added to 1 / value."""
        values, rotation = penalized(values, self.offsets @ coef, self.chance, self.strength)
        return values, coef @ rotation

    def excess(self, C: Array) -> Array:
        """Return the penalty as a matrix, before its negative part is dropped."""
        return self.strength * (self.offsets.T @ self.offsets - self.chance * C)

    def on_variances(self, variances: Array, coef: Array) -> tuple[Array, Array]:
        """Return the same for principal components, whatever the scale of their kernel."""
        unit = variances.sum() / TOTAL_VARIANCE
        values, coef = self(variances / unit, coef)
        return values * unit, coef
