"""What the front ends share: checks, a sample to fit on, and a transform in chunks."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

from .._compute import sample_rows, to_dense
from .._geometry import Coordinates
from .._input import check_rows, float_dtype
from .._storage import RowTransformer
from .._typing import Array, Matrix, MatrixLike

#: The rows that a front end is fitted on. That is enough for a few hundred principal components.
FRONT_END_ROWS = 8192


class FrontEnd(RowTransformer):
    """Describes each row by fixed formulas, then scales the descriptions as a sample suggests."""

    #: How an array with more than two axes becomes rows.
    _HOW_TO_FLATTEN: ClassVar[str]

    def _fit(self, X: MatrixLike) -> None:
        rows, rng = self._check(X, reset=True), np.random.default_rng(0)
        self._fit_sample(rows, sample_rows(rows.shape[0], FRONT_END_ROWS, rng), rng)

    def _transform(self, X: MatrixLike) -> Array:
        rows = self._check(X)
        return in_chunks(self._features, rows, np.arange(rows.shape[0]), float_dtype(rows))

    @abstractmethod
    def _fit_sample(self, X: Matrix, sample: Array, rng: np.random.Generator) -> None:
        """Check the parameters, and set the fitted attributes from the rows numbered `sample`."""

    @abstractmethod
    def _features(self, X: Array) -> Array:
        """Return the features of a chunk."""

    def _check(self, X: MatrixLike, reset: bool = False) -> Matrix:
        if isinstance(X, list | tuple) and len(shapes := set(map(np.shape, X))) > 1:
            raise ValueError(
                f"The entries of X differ in length, with shapes from {min(shapes)} to "
                f"{max(shapes)}. Cut or resample them to one length, and flatten each."
            )
        n_axes = np.ndim(X[:1]) if isinstance(X, list | tuple) else getattr(X, "ndim", 2)
        if n_axes > 2:
            raise ValueError(
                f"{type(self).__name__} takes flat rows, but X has {n_axes} axes. "
                + self._HOW_TO_FLATTEN
            )
        return check_rows(X, self, reset=reset, min_rows=2 if reset else 1, largest=1e30)


def in_chunks(
    function: Callable[[Array], Array], X: Matrix, rows: Array, dtype: DTypeLike = np.float64
) -> Array:
    """Return a function of the given rows of X, which gets them as small dense float64 chunks."""

    def apply(chunk: Coordinates) -> Array:
        return function(to_dense(chunk.X).astype(np.float64)).astype(dtype, copy=False)

    # Chunks that stay in the processor's cache make the element-wise steps cheap.
    return np.vstack([*Coordinates(X).map(apply, 4 * X.shape[1], 2**15 // X.shape[1] + 1, rows)])
