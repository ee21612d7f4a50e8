"""The network, encoder then head, and its use on NumPy rows once it is trained."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from .._compute import Backend, device_is_present, full_precision, rows_per_chunk, slices, to_dense
from .._geometry import Coordinates, View
from .._input import float_dtype
from .._storage import State, stored_as
from .._typing import Array, Matrix, issparse
from ._heads import Head, Similarity
from ._layers import EncoderModule, as_images

_GENERATOR_LOCK = threading.RLock()


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch's generators for the block, then put them back as they were.

    Initialisers and dropout draw only from the global generators, so a lock keeps other threads
    from entering such a block at the same time.
    """
    kind = torch.device(device).type
    devices = [] if kind == "cpu" else range(getattr(torch, kind).device_count())
    with _GENERATOR_LOCK, torch.random.fork_rng(devices, device_type=kind if devices else "cuda"):
        torch.default_generator.manual_seed(seed)
        if devices:
            getattr(torch, kind).manual_seed_all(seed)
        yield


def as_tensor(X: Matrix, keep_sparse: bool) -> Tensor:
    """Return floating-point rows as a tensor on the CPU, which may share their memory."""
    return cast(Tensor, Backend("cpu").asarray(X if keep_sparse else to_dense(X)))


@stored_as("neural.network")
class Network(nn.Module):
    """Rows → `encoder` → embedding → `projector` and `similarity` → projection."""

    def __init__(
        self, encoder: EncoderModule, head: Head, projection_dim: int, views: Matrix
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.n_features, self.takes_sparse = views.shape[1], encoder.takes_sparse
        probe = as_tensor(views[:2].astype(np.float32), self.takes_sparse)
        with torch.no_grad():
            try:
                self.embedding_dim = self.encoder.eval()(probe).shape[1]
            except RuntimeError as error:
                shape = getattr(encoder, "shape", None)
                received = probe if shape is None else as_images(probe, shape)
                raise ValueError(
                    f"The encoder failed on a tensor of shape {tuple(received.shape)} ({error}). "
                    "Match its input size to X. A module that takes images needs "
                    "Pretrained(module, image_shape), where `preprocess` can resize them and match "
                    "their channels, and trainable=True trains it."
                ) from error
            try:
                copy.deepcopy(self.encoder).double()(probe.double())
                self.takes_float64 = True
            except RuntimeError:  # A user's module may cast to float32 in its forward.
                self.takes_float64 = False
        self.projector, similarity = head._build(self.embedding_dim, projection_dim)
        self.similarity: Similarity = similarity
        self.n_outputs = projection_dim + similarity.n_scales

    def forward(self, X: Tensor, embedded: bool = False) -> Tensor:
        return self.similarity(self.projector(X if embedded else self.encoder(X)))


@stored_as("neural.embedder")
class Embedder(View):
    """Maps NumPy rows to a trained network's "embedding" or "projection".

    Float64 rows are computed in float64, so that a row's output does not depend on its batch
    beyond 1e-7. The network stays on the CPU. A copy of it runs on `device`, if this machine has
    that device.
    """

    is_thread_safe = False

    def __init__(self, network: Network, output: str, device: str) -> None:
        self.network, self.output, self.device = network, output, device
        self._copies: dict[tuple[str, bool], Network] = {}

    def __getstate__(self) -> State:
        return {**vars(self), "_copies": {}}

    @property
    def n_outputs(self) -> int:
        return self.network.embedding_dim if self.output == "embedding" else self.network.n_outputs

    def of(self, given: Coordinates) -> Array:
        X = given.X
        if X.shape[1] != self.network.n_features:
            raise ValueError(
                f"X has {X.shape[1]} columns, but the network was trained on "
                f"{self.network.n_features}. Apply the same earlier steps as in its fit."
            )
        device = self.device if device_is_present(self.device) else "cpu"
        result = np.empty((X.shape[0], self.n_outputs), float_dtype(X))
        precise = result.dtype == np.float64 and self.network.takes_float64
        network = self._network_for(device, precise)
        function = network.encoder if self.output == "embedding" else network
        stays_sparse = network.takes_sparse and issparse(X)
        # Feature maps of an image hold some tens of numbers for each pixel.
        size = rows_per_chunk(2**14 + (0 if stays_sparse else 512 * X.shape[1]), at_most=512)
        with torch.no_grad(), full_precision(device):
            for rows in slices(len(result), size):
                chunk = X[rows].astype(result.dtype, copy=False)
                result[rows] = function(as_tensor(chunk, stays_sparse).to(device)).cpu().numpy()
        if not np.isfinite(result).all():
            raise ValueError(
                "The network's output is not finite. Either these rows are far larger than the "
                "training rows and need the same scaling, or training diverged and needs a lower "
                "learning_rate."
            )
        return result

    def gram(self, A: Array, B: Array) -> Array:
        """Return the head's kernel between projections."""
        similarity = self._network_for("cpu", precise=True).similarity
        result = np.empty((len(A), len(B)), np.result_type(A, B))
        right = torch.tensor(B, dtype=torch.float64)
        with torch.no_grad():
            for rows in slices(len(A), rows_per_chunk(32 * len(B), at_most=1024)):
                block = similarity.gram(torch.tensor(A[rows], dtype=torch.float64), right)
                if not block.abs().max() <= np.finfo(result.dtype).max:
                    raise ValueError(
                        f"The learned kernel overflows {result.dtype}, since its temperature is "
                        "so low. Train with a higher one, as in ExponentialHead(temperature=0.2), "
                        "or add 'nt_logistic' to the loss, which keeps the kernel's mean near 1."
                    )
                result[rows] = block.numpy()
        return result

    def _network_for(self, device: str, precise: bool) -> Network:
        if device == "cpu" and not precise:
            return self.network
        if (device, precise) not in self._copies:
            network = copy.deepcopy(self.network).to(device)
            self._copies[device, precise] = network.double() if precise else network
        return self._copies[device, precise]
