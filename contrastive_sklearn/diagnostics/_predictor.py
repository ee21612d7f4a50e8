"""The predictor that the risk bounds are about: least absolute loss under a norm bound."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, check_X_y

from .._input import check_choice, check_number, check_rows
from .._storage import Estimator
from .._typing import Array, MatrixLike
from .._utils import all_or_nothing, warn


class NormBoundedRegressor(RegressorMixin, Estimator):
    """Minimise the mean absolute error of x·β subject to ‖β‖ ≤ radius.

    On eigenfunctions with `weighting="unit"`, `risk_bound` bounds its excess risk.

    Parameters
    ----------
    radius : float, default=1.0
        The bound on the Euclidean norm of the coefficients.
    fit_intercept : bool, default=True
        Whether to add the constant function, which `center=True` removes from the features. Its
        coefficient counts towards the norm, as the bound requires.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients.
    intercept_ : float
        The constant's coefficient, or 0.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if X had string names.

    Examples
    --------
    >>> from contrastive_sklearn.diagnostics import NormBoundedRegressor
    >>> model = NormBoundedRegressor(2, fit_intercept=False).fit([[1], [2]], [5, 10])
    >>> model.coef_.round(3)
    array([2.])
    """

    def __init__(self, radius: float = 1.0, *, fit_intercept: bool = True) -> None:
        self.radius = radius
        self.fit_intercept = fit_intercept

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Find the coefficients, by an interior-point method.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features of the labelled rows.
        y : array-like of shape (n_samples,)
            Targets.

        Returns
        -------
        self : object
            The fitted model.
        """
        with all_or_nothing(self):
            radius = check_number(self.radius, "radius")
            check_choice(self.fit_intercept, "fit_intercept", [True, False])
            rows = check_rows(X, self, reset=True, accept_sparse=False)
            rows, target = check_X_y(rows, y, dtype=np.float64, y_numeric=True, estimator=self)
            design = np.column_stack([rows, np.ones(len(rows))]) if self.fit_intercept else rows
            beta = radius * _solve_in_unit_ball(radius * design, target.astype(np.float64))
            self.coef_ = beta[: rows.shape[1]]
            self.intercept_ = float(beta[-1]) if self.fit_intercept else 0.0
        return self

    def predict(self, X: MatrixLike) -> Array:
        """Return x·β.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            Predictions.
        """
        check_is_fitted(self)
        return check_rows(X, self, accept_sparse=False) @ self.coef_ + self.intercept_


def _solve_in_unit_ball(X: Array, y: Array) -> Array:
    """Minimise Σ|Xβ − y| over ‖β‖ ≤ 1, to within 1e-8 of Σ|y|.

    This is a barrier method on the residuals r = Xβ − y. After the slack variables that bound each
    |r| are eliminated, the problem at t is to minimise Σ (s − log(1 + s)) − log(1 − ‖β‖²), where
    s = √(1 + t²r²). The loss at its solution is within (2n + 1) / t of the least.
    """
    if not y.any() or not X.any():
        return np.zeros(X.shape[1])
    # β is sought in the row space of X, which holds a solution and keeps the Hessian invertible.
    U, singular, axes = linalg.svd(X / np.abs(y).mean(), full_matrices=False)
    kept = singular > 1e-12 * singular[0]
    X, y, axes = U[:, kept] * singular[kept], y / np.abs(y).mean(), axes[kept]
    beta = np.zeros(len(axes))

    def barrier(beta: Array, t: float) -> float:
        s, room = np.hypot(1, t * (X @ beta - y)), 1 - beta @ beta
        return float(np.sum(s - np.log1p(s)) - np.log(room)) if room > 0 else np.inf

    for t in np.geomspace(1, 3e8, 13):
        for _ in range(200):
            r, room = t * (X @ beta - y), 1 - beta @ beta
            s = np.hypot(1, r)
            # The Hessian is A'A and the gradient A'b. The Newton step comes from a QR of A, because
            # forming A'A would square the condition number.
            root = 1 / np.sqrt(s * (1 + s))
            A = np.vstack([t * root[:, None] * X, np.eye(len(beta)) * np.sqrt(2 / room)])
            A = np.vstack([A, 2 * beta / room])
            b = np.r_[r / (1 + s) / root, np.zeros(len(beta)), 1]
            projected, triangle = linalg.qr_multiply(A, b)
            if (decrement := projected @ projected) < 1e-3:
                break
            step, size = -linalg.solve_triangular(triangle, projected), 1.0
            # The barrier is self-concordant, so the damped step always descends.
            damped, level = 1 / (1 + np.sqrt(decrement)), barrier(beta, t)
            while size > damped and barrier(beta + size * step, t) > level - size * decrement / 4:
                size /= 2
            beta = beta + max(size, damped) * step
        else:
            warn(
                "NormBoundedRegressor stopped short of the optimum. Bring the features, the "
                "targets and the radius to similar scales.",
                ConvergenceWarning,
            )
            break
    return beta @ axes
