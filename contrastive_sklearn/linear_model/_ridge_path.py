"""Ridge regression on the first d columns, for every d from one factorisation per penalty.

Let G = X'WX and B = X'WY be the centred moments, and G + αI = LL'. The Cholesky factor of a
leading block of G + αI is the leading block of L. So with Z = L⁻¹B and v = L⁻¹x, the model on d
columns predicts Σ_{j<d} v_j Z_j at x, and a training row of weight w has the leverage
h = w (1/Σw + Σ_{j<d} v_j²). Its leave-one-out residual is its residual divided by 1 − h.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.linalg.blas import dsyrk, dtrsm
from scipy.linalg.lapack import dpotrf, dtrtri

from .._compute import check_fits_in_memory, slices
from .._typing import Array
from ._grid import Grid
from ._rows import LabeledRows, block_size
from ._scoring import Block, Solution

#: The size of the running outputs. Each dimension updates them, so they should fit in CPU cache.
_CACHE_BYTES = 2**18
#: A penalty of this share of a column's sum of squares keeps the Cholesky factorisation and the
#: leverages accurate in float64.
ROUNDING_FLOOR = 1e-11


class RidgePath:
    """The `Path` of ridge regression, computed from the moments of the training rows.

    The penalty of an outsized column is at least `ROUNDING_FLOOR` times its sum of squares, since
    penalties that suit the other columns would be lost to rounding beside it.
    """

    def __init__(self, train: LabeledRows, grid: Grid, fit_intercept: bool) -> None:
        dims, n_columns = grid.dims, int(grid.dims[-1])
        check_fits_in_memory(
            3 * 8 * n_columns**2,
            f"Ridge regression on {n_columns:,} columns",
            "Pass `dims` with a smaller largest value, or reduce X in an earlier step.",
        )
        total = train.weights.sum()
        self.train, self.dims, self.penalties = train, dims, grid.penalties
        #: The columns that each dimension adds to the one before.
        self.steps = [slice(*ends) for ends in pairwise([0, *dims])]
        self.targets = targets = train.targets()
        self.x_mean = train.mean(n_columns, fit_intercept)
        self.y_mean = np.zeros(targets.shape[1])
        if fit_intercept:
            self.y_mean = targets[0] + train.weights @ (targets - targets[0]) / total
        self.base_leverage = 1 / total if fit_intercept else 0.0
        self.gram = np.zeros((n_columns, n_columns), order="F")
        self._buffer = np.empty_like(self.gram)
        self.cross = np.zeros((n_columns, targets.shape[1]))
        for part, X in train.blocks(n_columns):
            roots = np.sqrt(train.weights[part])[:, None]
            X -= self.x_mean
            X *= roots
            self.gram = dsyrk(1.0, X.T, beta=1.0, c=self.gram, lower=1, overwrite_c=1)
            self.cross += X.T @ (roots * (targets[part] - self.y_mean))
        squares = self.gram.diagonal()
        self.least_penalties = np.where(squares > grid.trace, ROUNDING_FLOOR * squares, 0)

    def solutions(self) -> Iterator[Solution]:
        """Yield each model, whose coefficients are Σ_{j<d} Z_j' (L⁻¹)_j."""
        for j, alpha in enumerate(self.penalties):
            inverse = dtrtri(self._factor(alpha), lower=1, overwrite_c=1)[0]
            Z = inverse @ self.cross
            coef = np.zeros(Z.T.shape)
            for i, step in enumerate(self.steps):
                coef += Z[step].T @ inverse[step]
                yield i, j, coef[:, : step.stop], self.y_mean - coef @ self.x_mean

    def outputs(self, test: LabeledRows, n_rows: int | None = None) -> Iterator[Block]:
        """Yield the outputs on the test rows, by leave-one-out if those are the training rows."""
        p, k = self.cross.shape
        # Each block repeats the factorisations. With at least p rows in a block, they cost less
        # than its triangular solves.
        usual = max(p, min(block_size(8 * p), block_size(8 * k, _CACHE_BYTES)))
        n_rows = min(n_rows or usual, len(test))
        n_alphas = min(block_size(8 * p * n_rows), block_size(8 * k * n_rows, _CACHE_BYTES))
        for part, X in test.blocks(p, n_rows):
            # One triangular solve whitens the moments and the rows together.
            stacked = np.asfortranarray(np.vstack([self.cross.T, X - self.x_mean]))
            for batch in slices(len(self.penalties), n_alphas):
                Z, V = np.split(self._whiten(stacked, self.penalties[batch]), [k], axis=2)
                fits = self._held_out(Z, V, part) if test.is_same(self.train) else self._fits(Z, V)
                yield from ((i, batch, part, outputs) for i, outputs in enumerate(fits))

    def _whiten(self, rows: Array, alphas: Array) -> Array:
        """Return L⁻¹ times each row, in the shape (n_columns, n_alphas, n_rows)."""
        whitened = np.empty((rows.shape[1], len(alphas), len(rows)))
        for a, alpha in enumerate(alphas):
            whitened[:, a] = dtrsm(1.0, self._factor(alpha), rows, side=1, lower=1, trans_a=1).T
        return whitened

    def _fits(self, Z: Array, V: Array) -> Iterator[Array]:
        """Yield outputs (n_alphas, n_outputs, n_rows) for each dimension, in one reused array."""
        outputs = np.empty((Z.shape[1], Z.shape[2], V.shape[2]))
        outputs[:] = self.y_mean[:, None]
        change = np.empty_like(outputs)
        for step in self.steps:
            if step.stop - step.start == 1:  # matmul is slower on an outer product.
                np.einsum("ak,an->akn", Z[step.start], V[step.start], out=change)
            else:
                np.matmul(Z[step].transpose(1, 2, 0), V[step].transpose(1, 0, 2), out=change)
            outputs += change
            yield outputs

    def _held_out(self, Z: Array, V: Array, part: slice) -> Iterator[Array]:
        """Yield, like `_fits`, each training row's outputs under the model fitted without it."""
        weights = self.train.weights[part]
        targets = np.ascontiguousarray(self.targets[part].T)
        slack = np.tile(1 - weights * self.base_leverage, (V.shape[1], 1))
        for step, fits in zip(self.steps, self._fits(Z, V), strict=True):
            slack -= weights * np.einsum("jan,jan->an", V[step], V[step])
            if slack.min() < 1e-13:
                raise ValueError(
                    f"With {step.stop} columns and the smallest penalties, a row is fitted so "
                    "closely that its leave-one-out error is lost to rounding. Raise the smallest "
                    "of `alphas`, leave alphas=None to follow the scale of X, or pass cv=5."
                )
            outputs = fits - targets
            outputs *= (1 / slack)[:, None]
            outputs += targets
            yield outputs

    def _factor(self, alpha: float) -> Array:
        """Return L in a buffer that the next call overwrites. Its upper triangle is zero."""
        matrix = self._buffer
        matrix[:] = self.gram
        np.einsum("ii->i", matrix)[:] += np.maximum(alpha, self.least_penalties)
        factor, failed_at = dpotrf(matrix, lower=1, clean=0, overwrite_a=1)
        if failed_at:
            raise ValueError(
                f"alpha={alpha:g} is lost to rounding beside a sum of squares of "
                f"{self.gram.diagonal().max():g}, and column {failed_at - 1} depends on earlier "
                "ones. Raise the smallest of `alphas`, or leave alphas=None to follow the scale "
                "of X."
            )
        return factor
