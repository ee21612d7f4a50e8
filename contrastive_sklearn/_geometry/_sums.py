"""Sums of kernels against landmarks, and the functions that are fitted with them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from .._compute import like, to_numpy
from .._storage import State, stored_as
from .._typing import Array, DeviceArray, Matrix, issparse
from ._kernels import LINEAR, Between, Mixture, Points
from ._views import Coordinates, View


@stored_as("kernel_sum")
class KernelSum(View):
    """A mixture's values between rows and some landmarks, with a column for each landmark.

    The views that `landmarks` knows are stored, or its X if it knows none. The mixture's other
    views are computed from those.
    """

    #: Whether float32 resolves the landmarks.
    allows_float32 = False

    def __init__(self, mixture: Mixture, landmarks: Coordinates) -> None:
        self.kernels, self.shares = list(mixture), list(mixture.values())
        known: dict[View | None, Matrix] = dict(landmarks.known.items()) or {None: landmarks.X}
        self.views, self.landmarks = list(known), list(known.values())

    @property
    def mixture(self) -> Mixture:
        return dict(zip(self.kernels, self.shares, strict=True))

    @property
    def centres(self) -> Coordinates:
        """The landmarks."""
        known = zip(self.views, self.landmarks, strict=True)
        return Coordinates(self.landmarks[0], {view: Z for view, Z in known if view is not None})

    @property
    def is_thread_safe(self) -> bool:
        return all(k.is_own and (k.view is None or k.view.is_thread_safe) for k in self.kernels)

    def of(self, rows: Coordinates) -> DeviceArray:
        terms = self.terms(rows, self.shares)
        total = next(terms)[1]
        for _, values in terms:
            total += values
        return total

    def terms(self, rows: Coordinates, factors: list[float]) -> Iterator[tuple[int, DeviceArray]]:
        """Yield the number of each kernel, and its values times its factor, unless that is 0."""
        dtype = np.dtype(rows.dtype if self.allows_float32 else np.float64)
        # The landmarks are prepared once for each precision.
        prepared = vars(self).setdefault("_points", {})
        used = [number for number, factor in enumerate(factors) if factor]
        for view, origin in {self.kernels[j].view: self.kernels[j].origin for j in used}.items():
            if (key := (view, dtype)) not in prepared:
                prepared[key] = Points(self.centres[view], origin, dtype=dtype)
            between = Between(Points(rows[view], origin, rows.backend, dtype), prepared[key])
            for number in used:
                if self.kernels[number].view is view:
                    yield number, self.kernels[number](between, factors[number])

    def gram(self) -> Array:
        """Return the values between the landmarks."""
        return self.of(self.centres)

    def at(self, positions: Array) -> KernelSum:
        """Return the sum against some of the landmarks."""
        return KernelSum(self.mixture, self.centres.take(positions))

    def fits_float32(self) -> bool:
        """Tell whether the landmarks are of a size whose squares float32 can hold."""
        return all(1e-10 < abs(Z).max() < 1e10 for Z in self.landmarks)

    def compact(self) -> None:
        for view in {kernel.view for kernel in self.kernels if kernel.view is not None}:
            view.compact()

    def __getstate__(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "_points"}


def gram(mixture: Mixture, A: Coordinates, B: Coordinates) -> Array:
    """Return the mixture's values between two sets of rows."""
    return KernelSum(mixture, B.only(kernel.view for kernel in mixture)).of(A)


@dataclass
class Expansion:
    """f(x) = intercept + Σ k(x, landmarks) @ coef, with one matrix of coefficients a kernel.

    The shares of the `kernels` do not enter it. They say how much each kernel counts in the model.
    """

    kernels: KernelSum
    coef: list[Array]
    intercept: Array
    #: The numbers of the linear kernels whose coefficients are those of their view's columns.
    lines: tuple[int, ...] = ()

    @classmethod
    def shortest(cls, kernels: KernelSum, coef: list[Array], intercept: Array) -> Expansion:
        """Return the function, with each plain product on few columns summed over the landmarks."""
        lines, coef = [], list(coef)
        for number, kernel in enumerate(kernels.kernels):
            Z = kernels.centres[kernel.view]
            if kernel.shape == LINEAR and not kernel.width and Z.shape[1] < Z.shape[0]:
                coef[number] = kernel.scale * (Z.T @ coef[number])
                lines.append(number)
        return cls(kernels, coef, intercept, tuple(lines))

    def of(self, rows: Coordinates) -> Array:
        """Return the outputs for rows that are few enough to be compared with the landmarks."""
        terms = chain(
            self.kernels.terms(rows, [j not in self.lines for j in range(len(self.coef))]),
            ((j, rows.floats(self.kernels.kernels[j].view)) for j in self.lines),
        )
        total = sum(rows.backend.asarray(K @ like(self.coef[j], K)) for j, K in terms)
        return to_numpy(total) + self.intercept


def in_blocks(
    function: Callable[[Coordinates], Array],
    pool: Coordinates,
    rows: Array | None,
    centres: Coordinates,
    n_jobs: int | None,
) -> Iterator[Array]:
    """Yield, for consecutive chunks of `rows`, a function of the views that the centres have."""
    width = sum(Z.shape[1] for Z in centres.known.values() if not issparse(Z)) + len(centres)
    size = max(2**17 // len(centres), 256)
    return pool.map(function, width, size, rows, centres.known, n_jobs=n_jobs)
