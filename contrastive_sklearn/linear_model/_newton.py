"""Truncated Newton for multinomial logistic regression, on a batch of penalties at once.

Problem b minimises Σ_i w_i (logsumexp(W_b x_i) − (W_b x_i)[y_i]) + ½ Σ_j penalty_bj |W_b[:, j]|².
All problems share the rows, so one matrix product serves the whole batch. Objectives and
gradients are float64. The conjugate gradients only propose a direction, so they run in float32,
at twice the speed, and fall back to float64 for problems that float32 does not finish.
"""

import numpy as np

from .._typing import Array

_FLOAT32_STEPS = 20
_MAX_HALVINGS = 40
#: A step that gains less than this share of the objective is lost to rounding.
_ROUNDING = 1e-14


class SoftmaxProblem:
    """Rows (n, r) with entries of order one, class numbers (n,), and weights that sum to one."""

    def __init__(self, X: Array, y: Array, weights: Array) -> None:
        self.X, self.weights = X, weights
        self.X32 = X.astype(np.float32)
        self.squares = np.square(self.X32)
        #: Where each row's own class lies in a flattened (n_classes, n) array.
        self.own = y * len(y) + np.arange(len(y))

    def minimize(self, W: Array, penalty: Array, tol: float, max_iter: int) -> tuple[int, bool]:
        """Improve W (n_problems, n_classes, r) in place; return (n_steps, all converged).

        A problem stops when its preconditioned squared gradient, an estimate of twice the gap to
        the minimum, is below tol² times both the objective and the squared size of the
        coefficients in the same norm. The rule ignores the scale of the features. The first bound
        is strict under weak penalties, where the loss is tiny, and the second under strong ones,
        where the coefficients are.
        """
        active = np.arange(len(W))
        current, penalty = W.copy(), penalty[:, None, :]
        logits = _times(current, self.X.T)
        value, proba, rest = self._evaluate(logits, current, penalty)
        is_stuck = np.zeros(len(W), dtype=bool)
        converged = True
        for n_steps in range(max_iter + 1):
            gradient, scaling = self._derivatives(proba, rest, current, penalty)
            size = _dots(gradient, gradient * scaling)
            explained = _dots(current, current * ((penalty > 0) / scaling))
            gap = size / np.maximum(np.minimum(value, explained + size), _ROUNDING * value / tol**2)
            converged &= not (is_stuck & (gap > 10 * tol**2)).any()
            going = (gap > tol**2) & ~is_stuck
            if not going.any() or n_steps == max_iter:
                break
            if not going.all():
                state = (active, current, penalty, logits, value, proba, gradient, scaling)
                active, current, penalty, logits, value, proba, gradient, scaling = (
                    array[going] for array in state
                )
                size, gap = size[going], gap[going]
            # Solve loosely far from the minimum, and never more finely than `tol` needs.
            forcing = np.clip(np.maximum(np.sqrt(gap), 0.25 * tol**2 / gap), 1e-6, 0.1)
            norm = np.sqrt(size)[:, None, None]
            X = self.X32 if n_steps < _FLOAT32_STEPS else self.X
            step = norm * self._direction(X, proba, -gradient / norm, penalty, scaling, forcing)
            # A shift common to all classes changes no probability. Remove any that rounding added.
            step -= step.mean(axis=1, keepdims=True)
            current, logits, value, proba, rest, is_stuck = self._line_search(
                current, logits, value, step, _dots(gradient, step), penalty
            )
            is_stuck &= X is self.X or gap < 10 * tol**2
            W[active] = current
        return n_steps, converged and not going.any()

    def _evaluate(self, logits: Array, W: Array, penalty: Array) -> tuple[Array, Array, Array]:
        """Return objectives, probabilities, and 1 − p(own class) without cancellation."""
        proba = logits - logits.max(axis=1, keepdims=True)
        flat = proba.reshape(len(W), -1)
        own_logit = flat.take(self.own, axis=1)
        # The floor keeps float32 copies clear of denormal numbers, which are very slow.
        np.exp(np.maximum(proba, -55.0, out=proba), out=proba)
        own = flat.take(self.own, axis=1)
        flat[:, self.own] = 0
        rest = proba.sum(axis=1)
        flat[:, self.own] = own
        inverse = 1 / (rest + own)
        proba *= inverse[:, None]
        losses = np.log1p(rest + (own - 1)) - own_logit
        return losses @ self.weights + 0.5 * _dots(W, penalty * W), proba, rest * inverse

    def _derivatives(
        self, proba: Array, rest: Array, W: Array, penalty: Array
    ) -> tuple[Array, Array]:
        """Return the gradient, and the inverse of the Hessian's diagonal averaged over classes."""
        errors = proba * self.weights
        errors.reshape(len(W), -1)[:, self.own] = -rest * self.weights
        gradient = _times(errors, self.X)
        gradient += penalty * W
        # 1 − Σp² = 2 rest − |p − onehot|², which stays accurate for rows fitted almost perfectly.
        spread = 2 * rest * self.weights - np.einsum("bkn,bkn->bn", errors, errors) / self.weights
        spread = np.maximum(spread, 1e-9 * rest * self.weights) / (W.shape[1] - 1)
        return gradient, 1 / ((spread.astype(np.float32) @ self.squares)[:, None] + penalty)

    def _direction(
        self, X: Array, proba: Array, target: Array, penalty: Array, scaling: Array, forcing: Array
    ) -> Array:
        """Solve H s = target by conjugate gradients, until the squared residual is `forcing`.

        The system is scaled on both sides by the root of `scaling`, under which each target has
        length one.
        """
        dtype = X.dtype
        roots = np.sqrt(scaling)
        residual = (target * roots).astype(dtype)
        # These are expanded, since NumPy multiplies equal shapes much faster than it broadcasts.
        ridge = np.broadcast_to(penalty * scaling, target.shape).astype(dtype, order="C")
        scale = np.broadcast_to(roots, target.shape).astype(dtype, order="C")
        proba = proba.astype(dtype)
        weighted = proba * self.weights.astype(dtype)
        solution, direction = np.zeros_like(residual), residual.copy()
        size, going = _dots(residual, residual), np.ones(len(target), dtype=bool)
        for _ in range(250):
            change = _times(direction * scale, X.T)
            # Measuring from the own class avoids cancellation where its probability is near 1.
            change -= change.reshape(len(change), -1).take(self.own, axis=1)[:, None]
            change -= np.einsum("bkn,bkn->bn", proba, change)[:, None]
            change *= weighted
            product = _times(change, X)
            product *= scale
            product += ridge * direction
            curvature = _dots(direction, product)
            going &= curvature > 0
            # A problem that has finished takes steps of length zero.
            length = (size / np.where(going, curvature, np.inf))[:, None, None]
            solution += length * direction
            product *= length
            residual -= product
            previous, size = size, _dots(residual, residual)
            going &= size > forcing
            if not going.any():
                break
            direction *= (size / np.where(going, previous, np.inf))[:, None, None]
            direction += residual
        return solution * roots

    def _line_search(
        self, W: Array, logits: Array, value: Array, step: Array, slope: Array, penalty: Array
    ) -> tuple[Array, Array, Array, Array, Array, Array]:
        """Halve each step until it lowers its objective; also mark the steps that never did."""
        change = _times(step, self.X.T)
        new_W, new_logits = W + step, logits + change
        new_value, proba, rest = self._evaluate(new_logits, new_W, penalty)
        length = 1.0
        for n_halvings in range(_MAX_HALVINGS + 1):
            failed = ~(new_value < value + 1e-4 * length * np.minimum(slope, 0))
            if not failed.any():
                break
            length = length / 2 if n_halvings < _MAX_HALVINGS else 0.0
            new_W[failed] = W[failed] + length * step[failed]
            new_logits[failed] = logits[failed] + length * change[failed]
            new_value[failed], proba[failed], rest[failed] = self._evaluate(
                new_logits[failed], new_W[failed], penalty[failed]
            )
            slope = np.where(failed, slope, 0)
        return new_W, new_logits, new_value, proba, rest, failed


def _times(stack: Array, matrix: Array) -> Array:
    """Return stack @ matrix as one large product instead of many small ones."""
    return (stack.reshape(-1, stack.shape[2]) @ matrix).reshape(*stack.shape[:2], -1)


def _dots(A: Array, B: Array) -> Array:
    return np.vecdot(A.reshape(len(A), -1), B.reshape(len(B), -1))
