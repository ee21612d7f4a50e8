"""Random affine warps and blurs of images."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .._compute import full_precision, to_dense
from .._input import check_choice, check_integer, check_number
from .._typing import Array, Matrix
from ._base import Augmenter
from ._draws import keyed_uniform
from ._rows import row_slices

if TYPE_CHECKING:
    from torch import Tensor

#: One number, or a pair (low, high).
_Range: TypeAlias = float | Sequence[float] | Array


class ImageJitter(Augmenter):
    """Rotate, shift, zoom, shear and blur each image by random amounts.

    The warp is about the image's centre, with bilinear interpolation, and the blur follows it.
    All amounts are uniform and independent, and the channels of an image share them. Each range
    is a pair (low, high) or one number; 0 switches that change off. Views are dense.

    Parameters
    ----------
    image_shape : tuple of int
        (height, width) or (height, width, channels). Rows are images flattened in C order.
    rotation : float or (float, float), default=15.0
        Degrees anticlockwise; a number r means (−r, r).
    translation : float or (float, float), default=None
        Pixels right and, drawn separately, down; a number t means (−t, t). None means up to 8%
        of the width and of the height.
    scale : float or (float, float), default=0.1
        Zoom factor; a number s means (1 − s, 1 + s).
    shear : float or (float, float), default=0.0
        Degrees by which upright lines lean to the right; a number s means (−s, s).
    blur : float or (float, float), default=0.0
        Standard deviation of a Gaussian blur in pixels; a number b means (0, b).
    padding : {"zeros", "border", "reflection"}, default="zeros"
        What lies outside the image. Zeros suit a black background. With the others, the blur
        averages over pixels inside the image only.
    """

    def __init__(
        self,
        image_shape: tuple[int, ...],
        rotation: _Range = 15.0,
        translation: _Range | None = None,
        scale: _Range = 0.1,
        shear: _Range = 0.0,
        blur: _Range = 0.0,
        *,
        padding: str = "zeros",
    ) -> None:
        self.image_shape = image_shape
        self.rotation = rotation
        self.translation = translation
        self.scale = scale
        self.shear = shear
        self.blur = blur
        self.padding = padding

    def _fit(self, X: Matrix) -> None:
        self._shape = check_image_shape(self.image_shape, X.shape[1])
        check_choice(self.padding, "padding", ("zeros", "border", "reflection"))
        height, width, _ = self._shape
        shifts: list[_Range] = [0.08 * width, 0.08 * height]
        if self.translation is not None:
            shifts = [self.translation] * 2
        self._ranges = np.array(
            [
                np.radians(_range(self.rotation, "rotation")),
                *(_range(shift, "translation") for shift in shifts),
                _range(self.scale, "scale", centre=1, limits=(0.01, 100)),
                np.radians(_range(self.shear, "shear", limits=(-89, 89))),
                _range(self.blur, "blur", limits=(0, np.inf), one_sided=True),
            ]
        )

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        return self._jitter(X, rng.random((X.shape[0], len(self._ranges))))

    def _sample_keyed(self, X: Array, keys: Array) -> Array:
        return self._jitter(X, keyed_uniform(keys[:, None], np.arange(len(self._ranges))))

    def _jitter(self, X: Matrix, uniform: Array) -> Array:
        import torch

        low, high = self._ranges.T
        amounts = low + uniform * (high - low)
        warps = (self._ranges[:5].T != [0, 0, 0, 1, 0]).any()
        views = np.empty(X.shape, dtype=X.dtype)
        for rows in row_slices(X, 2**17):  # Small enough for the sampling grid to stay in cache.
            block = torch.from_numpy(np.require(to_dense(X[rows]), requirements=["C", "W"]))
            images = block.reshape(-1, *self._shape).permute(0, 3, 1, 2)
            with full_precision("cpu"):
                if warps:
                    images = _warp(images, amounts[rows, :5], self.padding)
                if high[5] > 0:
                    images = _blur(images, amounts[rows, 5], self.padding)
            views[rows] = images.permute(0, 2, 3, 1).reshape(block.shape).numpy()
        return views


def check_image_shape(image_shape: object, n_features: int) -> tuple[int, int, int]:
    """Return (height, width, channels), refusing a shape that does not match the rows."""
    if not isinstance(image_shape, tuple | list | np.ndarray) or len(image_shape) not in (2, 3):
        raise ValueError(
            "image_shape must be (height, width) or (height, width, channels); "
            f"got {image_shape!r}."
        )
    sizes = [check_integer(size, "Each entry of image_shape") for size in (*image_shape, 1)]
    if np.prod(sizes) != n_features:
        raise ValueError(
            f"image_shape={tuple(image_shape)} has {np.prod(sizes)} values, but X has {n_features} "
            "columns. Pass whole flattened images, before any step that drops or mixes pixels."
        )
    return sizes[0], sizes[1], sizes[2]


def _range(
    value: _Range,
    name: str,
    *,
    centre: float = 0,
    limits: tuple[float, float] = (-np.inf, np.inf),
    one_sided: bool = False,
) -> tuple[float, float]:
    """Return (low, high) within the limits, from a pair or a bound on either side of the centre."""
    if isinstance(value, Iterable) and (isinstance(value, tuple | list) or np.ndim(value) > 0):
        ends = [check_number(end, f"Each end of {name}", *limits) for end in value]
        if len(ends) != 2 or ends[0] > ends[1]:
            raise ValueError(f"{name} must be a number or a pair (low, high); got {value!r}.")
        return ends[0], ends[1]
    if one_sided:
        return centre, check_number(value, name, *limits)
    bound = check_number(value, name, 0, centre - limits[0])
    return centre - bound, centre + bound


def _warp(images: "Tensor", amounts: Array, padding: str) -> "Tensor":
    """Move each pixel from p to shift + zoom · rotation · shear · p, with the centre as origin."""
    import torch

    n_images, _, height, width = images.shape
    angle, right, down, zoom, lean = amounts.T
    cos, sin, tan = np.cos(angle) / zoom, np.sin(angle) / zoom, np.tan(lean)
    # grid_sample wants the inverse map, into coordinates that run from −1 to 1 on each axis.
    inverse = np.empty((n_images, 3, 2))
    inverse[:, 0, 0], inverse[:, 1, 0] = cos + tan * sin, tan * cos - sin
    inverse[:, 0, 1], inverse[:, 1, 1] = sin, cos
    inverse[:, 2] = -right[:, None] * inverse[:, 0] - down[:, None] * inverse[:, 1]
    inverse *= 2 / np.array([width, height])

    # `spread` holds each pixel's (x, y, 1) once for each output coordinate, so that one matrix
    # product applies every image's map to every pixel.
    y, x = np.indices((height, width)).reshape(2, -1)
    spread = np.kron([x - (width - 1) / 2, y - (height - 1) / 2, np.ones(len(x))], np.eye(2))
    grid = images.new_tensor(inverse).view(n_images, 6) @ images.new_tensor(spread)
    return torch.nn.functional.grid_sample(
        images, grid.view(n_images, height, width, 2), padding_mode=padding, align_corners=False
    )


def _blur(images: "Tensor", sigma: Array, padding: str) -> "Tensor":
    """Blur each image by its own sigma, by multiplying it left and right with banded matrices."""
    height, width = images.shape[2:]
    sigma = np.maximum(sigma, 1e-3)[:, None]
    reach = max(height, width, int(min(4 * sigma.max(), 1e4)) + 2)
    offsets = np.arange(1 - reach, reach)
    weights = np.exp(-0.5 * np.minimum((offsets / sigma) ** 2, 100))
    weights *= np.abs(offsets) <= 4 * sigma + 0.5
    taps = images.new_tensor(weights / weights.sum(axis=1, keepdims=True))

    def band(size: int) -> "Tensor":
        matrix = taps[:, reach - size : reach + size - 1].unfold(1, size, 1).flip(1)
        return (matrix if padding == "zeros" else matrix / matrix.sum(2, keepdim=True))[:, None]

    vertical = band(height)
    return vertical @ images @ (vertical if height == width else band(width)).mT
