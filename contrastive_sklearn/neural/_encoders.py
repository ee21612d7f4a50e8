"""The built-in encoders: settings from which `fit` builds a new torch module."""

from abc import ABCMeta, abstractmethod
from collections.abc import Sequence

import numpy as np
from torch import nn

from .._input import check_choice, check_integer, check_number
from .._storage import Estimator
from .._typing import Matrix
from ..augment import check_image_shape
from ._layers import (
    BatchNorm,
    EncoderModule,
    ImageNetwork,
    Perceptron,
    ResidualBlock,
    check_sizes,
    convolution,
    standardize,
)


class Encoder(Estimator, metaclass=ABCMeta):
    """Base class of the encoders."""

    @abstractmethod
    def _build(self, views: Matrix) -> EncoderModule:
        """Return a new module for rows like this sample of training views."""


class MLP(Encoder):
    """Dense ReLU layers on standardised columns: the encoder for tables and sparse matrices.

    Means and deviations come from a sample of the training views. No column's scale is below an
    eighth of its range, so the rare values of a nearly constant column stay within 8 of its mean.
    Wild values, such as codes of 9999, are first pulled in to a few times the usual range.

    Parameters
    ----------
    width : int, default=256
        Units in each layer, and so the size of the embedding.
    depth : int, default=2
        Number of layers.
    dropout : float, default=0.0
        Share of each layer's units that a training step drops.
    """

    def __init__(self, *, width: int = 256, depth: int = 2, dropout: float = 0.0) -> None:
        self.width = width
        self.depth = depth
        self.dropout = dropout

    def _build(self, views: Matrix) -> EncoderModule:
        sizes = [check_integer(self.width, "width")] * check_integer(self.depth, "depth")
        dropout = check_number(self.dropout, "dropout", high=0.99)
        return Perceptron(standardize(views), sizes, dropout)


class ConvNet(Encoder):
    """A small convolutional network that trains on a CPU in minutes.

    Each convolution halves the sides of the image until they are at most 4, and doubles the
    channels up to 8 × `width`. Batch normalisation and a ReLU follow each, and a dense layer gives
    the embedding.

    Parameters
    ----------
    image_shape : tuple of int
        (height, width) or (height, width, channels). Rows hold the pixels in C order.
    width : int, default=32
        Channels of the first convolution. The embedding has 8 × `width` columns.
    freeze_batch_norm : (float, float) or None, default=None
        The shares of the training steps between which normalisation blends from the batch's
        statistics into frozen running ones. None trains on the batch's throughout.
    mixed_precision : "auto" or bool, default="auto"
        Whether training computes these layers in bfloat16. "auto" does where the hardware has
        instructions for it. Weights, losses and `transform` keep full precision.
    """

    def __init__(
        self,
        image_shape: Sequence[int],
        *,
        width: int = 32,
        freeze_batch_norm: tuple[float, float] | None = None,
        mixed_precision: bool | str = "auto",
    ) -> None:
        self.image_shape = image_shape
        self.width = width
        self.freeze_batch_norm = freeze_batch_norm
        self.mixed_precision = mixed_precision

    def _build(self, views: Matrix) -> EncoderModule:
        height, breadth, channels = check_image_shape(self.image_shape, views.shape[1])
        width = n_out = check_integer(self.width, "width")
        layers: list[nn.Module] = []
        while not layers or max(height, breadth) > 4:
            layers += [*convolution(channels, n_out, 3 if layers else 5, 2), nn.ReLU(inplace=True)]
            height, breadth = (height + 1) // 2, (breadth + 1) // 2
            channels, n_out = n_out, min(2 * n_out, 8 * width)
        layers += [nn.Flatten(), nn.Linear(channels * height * breadth, 8 * width), nn.ReLU()]
        return _image_network(self, views, layers)


class ResNet(Encoder):
    """A residual network of basic blocks (He et al., 2016), with an average over the last map.

    The default has the first three of ResNet-18's four stages; `blocks=(2, 2, 2, 2)` is ResNet-18.

    Parameters
    ----------
    image_shape : tuple of int
        (height, width) or (height, width, channels). Rows hold the pixels in C order.
    blocks : sequence of int, default=(2, 2, 2)
        Residual blocks in each stage. Each stage after the first halves the sides of the image and
        doubles the channels.
    width : int, default=64
        Channels of the first stage. The embedding has as many columns as the last has channels.
    downsample_stem : bool, default=True
        True starts, as ResNet-18 does, with a strided 7 × 7 convolution and a max pool. False
        starts with a 3 × 3 convolution, which keeps a small image's detail for 16 times the work.
    freeze_batch_norm : (float, float) or None, default=(0.7, 0.74)
        As in `ConvNet`. The last steps then train the very function that `transform` computes.
    mixed_precision : "auto" or bool, default="auto"
        As in `ConvNet`.
    """

    def __init__(
        self,
        image_shape: Sequence[int],
        *,
        blocks: Sequence[int] = (2, 2, 2),
        width: int = 64,
        downsample_stem: bool = True,
        freeze_batch_norm: tuple[float, float] | None = (0.7, 0.74),
        mixed_precision: bool | str = "auto",
    ) -> None:
        self.image_shape = image_shape
        self.blocks = blocks
        self.width = width
        self.downsample_stem = downsample_stem
        self.freeze_batch_norm = freeze_batch_norm
        self.mixed_precision = mixed_precision

    def _build(self, views: Matrix) -> EncoderModule:
        channels = check_image_shape(self.image_shape, views.shape[1])[2]
        width = check_integer(self.width, "width")
        size, stride = (7, 2) if self.downsample_stem else (3, 1)
        layers = [*convolution(channels, width, size, stride), nn.ReLU(inplace=True)]
        if self.downsample_stem:
            layers.append(nn.MaxPool2d(3, 2, 1))
        channels = width
        for stage, n_blocks in enumerate(check_sizes(self.blocks, "blocks")):
            for block in range(n_blocks):
                stride = 2 if stage and not block else 1
                layers.append(ResidualBlock(channels, width * 2**stage, stride))
                channels = width * 2**stage
        return _image_network(self, views, [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()])


def _image_network(
    encoder: ConvNet | ResNet, views: Matrix, layers: list[nn.Module]
) -> ImageNetwork:
    """Return a module that standardises each channel and then applies the layers."""
    shape = check_image_shape(encoder.image_shape, views.shape[1])
    check_choice(encoder.mixed_precision, "mixed_precision", ("auto", True, False))
    network = ImageNetwork(shape, standardize(views, shape[2]), layers, encoder.mixed_precision)
    for module in network.modules():
        if isinstance(module, BatchNorm):
            module.freeze = _check_freeze(encoder.freeze_batch_norm)
    return network


def _check_freeze(schedule: Sequence[float] | None) -> tuple[float, float] | None:
    if schedule is None:
        return None
    if np.shape(schedule) != (2,):
        raise ValueError(
            f"freeze_batch_norm must be None or two shares, such as (0.7, 0.74); got {schedule!r}."
        )
    start = check_number(schedule[0], "The start of freeze_batch_norm", high=1, above=True)
    return start, check_number(schedule[1], "The end of freeze_batch_norm", start, 1)
