"""Ridge regression on the first d columns, for every d from one factorisation per penalty.

Let G = X'WX and B = X'WY be the centred moments, and G + αI = LL'. The Cholesky factor of a
leading block of G + αI is the leading block of L. So with Z = L⁻¹B and v = L⁻¹x, the model on d
columns predicts Σ_{j<d} v_j Z_j at x, and a training row of weight w has the leverage
h = w (1/Σw + Σ_{j<d} v_j²). Its leave-one-out residual is its residual divided by 1 − h.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.blas import dsyrk, dtrsm
from scipy.linalg.lapack import dpotrf

from .._utils import Array, check_fits_in_memory, slices
from ._rows import LabeledRows, block_size
from ._scoring import Scoreboard

#: The size of the running outputs. Each dimension updates them, so they should fit in CPU cache.
_CACHE_BYTES = 2**18


class RidgePath:
    """The moments of some training rows, and the ridge models that follow from them.

    No column's penalty is less than `floor` times its own sum of squares.
    """

    def __init__(
        self,
        train: LabeledRows,
        targets: Array,
        n_columns: int,
        fit_intercept: bool,
        floor: float,
    ) -> None:
        check_fits_in_memory(
            3 * 8 * n_columns**2,
            f"Ridge regression on {n_columns:,} columns",
            "Pass `dims` with a smaller largest value, or reduce X in an earlier step.",
        )
        total = train.weights.sum()
        self.train, self.targets, self.n_columns = train, targets, n_columns
        self.x_mean = train.mean(n_columns) if fit_intercept else np.zeros(n_columns)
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
        self.least_penalties = floor * self.gram.diagonal()

    def solve(self, alpha: float) -> tuple[Array, Array]:
        """Return the coefficients (n_outputs, n_columns) and intercepts at one penalty."""
        coef = cho_solve((self._factor(alpha), True), self.cross, check_finite=False).T
        return coef, self.y_mean - coef @ self.x_mean

    def score(self, dims: Array, alphas: Array, board: Scoreboard) -> None:
        """Score every model on the board's rows, by leave-one-out if they are the training rows."""
        p, k = self.cross.shape
        leave_one_out = board.test.is_same(self.train)
        if leave_one_out and board.scorer is not None:  # A scorer needs all rows in one call.
            n_rows = len(board.test)
        else:
            # Each block repeats the factorisations. With at least p rows in a block, they cost
            # less than its triangular solves.
            n_rows = max(p, min(block_size(8 * p), block_size(8 * k, _CACHE_BYTES)))
            n_rows = min(n_rows, len(board.test))
        n_alphas = min(block_size(8 * p * n_rows), block_size(8 * k * n_rows, _CACHE_BYTES))
        for part, X in board.test.blocks(p, n_rows):
            # One triangular solve whitens the moments and the rows together.
            stacked = np.asfortranarray(np.vstack([self.cross.T, X - self.x_mean]))
            for batch in slices(len(alphas), n_alphas):
                Z, V = self._whiten(stacked, alphas[batch])
                path = self._held_out(Z, V, dims, part) if leave_one_out else self._fits(Z, V, dims)
                for i, outputs in enumerate(path):
                    board.add(i, batch, part, outputs)
                    if leave_one_out and board.scorer is not None:
                        for j, held_out in enumerate(outputs, batch.start):
                            board.score_held_out(i, j, dims[i], held_out)
        if board.scorer is not None and not leave_one_out:
            for j, alpha in enumerate(alphas):
                self._score_models(alpha, dims, j, board)

    def test_outputs(self, test: LabeledRows, alpha: float) -> Array:
        """Return one model's outputs on `test`, by leave-one-out if those are the training rows."""
        if not test.is_same(self.train):
            return test.outputs(*self.solve(alpha))
        outputs = np.empty_like(self.targets)
        p = self.n_columns
        # The solve copies a block several times, so the blocks are smaller than elsewhere.
        for part, X in test.blocks(p, max(p, block_size(4 * 8 * p))):
            stacked = np.asfortranarray(np.vstack([self.cross.T, X - self.x_mean]))
            Z, V = self._whiten(stacked, np.array([alpha]))
            outputs[part] = next(self._held_out(Z, V, np.array([p]), part))[0].T
        return outputs

    def _whiten(self, stacked: Array, alphas: Array) -> tuple[Array, Array]:
        """Return Z (n_columns, n_alphas, n_outputs) and V (n_columns, n_alphas, n_rows)."""
        both = np.empty((self.n_columns, len(alphas), len(stacked)))
        for a, alpha in enumerate(alphas):
            both[:, a] = dtrsm(1.0, self._factor(alpha), stacked, side=1, lower=1, trans_a=1).T
        n_outputs = self.cross.shape[1]
        return both[:, :, :n_outputs], both[:, :, n_outputs:]

    def _fits(self, Z: Array, V: Array, dims: Array) -> Iterator[Array]:
        """Yield outputs (n_alphas, n_outputs, n_rows) for each dimension, in one reused array."""
        outputs = np.empty((Z.shape[1], Z.shape[2], V.shape[2]))
        outputs[:] = self.y_mean[:, None]
        step = np.empty_like(outputs)
        for low, high in zip([0, *dims[:-1]], dims, strict=True):
            if high - low == 1:  # matmul is several times slower on an outer product.
                np.einsum("ak,an->akn", Z[low], V[low], out=step)
            else:
                np.matmul(Z[low:high].transpose(1, 2, 0), V[low:high].transpose(1, 0, 2), out=step)
            outputs += step
            yield outputs

    def _held_out(self, Z: Array, V: Array, dims: Array, part: slice) -> Iterator[Array]:
        """Yield, like `_fits`, each training row's outputs under the model fitted without it."""
        weights = self.train.weights[part]
        targets = np.ascontiguousarray(self.targets[part].T)
        slack = np.tile(1 - weights * self.base_leverage, (V.shape[1], 1))
        for low, high, fits in zip([0, *dims[:-1]], dims, self._fits(Z, V, dims), strict=True):
            slack -= weights * np.einsum("jan,jan->an", V[low:high], V[low:high])
            if slack.min() < 1e-13:
                raise ValueError(
                    f"With {high} columns and the smallest penalties, a row is fitted so closely "
                    "that its leave-one-out error is lost to rounding. Raise the smallest of "
                    "`alphas`, leave alphas=None to follow the scale of X, or pass cv=5."
                )
            outputs = fits - targets
            outputs *= (1 / slack)[:, None]
            outputs += targets
            yield outputs

    def _score_models(self, alpha: float, dims: Array, j: int, board: Scoreboard) -> None:
        """Call the scorer on each dimension's model, with coefficients Σ_{j<d} Z_j' (L⁻¹)_j."""
        inverse = dtrsm(1.0, self._factor(alpha), np.eye(self.n_columns), lower=1)
        Z = inverse @ self.cross
        coef = np.zeros(Z.T.shape)
        for i, (low, high) in enumerate(zip([0, *dims[:-1]], dims, strict=True)):
            coef += Z[low:high].T @ inverse[low:high]
            board.score_model(i, j, coef[:, :high], self.y_mean - coef @ self.x_mean)

    def _factor(self, alpha: float) -> Array:
        """Return L in the lower triangle of a buffer that the next call overwrites."""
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
