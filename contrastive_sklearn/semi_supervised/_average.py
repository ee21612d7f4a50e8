"""A ridge fit on each candidate at each penalty, and their average as the labels weigh it."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg
from scipy.optimize import nnls
from scipy.special import softmax

from .._compute import Backend, ProgressBar, thread_map
from .._geometry import Expansion, Kernel, KernelSum, mix
from .._typing import Array
from ._candidates import Candidate, propose
from ._labels import Labels
from ._pool import Pool
from ._ridge import ExactRidge, LandmarkRidge, RidgeFits

#: A model weighs its held-out squared error to the power −n / this, for n labels. The errors of
#: real targets have heavier tails than those of classes, so they are trusted less.
LABELS_PER_POWER_OF_CLASSES = 4
LABELS_PER_POWER_OF_VALUES = 8
#: With this many labels, those weights and the least-squares combination count equally.
STACKING_LABELS = 100
#: A kernel with less weight than this is left out of the model.
SMALLEST_SHARE = 0.005
#: Past this many labels, a sample of the next size picks so many kernels to fit on all.
UNSCREENED_LABELS = 1500
SCREENING_LABELS = 1000
SCREENED_KERNELS = 3
#: Up to this many labels, the kernels are solved exactly.
EXACT_LABELS = 2000
#: Beyond, they get between the fewest landmarks and that many, for about these multiplications.
FEWEST_LABEL_LANDMARKS = 1000
LABEL_LANDMARK_WORK = 4e10


@dataclass
class Averaging:
    """The stage that reads the labels. Rare classes weigh the fits apart from common ones."""

    pool: Pool
    is_classes: bool
    n_jobs: int | None = None
    bar: ProgressBar = field(default_factory=ProgressBar)

    def __call__(self, labels: Labels) -> tuple[Expansion, Array]:
        """Return the averaged function, and its held-out outputs."""
        candidates, solver = self._plan(labels)
        paths = self._paths(candidates, solver)
        weights, averaged = self._weigh(paths, labels)
        weights *= (weights.sum(axis=1).max(axis=1) > SMALLEST_SHARE)[:, None, None]
        weights /= weights.sum(axis=(0, 1))

        coef: dict[Kernel, Array] = {}
        for candidate, path, own in zip(candidates, paths, weights, strict=True):
            for kernel, share in candidate.mixture.items() if own.any() else ():
                coef[kernel] = coef.get(kernel, 0) + share * (path.coef * own).sum(axis=1)
        intercept = (weights * [path.intercept for path in paths]).sum(axis=(0, 1))
        if self.is_classes and not labels.is_common.all():
            # The common classes give way to the rare ones, by what all outputs sum to beyond 1.
            for outputs, total in [(averaged, 1), (intercept, 1), *((c, 0) for c in coef.values())]:
                outputs -= (outputs.sum(axis=-1, keepdims=True) - total) * labels.is_common
        mixture = mix([candidate.mixture for candidate in candidates], weights.sum(axis=(1, 2)))
        centres = solver.centres.only(kernel.view for kernel in coef)
        kernels = KernelSum({kernel: mixture[kernel] for kernel in coef}, centres)
        return Expansion.shortest(kernels, [*coef.values()], intercept), averaged

    def _plan(self, labels: Labels) -> tuple[list[Candidate], ExactRidge | LandmarkRidge]:
        """Return the candidates and their solver. With many labels, a sample picks a few."""
        pool, candidates = self.pool, propose(self.pool, labels)
        backend = Backend(pool.device)
        if len(labels) > UNSCREENED_LABELS:
            some = labels.sample(SCREENING_LABELS, pool.seed + 1)
            if not some.units.any():  # The sample holds one group only, so its rows are held out.
                some = replace(some, units=np.arange(len(some)))
            solver = ExactRidge(some, pool.rows.take(some.rows), backend)
            paths = self._paths(propose(pool, some), solver)
            shares = self._weigh(paths, some)[0].sum(axis=(1, 2))
            best = np.argsort(-shares, kind="stable")[:SCREENED_KERNELS]
            candidates = [candidates[i] for i in best if shares[i] > SMALLEST_SHARE]
        if len(labels) <= EXACT_LABELS:
            return candidates, ExactRidge(labels, pool.rows.take(labels.rows), backend)
        size = np.sqrt(LABEL_LANDMARK_WORK / len(labels))
        size = np.clip(size, FEWEST_LABEL_LANDMARKS, EXACT_LABELS)
        centres = pool.rows.take(labels.sample(int(size), pool.seed).rows)
        rows = replace(pool.rows, backend=backend)
        return candidates, LandmarkRidge(labels, centres, rows, self.n_jobs)

    def _paths(
        self, candidates: list[Candidate], solver: ExactRidge | LandmarkRidge
    ) -> list[RidgeFits]:
        """Return each candidate's path. No row is held out under a kernel that read its label."""
        everywhere = np.ones(len(solver.labels), dtype=bool)
        tasks = []
        for candidate in candidates:
            tasks.append((candidate.mixture, ~everywhere if candidate.without else everywhere))
            tasks += [(mixture, fold) for fold, mixture in candidate.without]
        # Views may run the user's code, so they are computed before the threads start.
        solver.centres = solver.centres.only(k.view for mixture, _ in tasks for k in mixture)
        self.bar.total = self.bar.n + len(tasks)
        fits = thread_map(lambda task: solver(*task), tasks, solver.is_parallel, self.n_jobs)
        paths = []
        for candidate in candidates:
            paths.append(path := next(fits))
            if candidate.without:
                shape = len(everywhere), *path.intercept.shape
                path.held_out = np.empty(shape, path.held_out.dtype)
            for fold, _ in candidate.without:
                path.held_out[fold] = next(fits).held_out
            self.bar.update(1 + len(candidate.without))
        return paths

    def _weigh(self, paths: list[RidgeFits], labels: Labels) -> tuple[Array, Array]:
        """Return the weights (candidates, penalties, outputs) and the averaged predictions.

        Each fold's predictions are averaged under weights that were found without that fold.
        """
        held_out = np.stack([path.held_out for path in paths], axis=1)
        models = held_out.reshape(len(labels), -1, held_out.shape[-1])
        sets, per_power = np.zeros(1), LABELS_PER_POWER_OF_VALUES
        if self.is_classes:
            # Leaving a row out makes its class rarer. Unless that shift of the mean is added back,
            # labels without signal are predicted worse than by chance. A whole group's shift is
            # not added back, since it would give the group's label away.
            mean = np.average(labels.targets, axis=0, weights=labels.weights)
            models += ((labels.targets - mean) / (len(labels) - 1))[:, None]
            sets, per_power = labels.is_common, LABELS_PER_POWER_OF_CLASSES
        weights, averaged = np.empty(models.shape[1:]), np.empty(labels.targets.shape)
        folds, scored = labels.folds(10), labels.predictable
        counts = np.array([np.count_nonzero(fold & scored) for fold in folds])
        for own in (sets == number for number in np.unique(sets)):
            errors, every = [], np.arange(models.shape[1])
            for rows in (fold & scored for fold in folds):
                R = models[np.ix_(rows, every, own)] - labels.targets[np.ix_(rows, own)][:, None]
                R *= np.sqrt(labels.weights[rows, None, None])
                errors.append(np.tensordot(R, R, ((0, 2), (0, 2))))
            weights[:, own] = combine(np.sum(errors, axis=0), counts.sum(), per_power)[:, None]
            for k, fold in enumerate(folds):
                others = np.delete(errors, k, axis=0).sum(axis=0)
                found = combine(others, counts.sum() - counts[k], per_power)
                averaged[np.ix_(fold, own)] = found @ models[np.ix_(fold, every, own)]
        return weights.reshape(held_out.shape[1:]), averaged


def combine(errors: Array, n_labels: int, labels_per_power: float) -> Array:
    """Return the weights of models, given the summed products of their held-out errors.

    With few labels a model weighs a power of its own error, which spreads the weight over all that
    the labels cannot rule out. With more, the weights move to the convex combination of least
    error, which can join models that err in different ways.
    """
    if not n_labels or not errors.any():
        return np.full(len(errors), 1 / len(errors))
    errors = errors / errors.diagonal().max() + 1e-12 * np.eye(len(errors))
    errors /= errors.diagonal().min()
    by_power = softmax(-n_labels / labels_per_power * np.log(errors.diagonal()))
    # The minimum of w'Ew + (Σw − 1)² over w ≥ 0 is a multiple of that of w'Ew on the simplex.
    root = linalg.cholesky(errors + np.diag(1e-6 * errors.diagonal()))
    system = np.vstack([root, np.ones(len(root))])
    stacked = nnls(system, np.r_[np.zeros(len(root)), 1], maxiter=100 * len(root))[0]
    share = n_labels / (n_labels + STACKING_LABELS)
    return (1 - share) * by_power + share * stacked / stacked.sum()
