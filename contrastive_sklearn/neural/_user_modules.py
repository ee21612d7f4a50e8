"""Encoders that the user brings: a module class, a module, or a pretrained module."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from .._storage import stored_as
from .._typing import Matrix
from ..augment import check_image_shape
from ._encoders import Encoder
from ._layers import EncoderModule, as_images


class Pretrained(Encoder):
    """An encoder made of a module that is already trained. `fit` works on a copy.

    Parameters
    ----------
    module : torch.nn.Module
        Maps a batch to one tensor, which is flattened to a row for each input.
    image_shape : tuple of int, default=None
        (height, width) or (height, width, channels) of the images that rows hold in C order. The
        module then receives tensors of shape (n, channels, height, width). None passes the rows.
    preprocess : callable, default=None
        Maps that tensor to the module's input, for instance by resizing and normalising it.
    trainable : bool, default=False
        False trains the head alone and keeps the module in eval mode, so that neither its weights
        nor its batch-norm statistics change. True trains the parameters that require gradients.
    """

    def __init__(
        self,
        module: nn.Module,
        image_shape: Sequence[int] | None = None,
        preprocess: Callable[[Tensor], Tensor] | None = None,
        trainable: bool = False,
    ) -> None:
        self.module = module
        self.image_shape = image_shape
        self.preprocess = preprocess
        self.trainable = trainable

    def _build(self, views: Matrix) -> EncoderModule:
        if not isinstance(self.module, nn.Module):
            raise ValueError(
                f"Pretrained needs a torch.nn.Module instance; got {self.module!r}. "
                "To train a module class from scratch, pass the class itself as encoder."
            )
        if self.preprocess is not None and not callable(self.preprocess):
            raise ValueError(f"preprocess must be None or a callable; got {self.preprocess!r}.")
        shape = self.image_shape
        return UserModule(
            copy.deepcopy(self.module),
            None if shape is None else check_image_shape(shape, views.shape[1]),
            copy.deepcopy(self.preprocess),
            bool(self.trainable),
        )


@stored_as("neural.user_module")
class UserModule(EncoderModule):
    """A user's module, fed dense tensors of the dtype of its weights."""

    zero: Tensor

    def __init__(
        self,
        module: nn.Module,
        shape: tuple[int, int, int] | None = None,
        preprocess: Callable[[Tensor], Tensor] | None = None,
        trainable: bool = True,
    ) -> None:
        super().__init__()
        self.module, self.shape, self.preprocess = module, shape, preprocess
        self.float().cpu()
        self.trainable = trainable
        # This buffer is cast with the network, so it gives the current dtype even if the user's
        # module has no tensor of its own.
        self.register_buffer("zero", torch.zeros((), dtype=torch.float32), persistent=False)
        if not trainable:
            self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and self.trainable)

    def forward(self, X: Tensor) -> Tensor:
        # The copy keeps a module that works in place from writing to the user's array.
        inputs = X.to(self.zero.dtype, copy=True)
        if self.shape is not None:
            inputs = as_images(inputs, self.shape).contiguous()
        if self.preprocess is not None:
            inputs = self.preprocess(inputs)
            if torch.is_tensor(inputs) and inputs.is_floating_point():
                inputs = inputs.to(self.zero.dtype)  # It may have met float64 constants.
        output = self.module(inputs)
        if not isinstance(output, Tensor) or output.shape[:1] != X.shape[:1]:
            found = f"shape {tuple(output.shape)}" if torch.is_tensor(output) else type(output)
            raise ValueError(
                f"The encoder must return one tensor with a row for each of its {len(X)} inputs; "
                f"got {found}. Wrap it in a module that picks out the embedding."
            )
        return output.reshape(len(X), -1)


def build_encoder(encoder: object, views: Matrix, arguments: Mapping[str, object]) -> EncoderModule:
    """Return a new module for the parameter `encoder`. Only a class takes `arguments`."""
    if isinstance(encoder, type) and issubclass(encoder, nn.Module):
        if "n_features" in inspect.signature(encoder).parameters:
            arguments = {"n_features": views.shape[1], **arguments}
        try:
            return UserModule(encoder(**arguments))
        except TypeError as error:
            raise ValueError(
                f"The encoder class {encoder.__name__} could not be built ({error}). Give its "
                "arguments as net_params={'module__<name>': value}, or pass an instance."
            ) from error
    if arguments:
        raise ValueError(
            f"net_params has 'module__{next(iter(arguments))}', but such keys are the arguments of "
            "an encoder given as a class. Set the parameter on the encoder itself."
        )
    if isinstance(encoder, nn.Module):
        return UserModule(copy.deepcopy(encoder))
    if isinstance(encoder, Encoder):
        return encoder._build(views)
    raise ValueError(
        "encoder must be None, an encoder object from contrastive_sklearn.neural such as MLP(), or "
        f"a torch.nn.Module class or instance; got {encoder!r}."
    )
