"""The choice of two views' regularisation, by the correlations of items that are held out."""

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from .._linalg import PairSample, find_copies
from .._typing import Array
from ..kernels import Joined

#: The penalty for too few items to choose by, and those that are tried.
USUAL_PENALTY = 0.05
PENALTIES = USUAL_PENALTY * 5.0 ** np.arange(-2, 7)
FEWEST_ITEMS = 60
#: The leading columns that are judged. It does not follow `n_components`, so columns stay nested.
JUDGED_COLUMNS = 32


def held_out_penalty(
    both: Joined, sample: PairSample | None, axes: list[Array], sizes: list[Array], n_items: float
) -> float:
    """Return the penalty with the highest Σ r |r| over the held-out correlations r.

    `axes` are each view's principal components, and `sizes` their variances in the penalty's unit.
    Two thirds of a sample of the items are fitted. The best penalty falls as 1 / n, so it is then
    scaled to all `n_items`.
    """
    if sample is None:
        return USUAL_PENALTY
    # Items that differ only by rounding are held out together.
    first, numbers = find_copies((sample.views / abs(sample.views).max()).astype(np.float32))
    if len(first) < FEWEST_ITEMS:
        return USUAL_PENALTY
    masses = np.bincount(numbers[sample.ends[:, 0]], sample.mass, len(first))
    is_held = np.random.default_rng(0).permutation(len(first)) % 3 == 0
    F, fitted, held, spectra = both(sample.views[first]), [], [], []
    for block, own, size in zip(both.blocks, axes, sizes, strict=True):
        Z = F[:, block] @ (own * np.sqrt(size))
        Z -= np.average(Z[~is_held], axis=0, weights=masses[~is_held])
        Z *= np.sqrt(masses / masses[~is_held].sum())[:, None]
        values, turn = linalg.eigh(Z[~is_held].T @ Z[~is_held], driver="evd")
        fitted.append(Z[~is_held] @ turn)
        held.append(Z[is_held] @ turn)
        spectra.append(values.clip(0))
    cross, scores = fitted[0].T @ fitted[1], []
    for penalty in PENALTIES:
        left, right = (1 / np.sqrt(values + penalty) for values in spectra)
        count = min(JUDGED_COLUMNS, *cross.shape)
        U, _, Vt = randomized_svd(
            left[:, None] * cross * right, count, power_iteration_normalizer="QR", random_state=0
        )
        A, B = held[0] @ (left[:, None] * U), held[1] @ (Vt * right).T
        r = np.sum(A * B, axis=0) / np.sqrt(np.sum(A**2, axis=0) * np.sum(B**2, axis=0) + 1e-300)
        scores.append(r @ np.abs(r))
    return float(PENALTIES[np.argmax(scores)] * min(np.count_nonzero(~is_held) / n_items, 1))
