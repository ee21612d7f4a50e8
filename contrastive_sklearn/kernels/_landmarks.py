"""Which rows are the landmarks, and the Gaussian kernel on them."""

import numpy as np

from .._compute import check_fits_in_memory, serial_if_small
from .._geometry import GAUSSIAN, Between, Coordinates, Kernel, KernelSum, View
from .._input import Rows
from .._linalg import canonical_order, find_copies
from .._typing import Matrix, issparse
from ..pairs import Pairing
from ._spans import Nystrom

#: With this many landmarks, the eigenproblem takes a fraction of a second.
LANDMARKS = 1000
#: The default landmarks of the slow functions in a blend, whose plain part supplies the detail.
BLENDED_LANDMARKS = 640
#: How often the default bandwidth may be halved to follow shapes in few dimensions.
BANDWIDTH_HALVINGS = 3


def check_basis_size(
    n_features: int, remedy: str = "Lower n_landmarks; a few thousand are enough for most data."
) -> None:
    """Refuse an eigenproblem whose matrices would not fit in memory."""
    check_fits_in_memory(
        80 * float(n_features) ** 2,
        f"The eigenproblem for {n_features:,} landmarks, sources or states",
        remedy,
    )


def small_fit_size(n_rows: int, fewest: int, most: int, full_rows: int) -> int:
    """Return a blend's default landmarks: the `fewest` up to 600 rows, the `most` from `full_rows`.

    So a small fit takes about as long as `KernelPCA`.
    """
    return round(np.interp(n_rows, [600, full_rows], [fewest, most]))


def distinct_rows(rows: Rows) -> Rows:
    """Return one of each set of equal rows, with their summed weight, in an order of their own."""
    first, numbers = find_copies(rows.X)
    return Rows(rows.X[first], weights=np.bincount(numbers, rows.weights).astype(float))


def draw_landmarks(rows: Rows, pairs: Pairing, size: int, rng: np.random.Generator) -> Matrix:
    """Return views of up to `size` rows, drawn by weight."""
    check_basis_size(size if pairs.augmenters else min(size, len(rows)))
    if pairs.augmenters:
        X = rows.X[rows._spread(size, rng)]
    else:
        X = rows.X[rows._sample(size, rng)[0]]
        if pairs.traces_neighbors:  # Copies then count as one heavier row, as in the search.
            X = distinct_rows(Rows(X)).X
            if 2 * X.shape[0] < size < len(rows):  # The draw was mostly copies.
                distinct = Rows(distinct_rows(rows._with_weight()).X)
                X = distinct.X[distinct._sample(size, rng)[0]]
    landmarks = pairs.view(X, rng)
    return landmarks[canonical_order(landmarks)]


def gaussian(
    view: View | None,
    landmarks: Matrix,
    gamma: float | None = None,
    share: float = 1.0,
    follows_curves: bool = False,
) -> Nystrom:
    """Return the map of exp(−γ‖a − b‖²). By default 1/γ is a share of the median squared distance.

    In few dimensions that spans too few functions to follow curves, such as two moons. So under
    `follows_curves` the bandwidth is halved until half of the landmarks are linearly independent.
    """
    centres = Coordinates(landmarks).only([view])
    Z = centres[view]
    # A column step has centred its output already.
    is_centred = issparse(Z) or getattr(view, "origin", None) is not None
    kernel = Kernel(view, GAUSSIAN, origin=None if is_centred else Z.mean(axis=0, dtype=float))
    with serial_if_small(Z.shape[0]):
        among = Between.of(Z, origin=kernel.origin)
        if gamma is None and not (among.squares > 1e-12 * among.A.norms.max()).any():
            raise ValueError(
                "The data do not vary: all landmarks are the same row. Pass rows that differ, "
                "raise n_landmarks, or choose distinct `landmarks`."
            )
        kernel.width = 1 / gamma if gamma else kernel.with_median_width(among, share).width
        features = Nystrom.on(KernelSum({kernel: 1}, centres), kernel(among))
        for _ in range(BANDWIDTH_HALVINGS if follows_curves and not gamma else 0):
            if 2 * features.n_features >= len(find_copies(Z)[0]):
                break
            kernel.width /= 4
            features = Nystrom.on(KernelSum({kernel: 1}, centres), kernel(among))
    return features
