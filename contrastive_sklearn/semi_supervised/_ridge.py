"""Kernel ridge regression with a free intercept, at every penalty, with held-out predictions.

Each fit minimises Σ wᵢ ‖yᵢ − f(xᵢ) − b‖² + penalty · ‖f‖².
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._geometry import Coordinates, Mixture, gram, in_blocks
from .._linalg import independent_landmarks
from .._utils import Array
from ._labels import Labels

#: The folds for kernels that read labels, and for fits on landmarks.
KERNEL_FOLDS = 3
#: Up to this many labels, threads would mostly wait for each other.
FEW_LABELS = 200
#: The ridge penalties, for kernels of total variance 1 and labels of mean weight 1.
FEW_LABEL_PENALTIES = (1e-3, 1e-2, 1e-1, 1.0, 10.0)


@dataclass
class RidgeFits:
    """The fits at all penalties, as coefficients of a mixture's values at the centres."""

    #: Of shape (centres, penalties, outputs) and (penalties, outputs).
    coef: Array
    intercept: Array
    #: The prediction for each labelled row by a fit without it: (labels, penalties, outputs).
    held_out: Array


@dataclass
class ExactRidge:
    """Every labelled row is a centre, and one unit at a time is left out, in closed form."""

    labels: Labels
    centres: Coordinates

    def __call__(self, mixture: Mixture, wanted: Array) -> RidgeFits:
        """Return the path, with held-out predictions for the rows that are marked as `wanted`.

        With A the inverse of the penalised kernel on the functions of mean zero, the residuals of a
        unit u that is left out are (A[u, u])⁻¹ (A y)[u].
        """
        labels, penalties = self.labels, np.array(FEW_LABEL_PENALTIES)
        root, share = np.sqrt(labels.weights), labels.weights / labels.weights.sum()
        K = gram(mixture, self.centres, self.centres)
        means = share @ K
        K -= means + (means - means @ share)[:, None]
        # The constant gets the largest eigenvalue, and is then dropped.
        K += 2 * share @ K.diagonal() + 1
        values, V = np.linalg.eigh(K * root * root[:, None])
        inverse, V = 1 / (np.maximum(values[:-1, None], 0) + penalties), V[:, :-1]
        projected = V.T @ (labels.targets * root[:, None])
        dual = np.tensordot(V, inverse[:, :, None] * projected[:, None], 1)
        residuals = np.zeros_like(dual)
        for members in _by_size(labels.units, wanted):
            block = V[members]
            for j, factors in enumerate(inverse.T):
                A = (block * factors) @ block.transpose(0, 2, 1)
                residuals[members, j] = np.linalg.solve(A, dual[members, j])
        coef, root = dual * root[:, None, None], root[:, None, None]
        held_out = (labels.targets[:, None] - residuals / root)[wanted]
        return RidgeFits(coef, share @ labels.targets - np.tensordot(means, coef, 1), held_out)

    @property
    def is_parallel(self) -> bool:
        """Whether several mixtures are best solved at once. Small ones would wait for Python."""
        return len(self.labels) > FEW_LABELS


@dataclass
class LandmarkRidge:
    """Some labelled rows are the centres, and whole folds are left out, in linear time."""

    labels: Labels
    centres: Coordinates
    pool: Coordinates
    n_jobs: int | None
    #: One mixture keeps all threads busy.
    is_parallel = False

    def __call__(self, mixture: Mixture, wanted: Array) -> RidgeFits:
        """Return the path, with held-out predictions for the folds that are marked as `wanted`."""
        G = gram(mixture, self.centres, self.centres)
        # The constant changes nothing beside a free intercept, and keeps the matrix from zero.
        kept = independent_landmarks(G + 1)[0]
        centres, G, shift = self.centres.take(kept), G[np.ix_(kept, kept)] + 1, G[:, kept].mean(0)
        centres = centres.only(kernel.view for kernel in mixture)

        def features(rows: Coordinates) -> Array:
            return np.column_stack([gram(mixture, rows, centres) - shift, np.ones(len(rows))])

        def chunks(fold: Array) -> Iterator[tuple[Array, Array]]:
            places = np.flatnonzero(fold)
            for F in in_blocks(features, self.pool, self.labels.rows[places], centres, self.n_jobs):
                some, places = np.split(places, [len(F)])
                yield some, F

        folds = self.labels.folds(KERNEL_FOLDS)
        sums = []
        for fold in folds:
            sums.append(np.zeros((len(G) + 1, len(G) + 1 + self.labels.targets.shape[1])))
            for some, F in chunks(fold):
                root = np.sqrt(self.labels.weights[some, None])
                F *= root
                sums[-1] += np.hstack([F.T @ F, F.T @ (self.labels.targets[some] * root)])
        total = sum(sums[1:], sums[0])
        solution = _solve(total, G)
        held_out = np.empty((len(self.labels), *solution.shape[1:]), dtype=np.float32)
        for fold, own in zip(folds, sums, strict=True):
            if wanted[fold].any():
                without = _solve(total - own, G)
                for some, F in chunks(fold):
                    held_out[some] = np.tensordot(F, without, 1)
        coef = np.zeros((len(self.centres), *solution.shape[1:]))
        coef[kept] = solution[:-1]
        return RidgeFits(
            coef, solution[-1] - np.tensordot(shift, solution[:-1], 1), held_out[wanted]
        )


def _solve(sums: Array, G: Array) -> Array:
    """Return the solutions at each penalty, given F'WF beside F'Wy. The last feature is 1."""
    C, right = np.split(sums, [len(sums)], axis=1)
    solutions = []
    for penalty in FEW_LABEL_PENALTIES:
        A = C + np.diag(1e-14 * len(C) * np.abs(C.diagonal()))  # This covers the sums' rounding.
        A[:-1, :-1] += penalty * G
        solutions.append(linalg.cho_solve(linalg.cho_factor(A, overwrite_a=True), right))
    return np.stack(solutions, axis=1)


def _by_size(units: Array, wanted: Array) -> Iterator[Array]:
    """Yield the wanted rows, in an array for each size of unit, with a row for each unit."""
    order = np.argsort(units, kind="stable")
    order = order[wanted[order]]
    sizes = np.bincount(units)[units[order]]
    for size in np.unique(sizes):
        yield order[sizes == size].reshape(-1, size)
