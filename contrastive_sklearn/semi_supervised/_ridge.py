"""Kernel ridge regression with a free intercept, at every penalty, with held-out predictions.

Each fit minimises Σ wᵢ ‖yᵢ − f(xᵢ) − b‖² + penalty · ‖f‖².
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._compute import NUMPY, Backend, arange, library_of, like, side_by_side, thread_map, to_numpy
from .._geometry import Coordinates, KernelSum, Mixture, gram, in_blocks
from .._linalg import independent_landmarks, invert_factor, solve_factored
from .._typing import Array
from ..pairs import sets_by_size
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
    backend: Backend = NUMPY

    def __call__(self, mixture: Mixture, wanted: Array) -> RidgeFits:
        """Return the path, with held-out predictions for the rows that are marked as `wanted`.

        With A the inverse of the penalised kernel on the functions of mean zero, the residuals of a
        unit u that is left out are (A[u, u])⁻¹ (A y)[u]. The wanted rows go last, so that their
        part of A comes from the last block of a Cholesky factor.
        """
        labels, order, xp = self.labels, np.argsort(wanted, stable=True), self.backend.xp
        centres, total, first = self.centres.take(order), labels.weights.sum(), np.sum(~wanted)
        K = gram(mixture, replace(centres, backend=self.backend), centres)
        share, root = like(labels.weights[order] / total, K), like(labels.weights[order] ** 0.5, K)
        means, mean = share @ K, labels.weights @ labels.targets / total
        rounding = 1e-15 * len(K) * (K.diagonal() * root**2).max()
        # Once K is centred and raised by 1, the constant is an eigenvector, of eigenvalue `total`.
        K -= means
        K -= (means - means @ share - 1)[:, None]
        K *= root
        K *= root[:, None]
        y, every = like(labels.targets[order] - mean, K) * root[:, None], arange(len(K), K)
        diagonal = K.diagonal() + rounding
        units, coef, residuals = sets_by_size(labels.units[wanted]), [], []
        for penalty in FEW_LABEL_PENALTIES:
            K[every, every] = diagonal + penalty
            dual = solve_factored(L := xp.linalg.cholesky(K), y)
            coef.append(dual * root[:, None])
            inverse, dual = invert_factor(L[first:, first:]).T, dual[first:]
            for members in units:
                block, constant = inverse[members], root[first:][members][..., None]
                A = block @ block.mT - constant * constant.mT / float(total * (total + penalty))
                dual[members] = xp.linalg.solve(A, dual[members])
            residuals.append(dual / root[first:, None])
        found, errors = (to_numpy(xp.stack(each, 1)) for each in (coef, residuals))
        intercept = mean - np.tensordot(to_numpy(means), found, 1)
        return RidgeFits(found[np.argsort(order)], intercept, labels.targets[wanted, None] - errors)

    @property
    def is_parallel(self) -> bool:
        """Whether several mixtures are best solved at once. Small ones would wait for Python."""
        return len(self.labels) > FEW_LABELS and self.backend.device is None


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
        kernels = KernelSum(mixture, centres := centres.only(k.view for k in mixture))

        def features(rows: Coordinates) -> Array:
            K = kernels.of(rows)
            return side_by_side([K - like(shift, K), K[:, :1] ** 0])

        def chunks(fold: Array) -> Iterator[tuple[Array, Array]]:
            for some in np.array_split(np.flatnonzero(fold), fold.sum() // 4096 + 1):
                rows = self.labels.rows[some]
                blocks = in_blocks(features, self.pool, rows, centres, self.n_jobs)
                yield some, self.pool.backend.xp.vstack([*blocks])

        folds = self.labels.folds(KERNEL_FOLDS)
        sums = []
        for fold in folds:
            sums.append(np.zeros((len(G) + 1, len(G) + 1 + self.labels.targets.shape[1])))
            for some, F in chunks(fold):
                root = np.sqrt(self.labels.weights[some, None])
                F *= like(root, F)
                y = like(self.labels.targets[some] * root, F)
                sums[-1] += to_numpy(side_by_side([F.T @ F, F.T @ y]))
        total = sum(sums[1:], sums[0])
        shape = len(self.labels), len(FEW_LABEL_PENALTIES), self.labels.targets.shape[1]
        held_out = np.empty(shape, dtype=np.float32)
        for fold, own in zip(folds, sums, strict=True):
            if wanted[fold].any():
                solution = _solve(total - own, G)
                for some, F in chunks(fold):
                    held_out[some] = to_numpy(library_of(F).tensordot(F, like(solution, F), 1))
        # A mixture that serves one fold is only needed without that fold.
        if wanted.all() or not wanted.any():
            solution = _solve(total, G)
        coef = np.zeros((len(self.centres), *solution.shape[1:]))
        coef[kept] = solution[:-1]
        intercept = solution[-1] - np.tensordot(shift, solution[:-1], 1)
        return RidgeFits(coef, intercept, held_out[wanted])


def _solve(sums: Array, G: Array) -> Array:
    """Return the solutions at each penalty, given F'WF beside F'Wy. The last feature is 1."""
    C, right = np.split(sums, [len(sums)], axis=1)
    C = C + np.diag(1e-14 * len(C) * np.abs(C.diagonal()))  # This covers the sums' rounding.

    def at(penalty: float) -> Array:
        return solve_factored(np.linalg.cholesky(C + np.pad(penalty * G, (0, 1))), right)

    return np.stack([*thread_map(at, FEW_LABEL_PENALTIES)], axis=1)
