"""Logistic regression on the first d columns, for growing d and a batch of penalties.

Each dimension starts from the solution of the one before. The columns are first rotated to their
principal axes, which leaves an L2 penalty unchanged, makes a diagonal preconditioner a good one,
and leaves at most as many unknowns per class as there are rows.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.interpolate import CubicSpline

from .._compute import check_fits_in_memory, slices
from .._typing import Array
from ._grid import Grid
from ._newton import SoftmaxProblem
from ._rows import LabeledRows, block_size
from ._scoring import Block, Solution

#: The logit of a class that the training rows lack. It is finite, and gives probability zero.
_ABSENT = -1e30
#: The size of a batch. The solver holds about a dozen such arrays, which should fit in CPU cache.
_BATCH_BYTES = 2**19
#: The least distance in log C between the penalties that are solved first.
_ANCHOR_GAP = 1.2


class LogisticPath:
    """The `Path` of logistic regression, whose penalties are values of C.

    `minimize(problem, W, penalty)` returns the solutions of a batch of problems, starting from W.
    """

    def __init__(
        self,
        train: LabeledRows,
        grid: Grid,
        fit_intercept: bool,
        minimize: Callable[[SoftmaxProblem, Array, Array], Array],
    ) -> None:
        n_columns = int(grid.dims[-1])
        check_fits_in_memory(
            4 * 8 * len(train) * n_columns,
            f"Logistic regression on {len(train):,} rows and {n_columns:,} columns",
            "Pass `dims` with a smaller largest value, or use TruncatedRidgeClassifierCV.",
        )
        self.train, self.dims, self.penalties = train, grid.dims, grid.penalties
        self.fit_intercept, self.minimize = fit_intercept, minimize
        self.present, self.y = np.unique(train.encoded, return_inverse=True)
        self.weights = train.weights / train.weights.sum()
        self.mean = train.mean(n_columns, fit_intercept)
        self.scale = np.sqrt(train.variances(n_columns, fit_intercept).sum()) or 1.0
        self.stages = _plan_stages(grid.penalties)

    def solutions(self) -> Iterator[Solution]:
        for i, (coef, intercept) in enumerate(self._by_dimension()):
            for j in range(len(coef)):
                yield i, j, coef[j], intercept[j]

    def outputs(self, test: LabeledRows, n_rows: int | None = None) -> Iterator[Block]:
        for i, (coef, intercept) in enumerate(self._by_dimension()):
            n_Cs, k, d = coef.shape
            size = n_rows or min(block_size(8 * d), block_size(8 * k * n_Cs, 2**20))
            for part, X in test.blocks(d, size):
                outputs = (coef.reshape(-1, d) @ X.T).reshape(n_Cs, k, -1)
                outputs += intercept[:, :, None]
                yield i, slice(n_Cs), part, outputs

    def _by_dimension(self) -> Iterator[tuple[Array, Array]]:
        """Yield coefficients (n_Cs, n_outputs, d) and intercepts for each dimension."""
        Cs, k = self.penalties, len(self.present)
        coef, intercept = np.zeros((len(Cs), k, self.dims[-1])), np.zeros((len(Cs), k))
        # Two classes have the single weight vector w₁ − w₀ = 2w₁, so the penalty doubles.
        strength = (2 if k == 2 else 1) / (Cs * self.train.weights.sum() * self.scale**2)
        for d in self.dims:
            if k > 1:
                self._improve(coef[:, :, :d], intercept, strength)
            yield self._to_original_scale(coef[:, :, :d], intercept)

    def _improve(self, coef: Array, intercept: Array, strength: Array) -> None:
        """Solve one dimension in place, for centred columns divided by `scale`."""
        n_Cs, k, d = coef.shape
        axes = self._principal_axes(d)
        r = axes.shape[1]
        X = np.ones((len(self.train), r + int(self.fit_intercept)))
        for part, block in self._blocks(d):
            X[part, :r] = block @ axes
        W = np.empty((n_Cs, k, X.shape[1]))
        W[:, :, :r] = (coef.reshape(-1, d) @ axes).reshape(n_Cs, k, r)
        W[:, :, r:] = intercept[:, :, None]
        penalty = strength[:, None] * (np.arange(X.shape[1]) < r)
        problem = SoftmaxProblem(X, self.y, self.weights)

        def solve(which: Array) -> None:
            for batch in slices(len(which), block_size(8 * k * max(X.shape), _BATCH_BYTES)):
                W[which[batch]] = self.minimize(problem, W[which[batch]], penalty[which[batch]])

        anchors, others, spline = self.stages
        before = W[anchors]
        solve(anchors)
        W[others] += np.tensordot(spline, W[anchors] - before, axes=1)
        solve(others)
        coef[:] = (W[:, :, :r].reshape(n_Cs * k, r) @ axes.T).reshape(coef.shape)
        if self.fit_intercept:
            intercept[:] = W[:, :, r]

    def _blocks(self, d: int, size: int | None = None) -> Iterator[tuple[slice, Array]]:
        for part, block in self.train.blocks(d, size):
            block -= self.mean[:d]
            block /= self.scale
            yield part, block

    def _principal_axes(self, d: int) -> Array:
        """Return orthonormal axes (d, r) that span the rows, from the smaller Gram matrix."""
        roots = np.sqrt(self.weights)[:, None]
        if d <= len(self.train):
            gram = np.zeros((d, d))
            for part, block in self._blocks(d):
                block *= roots[part]
                gram += block.T @ block
            return np.linalg.eigh(gram)[1]
        X = roots * next(self._blocks(d, len(self.train)))[1]
        variances, vectors = np.linalg.eigh(X @ X.T)
        # Centring makes one eigenvalue zero. If another is near zero, dividing by its root is
        # inaccurate, so the slower SVD is used.
        first = int(self.fit_intercept)
        if variances[first] <= 1e-8 * variances[-1]:
            return np.linalg.svd(X, full_matrices=False)[2].T
        return X.T @ (vectors[:, first:] / np.sqrt(variances[first:]))

    def _to_original_scale(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        """Undo the centring and scaling, and lay the classes out as LogisticRegression does."""
        n_Cs, _, d = coef.shape
        full = np.zeros((n_Cs, self.train.n_classes, d))
        full[:, self.present] = coef / self.scale
        offsets = np.full((n_Cs, self.train.n_classes), _ABSENT)
        offsets[:, self.present] = intercept
        offsets -= full @ self.mean[:d]
        if self.train.n_classes == 2:
            return full[:, 1:] - full[:, :1], offsets[:, 1:] - offsets[:, :1]
        return full, offsets


def _plan_stages(Cs: Array) -> tuple[Array, Array, Array]:
    """Return which Cs to solve first, the others, and weights that interpolate from the first.

    A solution moves smoothly with log C. So on a fine grid a few Cs, the anchors, are solved
    first. The change that new columns cause there is interpolated to give the others a warm start.
    """
    logs, order = np.log(Cs), np.argsort(Cs)
    anchors = [order[0]]
    for j in order[1:]:
        if logs[j] - logs[anchors[-1]] >= _ANCHOR_GAP:
            anchors.append(j)
    others = np.setdiff1d(np.flatnonzero(logs < logs[anchors[-1]]), anchors)
    if len(anchors) < 2 or len(others) < len(anchors) - 1:
        return order, order[:0], np.empty((0, len(Cs)))
    first = np.setdiff1d(order, others)
    spline = np.zeros((len(others), len(Cs)))
    spline[:, anchors] = CubicSpline(logs[anchors], np.eye(len(anchors)))(logs[others])
    return first, others, spline[:, first]
