"""Histograms of the directions of an image's edges."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.extmath import randomized_svd

from .._input import check_integer
from .._linalg import find_copies, fix_signs, nearest_neighbors, unit_rows
from .._typing import Array, Matrix
from ..augment import check_image_shape
from ._base import FrontEnd, in_chunks

#: Larger images are reduced to this many pixels between grid points. Finer gradients are mostly
#: texture and noise.
PIXELS_PER_CELL = 8
#: The σ, in those pixels, of the blur before the gradient. It removes the steps of slanted edges.
GRADIENT_BLUR = 0.6
#: The σ of the pooling, as a share of the grid's spacing. Adjacent points overlap, so a shift moves
#: votes gradually from one to the next.
POOLING_WIDTH = 0.55
#: The principal components for each output column, among which the steady directions are sought.
AXES_PER_DIRECTION = 4
#: The neighbours of an image whose differences show what to ignore. Few of the nearest are wrong.
STEADY_NEIGHBORS = 5
#: The ridge, relative to the mean squared difference. Without it faint directions would win.
STEADY_RIDGE = 0.3


class ImageGradients(ClassNamePrefixFeaturesOutMixin, FrontEnd):
    """Describe images by the directions of their edges, so that near rows show the same shape.

    Each channel's gradients are sorted by direction into soft bins, and summed around the points of
    a grid under Gaussian weights. These histograms are scaled to sum to one and their square roots
    are taken. `fit` finds the combinations of them that vary most between images and least between
    near images, and the output is those, in rows of length one.

    Brightness and contrast do not change the output, and small shifts change it little. The grid
    follows the frame, so the subject should have about the same place and size in every image.

    Parameters
    ----------
    image_shape : tuple of int
        (height, width) or (height, width, channels). Rows are images flattened in C order. Sides
        longer than 8 × `grid_size` are smoothed and reduced to that.
    n_components : int, default=50
        The number of columns. There are fewer if the images vary in fewer directions.
    n_orientations : int, default=12
        The bins around the full circle, so that an edge from dark to light differs from its
        reverse.
    grid_size : int, default=7
        The points along each side. More keep finer detail, and tolerate smaller shifts.

    Attributes
    ----------
    mean_ : ndarray of shape (n_bins,)
        The mean of the histograms' square roots, by channel, grid row, grid column and direction.
    components_ : ndarray of shape (n_features_out, n_bins)
        The combinations of them, with the most useful first.
    n_features_in_ : int
        The number of values in an image.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from contrastive_sklearn.features import ImageGradients
    >>> ImageGradients((8, 8)).fit_transform(load_digits().data[:300]).shape
    (300, 50)
    """

    _HOW_TO_FLATTEN = "Pass `images.reshape(len(images), -1)`, with any channels on the last axis."

    def __init__(
        self,
        image_shape: Sequence[int],
        *,
        n_components: int = 50,
        n_orientations: int = 12,
        grid_size: int = 7,
    ) -> None:
        self.image_shape = image_shape
        self.n_components = n_components
        self.n_orientations = n_orientations
        self.grid_size = grid_size

    def _fit_sample(self, X: Matrix, sample: Array, rng: np.random.Generator) -> None:
        self._shape = check_image_shape(self.image_shape, X.shape[1])
        if self._shape[:2] == (1, 1):
            raise ValueError(
                f"image_shape={self.image_shape} makes the n_features={X.shape[1]} columns one "
                "pixel, which has no gradient. Give (height, width) or (height, width, channels)."
            )
        self._n_bins = check_integer(self.n_orientations, "n_orientations", minimum=2)
        n_components = check_integer(self.n_components, "n_components")
        grid_size = check_integer(self.grid_size, "grid_size")
        self._filters = [_filters(side, grid_size) for side in self._shape[:2]]
        H = in_chunks(self._histograms, X, sample)
        H = H[find_copies(H)[0]]  # A copy would be its image's nearest neighbour.
        self.mean_ = H.mean(axis=0)
        self.components_ = _steady_directions(H - self.mean_, n_components, rng).T

    def _features(self, X: Array) -> Array:
        return unit_rows((self._histograms(X) - self.mean_) @ self.components_.T)

    def _histograms(self, X: Array) -> Array:
        """Return the square root of each bin's share of an image's gradients."""
        (blur_y, slope_y, pool_y), (blur_x, slope_x, pool_x) = self._filters
        images = np.moveaxis(X.reshape(-1, *self._shape), 3, 1)
        # A flat image then has gradients of exactly zero, and not of rounding errors.
        images = np.ascontiguousarray(images - images[..., :1, :1])
        down, right = slope_y @ images @ blur_x.T, blur_y @ images @ slope_x.T
        length = np.sqrt(down**2 + right**2).ravel()
        place = np.arctan2(down, right).ravel() * (self._n_bins / (2 * np.pi))
        below, pixels = np.floor(place).astype(np.intp), np.arange(down.size)
        votes = np.zeros((down.size, self._n_bins))
        votes[pixels, below] = length * (below + 1 - place)
        votes[pixels, (below + 1) % self._n_bins] = length * (place - below)
        pooled = pool_y @ votes.reshape(*down.shape[:3], -1)
        pooled = pool_x @ pooled.reshape(*pooled.shape[:3], -1, self._n_bins)
        return unit_rows(np.sqrt(pooled).reshape(len(X), -1))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)


def _filters(side: int, grid_size: int) -> tuple[Array, Array, Array]:
    """Return the matrices that, along one side, smooth an image, take its slope and pool votes."""
    size = min(side, PIXELS_PER_CELL * grid_size)
    blur = _gaussian_means(side, size, GRADIENT_BLUR)
    slope = np.gradient(blur, axis=0) if size > 1 else 0 * blur
    return blur, slope, _gaussian_means(size, min(grid_size, size), POOLING_WIDTH)


def _gaussian_means(n_in: int, n_out: int, width: float) -> Array:
    """Return weights for the means around `n_out` even points, with σ = `width` × their spacing."""
    gaps = (np.arange(n_in) + 0.5) * n_out / n_in - (np.arange(n_out)[:, None] + 0.5)
    weights = np.exp(-0.5 * (gaps / width) ** 2) * (np.abs(gaps) < 6 * width)
    return weights / weights.sum(axis=1, keepdims=True)


def _steady_directions(H: Array, n_directions: int, rng: np.random.Generator) -> Array:
    """Return the leading v of C v = ν (L + ridge) v, within the leading principal components.

    C is the covariance of the centred rows, and L that of the differences between neighbours. Each
    v has v'(L + ridge) v = 1, so neighbours differ about as much along each.
    """
    n_axes = min(AXES_PER_DIRECTION * n_directions, *H.shape)
    _, sizes, axes = randomized_svd(H, n_axes, n_iter=2, random_state=0)
    varies = sizes > 1e-6 * np.sqrt(len(H))
    if not varies.any():
        raise ValueError(
            "The images differ only in brightness and contrast, if at all. Check X and image_shape."
        )
    sizes, axes = sizes[varies], axes[varies].T
    Z = H @ axes
    near = unit_rows(Z[:, :n_directions] / np.sqrt(sizes[:n_directions]))
    neighbors = nearest_neighbors(near, min(STEADY_NEIGHBORS, len(Z) - 1), rng)
    differences = (Z[neighbors] - Z[:, None]).reshape(neighbors.size, -1)
    L = differences.T @ differences / neighbors.size
    L += STEADY_RIDGE * np.trace(L) / len(L) * np.eye(len(L))
    leading = linalg.eigh(np.diag(sizes**2), L)[1][:, ::-1][:, :n_directions]
    return axes @ leading * fix_signs(Z @ leading)
