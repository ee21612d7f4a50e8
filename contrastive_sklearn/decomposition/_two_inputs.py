"""The two matrices that `TwoViewEigenbasis` takes, checked and joined into one."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._storage import Estimator
from .._utils import (
    Matrix,
    MatrixLike,
    Rows,
    check_rows,
    from_tensor,
    gather_rows,
    is_dask,
    issparse,
)
from ..kernels import BothViews, Side
from ..pairs import Pairing
from . import _dask
from ._fit import Fit


class TwoInputs(Estimator):
    """An estimator whose y is a second view of the rows of X."""

    _fit: Fit
    #: The names of y's columns, if it had any.
    _y_names: list[str] | None

    def _views(
        self, X: MatrixLike, y: MatrixLike | None, reset: bool = False, min_rows: int = 1
    ) -> tuple[Matrix, Matrix]:
        """Return both views, checked to hold the same number of items."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. Pass "
                "the second view as y, with a row for each row of X."
            )
        first = _dask.check_lazily(X, self, reset=reset, min_rows=min_rows)
        second = self._second_view(y, reset)
        if first.shape[0] != second.shape[0]:
            raise ValueError(
                f"X has {first.shape[0]:,} rows and y has {second.shape[0]:,}, but row i of each "
                "must describe the same item. Keep the items that have both views."
            )
        return first, second

    def _second_view(self, y: Any, reset: bool = False) -> Matrix:
        """Return y as a checked matrix, and record (`reset`) or compare its columns."""
        names = [*map(str, y.columns)] if hasattr(y, "columns") else None
        if names is None and not issparse(y):
            y = _dask.unwrapped(y) if is_dask(y) else np.asanyarray(from_tensor(y))
            y = y[:, None] if y.ndim == 1 else y
        view = _dask.check_lazily(y, check=_check_as_y)
        if reset:
            self._y_names = names
            return view
        side = cast(BothViews, self._fit.features).sides[1]
        if view.shape[1] != side.stop - side.start:
            raise ValueError(
                f"y has {view.shape[1]} columns, but had {side.stop - side.start} in fit. Pass the "
                "views in the same order as there."
            )
        if names and self._y_names and names != self._y_names:
            raise ValueError(
                "The columns of y have other names, or another order, than in fit. Select them as "
                f"there, where they began with {self._y_names[:5]}."
            )
        return view

    def _joined(
        self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None, reset: bool
    ) -> tuple[Rows, list[Side]]:
        """Return the views side by side, and the place of each."""
        first, second = self._views(X, y, reset, min_rows=2 if reset else 1)
        if is_dask(first) or is_dask(second):
            joined = _dask.side_by_side(first, second)
        elif issparse(first) or issparse(second):
            joined = sparse.hstack([sparse.csr_array(first), sparse.csr_array(second)], "csr")
        else:
            joined = np.hstack([first, second])
        border, width = first.shape[1], joined.shape[1]
        sides = [Side(0, border, issparse(first)), Side(border, width, issparse(second))]
        return gather_rows(joined, None, sample_weight), sides

    def _rows(
        self,
        X: MatrixLike,
        pairing: Pairing,
        metadata: Mapping[str, ArrayLike | None],
        *,
        min_rows: int = 1,
    ) -> Rows:
        """Return held-out rows. Under its own pairing, those of y follow as `EitherView` reads."""
        if pairing is not self._fit.pairing:  # Other pairs join rows of the first view.
            return gather_rows(check_rows(X, self, min_rows=min_rows), None, None, **metadata)
        first, second = self._views(X, metadata["y"], min_rows=min_rows)
        if is_dask(first) or is_dask(second):
            raise ValueError("Held-out rows must be in memory. Pass a part, as X.compute().")
        flags = np.ones((first.shape[0], 1))
        stacked = sparse.block_array([[first, None, None], [None, second, flags]], format="csr")
        groups = gather_rows(first, groups=metadata.get("groups")).metadata
        return Rows(stacked, {name: np.tile(ids, 2) for name, ids in groups.items()})


def _check_as_y(*arguments: Any, **options: Any) -> Matrix:
    try:
        return check_rows(*arguments, **options)
    except ValueError as error:
        raise ValueError(f"The second view, y, is refused as an X would be. {error}") from None
