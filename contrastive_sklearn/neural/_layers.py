"""The torch modules that the encoders and heads are made of."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from .._compute import to_dense, to_numpy
from .._geometry import ColumnStep
from .._input import check_integer
from .._storage import stored_as
from .._typing import Array, Matrix
from ._distributed import SumOverProcesses


def check_sizes(sizes: object, name: str) -> list[int]:
    """Return a parameter that must be a sequence of positive integers."""
    if isinstance(sizes, str) or not isinstance(sizes, Sequence | np.ndarray):
        raise ValueError(f"{name} must be a sequence of integers, such as (64, 64); got {sizes!r}.")
    return [check_integer(size, f"Each entry of {name}") for size in sizes]


def dense_layers(sizes: Sequence[int], dropout: float = 0) -> list[nn.Module]:
    """Return a linear layer, a ReLU and any dropout for each step from one size to the next."""
    layers: list[nn.Module] = []
    for n_in, n_out in pairwise(sizes):
        linear = nn.Linear(n_in, n_out)
        # Without He initialisation, a deep ReLU stack maps all rows alike.
        nn.init.kaiming_uniform_(linear.weight, nonlinearity="relu")
        layers += [linear, nn.ReLU(), nn.Dropout(dropout)] if dropout else [linear, nn.ReLU()]
    return layers


class EncoderModule(nn.Module):
    """Base class of the modules that map a batch of flat rows to their embeddings."""

    #: Whether `forward` accepts a sparse COO tensor.
    takes_sparse = False
    #: Whether training may change the embedding of a row.
    trainable = True
    #: The columns that have inputs, if the encoder skips those that were empty in training.
    columns: Array | None = None


@stored_as("neural.standardize")
class Standardize(nn.Module):
    """A column step as a layer. Float64 input is centred before it is rounded."""

    mean: Tensor
    scale: Tensor
    #: What pulls in wild values, once they are standardised.
    step = ColumnStep()

    def __init__(self, step: ColumnStep) -> None:
        super().__init__()
        self.step = ColumnStep(bounds=step.bounds, tails=step.tails)
        self.register_buffer("mean", torch.tensor(step.origin, dtype=torch.float64))
        self.register_buffer("scale", torch.tensor(step.scale, dtype=torch.float64))

    def forward(
        self, X: Tensor, dtype: torch.dtype, columns: Array | slice = slice(None)
    ) -> Tensor:
        """Standardise values whose last axis holds these `columns`."""
        Z = (X - self.mean.to(X.dtype)[columns]).div_(self.scale.to(X.dtype)[columns])
        self.step.pull(Z, columns)
        return Z.to(dtype)


def standardize(views: Matrix, n_channels: int | None = None) -> Standardize:
    """Return a layer that gives each column, or each channel of an image, a mean and a scale."""
    values = views if n_channels is None else to_dense(views).reshape(-1, n_channels)
    step = ColumnStep.fit(values, standardize=True, drop=False)
    return Standardize(step.moved(np.ravel(step(values).mean(axis=0))))


@stored_as("neural.perceptron")
class Perceptron(EncoderModule):
    """Dense layers on standardised columns. Sparse rows stay sparse."""

    takes_sparse = True

    def __init__(self, standardize: Standardize, sizes: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.standardize = standardize
        first, *rest = dense_layers([len(standardize.mean), *sizes], dropout)
        self.first, self.rest = cast(nn.Linear, first), nn.Sequential(*rest)

    def add_columns(self, used: Array) -> None:
        """Give inputs to any of these columns that the module has skipped so far."""
        if self.columns is None or not len(new := np.setdiff1d(used, self.columns)):
            return
        # Their weights start at zero, and they are scaled as constant columns are.
        pad, scaler = partial(nn.functional.pad, pad=(0, len(new))), self.standardize
        scaler.mean = pad(scaler.mean)
        scaler.scale = pad(scaler.scale, value=float(scaler.scale.max()))
        if (bounds := scaler.step.bounds).size:
            widest = np.repeat(bounds[:, [np.ptp(bounds[:2], axis=0).argmax()]], len(new), axis=1)
            scaler.step = replace(scaler.step, bounds=np.hstack([bounds, widest]))
        self.first.weight = nn.Parameter(pad(self.first.weight.detach()))
        self.columns = np.r_[self.columns, new]
        self.first.in_features = len(self.columns)

    def forward(self, X: Tensor) -> Tensor:
        if self.columns is not None:
            X = X.index_select(1, torch.tensor(self.columns, device=X.device))
            X = X.coalesce() if X.is_sparse else X
        dtype = self.first.weight.dtype
        if not X.is_sparse:
            return self.rest(self.first(self.standardize(X, dtype)))
        # Subtracting the mean would make X dense, so its effect is added to the bias instead.
        (rows, columns), values = X.indices(), X.values()
        at_zero = self.standardize(values.new_zeros(X.shape[1]), dtype)
        values = self.standardize(values, dtype, to_numpy(columns)) - at_zero[columns]
        products = nn.functional.embedding_bag(
            columns,
            self.first.weight.T.contiguous(),
            torch.searchsorted(rows, torch.arange(len(X), device=rows.device)),
            mode="sum",
            per_sample_weights=values,
        )
        return self.rest(products + self.first(at_zero))


def as_images(X: Tensor, shape: tuple[int, int, int]) -> Tensor:
    """View flat rows of (height, width, channels) images as (n, channels, height, width)."""
    return X.reshape(len(X), *shape).permute(0, 3, 1, 2)


@stored_as("neural.image_network")
class ImageNetwork(EncoderModule):
    """Layers on standardised images, given as flat rows."""

    def __init__(
        self,
        shape: tuple[int, int, int],
        standardize: Standardize,
        layers: Sequence[nn.Module],
        mixed_precision: bool | str,
    ) -> None:
        super().__init__()
        self.shape, self.standardize, self.mixed_precision = shape, standardize, mixed_precision
        self.layers = nn.Sequential(*layers)
        # Rows hold their channels last. Weights in the same layout spare a copy of each batch.
        nn.utils.convert_conv2d_weight_memory_format(self.layers, torch.channels_last)

    def forward(self, X: Tensor) -> Tensor:
        dtype = next(self.layers.parameters()).dtype
        images = as_images(self.standardize(X.reshape(len(X), *self.shape), dtype), self.shape)
        if self.training and self._trains_in_bfloat16(X.device):
            with torch.autocast(X.device.type, torch.bfloat16):
                return run_layers(self.layers, images).to(dtype)
        return run_layers(self.layers, images)

    def _trains_in_bfloat16(self, device: torch.device) -> bool:
        if self.mixed_precision != "auto":
            return bool(self.mixed_precision)
        if device.type == "cuda":
            return torch.cuda.get_device_capability(device)[0] >= 8
        # Emulated bfloat16 is slower than float32, so the CPU must have instructions for it. Older
        # versions of torch cannot list a CPU's instructions, and then float32 is used.
        flags: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
        return device.type == "cpu" and bool(flags.get("avx512_bf16") or flags.get("amx_bf16"))


@stored_as("neural.batch_norm")
class BatchNorm(nn.BatchNorm2d):
    """Batch normalisation that can blend into its running statistics, and span processes.

    The statistics are (1 − frozen) × the batch's + frozen × the running ones, which stop changing
    once `frozen` is 1.
    """

    running_mean: Tensor
    running_var: Tensor
    #: The shares of the training steps between which `frozen` rises from 0 to 1.
    freeze: tuple[float, float] | None = None
    frozen = 0.0
    across_processes = False

    def set_progress(self, progress: float) -> None:
        """Follow the schedule, given the share of the training steps that are done."""
        if self.freeze is not None:
            start, end = self.freeze
            self.frozen = 1.0 if progress >= end else max(progress - start, 0) / (end - start or 1)

    def forward(self, X: Tensor) -> Tensor:
        learning = self.training and self.frozen < 1
        if not (learning and (self.frozen or self.across_processes)):
            running = self.running_mean, self.running_var
            return nn.functional.batch_norm(X, *running, self.weight, self.bias, learning, 0.1)
        values = X.to(self.weight.dtype)
        count = self._total(values.new_tensor(X.numel() / X.shape[1]))
        mean = self._total(values.sum((0, 2, 3))) / count
        variance = self._total((values - mean[:, None, None]).square().sum((0, 2, 3))) / count
        blended_mean = (1 - self.frozen) * mean + self.frozen * self.running_mean
        blended_variance = (1 - self.frozen) * variance + self.frozen * self.running_var
        with torch.no_grad():
            self.running_mean.lerp_(mean, 0.1)
            self.running_var.lerp_(variance * count / (count - 1), 0.1)
        gain = self.weight * (blended_variance + self.eps).rsqrt()
        shift = self.bias - blended_mean * gain
        return torch.addcmul(shift[:, None, None], values, gain[:, None, None]).to(X.dtype)

    def _total(self, values: Tensor) -> Tensor:
        return SumOverProcesses.apply(values) if self.across_processes else values


def convolution(n_in: int, n_out: int, size: int, stride: int) -> list[nn.Module]:
    """Return a padded convolution and its normalisation."""
    return [nn.Conv2d(n_in, n_out, size, stride, size // 2, bias=False), BatchNorm(n_out)]


def run_layers(layers: nn.Sequential, X: Tensor) -> Tensor:
    """Apply layers in turn, with equal forms for two convolutions that torch gets wrong on a CPU.

    In torch 2.13, oneDNN gives a strided convolution a wrong weight gradient in two cases. One is
    an input one pixel wide, in bfloat16. The other is a 1 × 1 kernel with fewer than 8 input
    channels under AVX2, where the backward pass may also hang.
    """
    for layer in layers:
        if not isinstance(layer, nn.Conv2d) or (step := layer.stride[0]) == 1:
            X = layer(X)
        elif layer.kernel_size == (1, 1) and layer.in_channels < 8:
            X = nn.functional.conv2d(X[:, :, ::step, ::step], layer.weight, layer.bias)
        elif X.shape[3] == 1:
            X = nn.functional.conv2d(X, layer.weight, layer.bias, (step, 1), layer.padding)
        else:
            X = layer(X)
    return X


@stored_as("neural.residual_block")
class ResidualBlock(nn.Module):
    """ResNet-18's basic block: two 3 × 3 convolutions added to their input."""

    def __init__(self, n_in: int, n_out: int, stride: int) -> None:
        super().__init__()
        first, second = convolution(n_in, n_out, 3, stride), convolution(n_out, n_out, 3, 1)
        self.branch = nn.Sequential(*first, nn.ReLU(inplace=True), *second)
        reshapes = stride != 1 or n_in != n_out
        self.skip = nn.Sequential(*(convolution(n_in, n_out, 1, stride) if reshapes else []))

    def forward(self, X: Tensor) -> Tensor:
        return torch.relu(run_layers(self.branch, X) + run_layers(self.skip, X))
