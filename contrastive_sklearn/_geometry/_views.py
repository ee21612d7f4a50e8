"""Views of the rows, and their values on some rows.

A view is a fitted map of X or of another view. It computes in the library of its input, so dense
rows that have been put on a device stay there. Sparse rows stay on the CPU.
"""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator

from .._compute import (
    NUMPY,
    Backend,
    arange,
    astype,
    dtype_of,
    even_slices,
    like,
    rows_per_chunk,
    slices,
    thread_map,
    to_dense,
    to_numpy,
)
from .._input import as_frame, check_rows, float_dtype
from .._linalg import SEARCHED_ROWS, by_value, interpolate, unit_rows
from .._storage import State, compact_within, halved, stored_as, unhalved
from .._typing import Array, DeviceArray, Matrix, issparse

#: The quantiles of a column between which its ranks are interpolated.
RANK_KNOTS = 65


class View(metaclass=ABCMeta):
    """A function of the `source` view, or of X if that is None."""

    source: View | None = None
    #: What users see, where a kernel on it is reported.
    name = ""

    @abstractmethod
    def of(self, rows: Coordinates) -> DeviceArray:
        """Return the values on some rows, without changing those of other views."""

    def __call__(
        self, X: Matrix, backend: Backend = NUMPY, dtype: DTypeLike = np.float64
    ) -> DeviceArray:
        """Return the values on the rows of X."""
        return self.of(Coordinates(X, backend=backend, dtype=dtype))

    def of_rows(self, rows: Coordinates, which: Array) -> Array:
        """Return the dense values on some of the rows, which are read in small blocks."""
        width = 64 if issparse(rows.X) else rows.X.shape[1]

        def read(some: Coordinates) -> Array:
            return rows.backend.asarray(to_dense(self.of(some)))

        blocks = rows.map(read, width, 2**19 // width + 1, which, is_safe=self.is_thread_safe)
        return rows.backend.xp.vstack([*blocks])

    def named(self, name: str) -> Self:
        """Set the name, and return the view."""
        self.name = name
        return self

    @property
    def is_thread_safe(self) -> bool:
        """Whether it runs none of the user's code."""
        return self.source is None or self.source.is_thread_safe

    def compact(self) -> None:
        """Drop, in place, what only a fit needs."""
        if self.source is not None:
            self.source.compact()


@dataclass
class Coordinates:
    """Some rows of X in any view. A view is computed when it is first asked for, and kept.

    With `dtype` float32, the views that can bear it compute in that precision.
    """

    X: Matrix
    known: dict[View, Matrix] = field(default_factory=dict)
    backend: Backend = NUMPY
    dtype: DTypeLike = np.float64

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getitem__(self, view: View | None) -> DeviceArray:
        if view is None:
            return self.X
        if view not in self.known:
            self.known[view] = view.of(self)
        return self.known[view]

    def floats(self, view: View | None, columns: Array | slice | None = None) -> DeviceArray:
        """Return a view's columns on the backend, in float32 only if they and `dtype` both are."""
        Z = self[view or self._placed]
        if isinstance(Z, np.ndarray) and isinstance(columns, np.ndarray):
            Z = Z.take(columns, axis=1)  # Indexing would be slower, and change the memory order.
        elif columns is not None:
            Z = Z[:, columns]
        dtype = self.dtype if dtype_of(Z) == np.float32 else np.float64
        return (NUMPY if issparse(Z) else self.backend).asarray(Z, dtype)

    @property
    def _placed(self) -> View | None:
        return None if self.backend.device is None or issparse(self.X) else _PLACED

    def map(
        self,
        function: Callable[[Coordinates], Array],
        width: int,
        block_rows: int,
        which: Array | None = None,
        held: Iterable[View | None] = (),
        is_safe: bool = True,
        n_jobs: int | None = None,
    ) -> Iterator[Array]:
        """Yield a function's results on consecutive chunks of the rows, or of those in `which`.

        The function gets blocks, of which a row takes `width` numbers. On the CPU they have at most
        `block_rows`, so that they stay in its cache, and threads share them if it `is_safe`. The
        views that are `held` are computed first, for chunks that suit a search for neighbours. A
        device gets each row once.
        """
        on_cpu, held = self.backend.device is None, [view for view in held if view is not None]
        n_rows = len(self if which is None else which)
        size = rows_per_chunk(48 * width, block_rows if on_cpu else None)
        chunks = slices(n_rows, size)
        if on_cpu and held:
            chunks = even_slices(n_rows, rows_per_chunk(24 * width, SEARCHED_ROWS), size)

        def of_chunk(rows: slice) -> Array:
            chunk = self.take(rows if which is None else which[rows])
            chunk.known |= chunk.copy().only([self._placed, *held]).known
            if len(chunk) <= size:
                return function(chunk)
            blocks = map(chunk.take, slices(len(chunk), size))
            return np.concatenate([*thread_map(function, blocks, is_safe, n_jobs)])

        is_parallel = on_cpu and is_safe and all(view.is_thread_safe for view in held)
        return thread_map(of_chunk, chunks, is_parallel, n_jobs)

    def take(self, rows: Array | slice) -> Coordinates:
        """Return some of the rows, with the views that are known."""
        return replace(self, X=self.X[rows], known={v: Z[rows] for v, Z in self.known.items()})

    def copy(self) -> Coordinates:
        """Return the same rows. Views that are computed for the copy are not kept here."""
        return replace(self, known=dict(self.known))

    def only(self, views: Iterable[View | None]) -> Coordinates:
        """Return the rows with these views known, and no others."""
        return replace(self, known={view: self[view] for view in views if view is not None})


class _Placed(View):
    """X on the device, from where all other views then read it."""

    def of(self, rows: Coordinates) -> DeviceArray:
        return rows.backend.asarray(rows.X, float_dtype(np.empty(0, dtype_of(rows.X))))


_PLACED = _Placed()


@stored_as("linear")
@dataclass(eq=False)
class Linear(View):
    """(Z[:, columns] − shift) @ factors − offset, with each step left out where it is None.

    A vector of `factors` scales the columns. With `is_unit`, each row is then scaled to length one.
    Sparse rows stay sparse unless there is a matrix or a `shift`.
    """

    source: View | None = None
    factors: Array | None = None
    shift: Array | None = None
    offset: Array | None = None
    columns: Array | slice | None = None
    is_unit: bool = False

    def of(self, rows: Coordinates) -> DeviceArray:
        Z, factors = rows.floats(self.source, self.columns), self.factors
        is_matrix = factors is not None and factors.ndim == 2
        if factors is not None and is_matrix and issparse(Z):
            # Without the cast, SciPy would copy all the factors.
            Z = astype(Z, dtype_of(factors)) @ factors
            Z = Z if self.shift is None else Z - self.shift @ factors
        else:
            if self.shift is not None:
                Z = to_dense(Z) - like(self.shift, Z)
            if factors is not None:
                Z = Z @ like(factors, Z) if is_matrix else by_value(lambda z, f: z * f, Z, factors)
        Z = Z if self.offset is None else Z - like(self.offset, Z)
        return unit_rows(Z) if self.is_unit else Z

    def __getstate__(self) -> State:
        return vars(self) | {"factors": halved(self.factors)}

    def __setstate__(self, state: State) -> None:
        vars(self).update(state, factors=unhalved(state.get("factors")))


@stored_as("ranks")
class Ranks(View):
    """Each value's mid-rank in its column of some rows, from −½ to ½, linear between quantiles."""

    def __init__(self, source: View | None, rows: Coordinates) -> None:
        self.source, Z = source, to_dense(to_numpy(rows[source]))
        places = np.linspace(0, len(Z) - 1, RANK_KNOTS).round().astype(int)
        self.knots = np.empty((Z.shape[1], len(places)))
        self.ranks = np.empty(self.knots.shape, np.float32)
        for j, column in enumerate(map(np.sort, Z.T)):
            self.knots[j] = knots = column[places]
            doubled = column.searchsorted(knots, "left") + column.searchsorted(knots, "right")
            self.ranks[j] = doubled / (2 * len(Z)) - 0.5

    def of(self, rows: Coordinates) -> DeviceArray:
        Z = rows.backend.asarray(to_dense(rows.floats(self.source)))
        return interpolate(Z, arange(Z.shape[1], Z), self.knots, self.ranks)


@stored_as("transformed")
@dataclass(eq=False)
class Transformed(View):
    """The output of a fitted transformer. Given `names`, it receives a data frame."""

    transformer: BaseEstimator
    source: View | None = None
    names: Array | None = None
    library: str | None = None

    def of(self, rows: Coordinates) -> DeviceArray:
        given = as_frame(to_numpy(rows[self.source]), self.names, self.library)
        return check_rows(self.transformer.transform(given)).astype(np.float64)

    @property
    def is_thread_safe(self) -> bool:
        return False

    def compact(self) -> None:
        compact_within(self.transformer)
