"""From an estimator's parameters and a sampler of pairs to a trained skorch net."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback, LoadInitState
from torch import Tensor

from .._linalg import columns_in_use, select_columns
from .._utils import (
    Array,
    Device,
    Matrix,
    Rows,
    check_fits_in_memory,
    check_integer,
    check_number,
    draw_seed,
    full_precision,
    issparse,
    rows_per_chunk,
)
from ..augment import view_width
from ..pairs import Pairing, PairSampler
from ._batches import Epochs, choose_pairs, hold_out
from ._distributed import Processes
from ._encoders import MLP
from ._heads import Head
from ._layers import Perceptron
from ._losses import Criterion
from ._module import Embedder, Network, as_tensor, seeded
from ._net import ContrastiveNet
from ._user_modules import build_encoder

#: By default a network takes one step for this many rows, so that it sees each row about 50 times.
ROWS_PER_STEP = 10
#: That default is at least enough to move the random weights, and takes minutes on a CPU at most.
FEWEST_STEPS = 100
MOST_STEPS = 5000

#: skorch's parameters that the estimator sets, and the estimator's parameter to use for each.
_RESERVED = {
    "module": "encoder",
    "criterion": "loss",
    "lr": "learning_rate",
    "batch_size": "batch_size",
    "callbacks": "callbacks",
    "device": "device",
    "warm_start": "warm_start",
    "train_split": "validation_fraction",
    "dataset": "pairs",
    "iterator_train": "pairs",
    "iterator_valid": "pairs",
}
_VALIDATION_PAIRS = 2048


@dataclass
class Training:
    """The parameters that describe a training run, checked on creation."""

    encoder: object
    head: Head
    criterion: Criterion
    projection_dim: int | None
    max_steps: int | None
    batch_size: int
    learning_rate: float
    callbacks: Sequence[object] | None
    validation_fraction: float | None
    net_params: Any
    verbose: bool

    def __post_init__(self) -> None:
        similarity = self.head._similarity()
        self.criterion.check_suits(similarity)
        for name in ("projection_dim", "max_steps"):
            if getattr(self, name) is not None:
                check_integer(getattr(self, name), name)
        self.batch_size = check_integer(self.batch_size, "batch_size", minimum=2)
        self.learning_rate = check_number(self.learning_rate, "learning_rate", above=True)
        self.net_params = _check_net_params(self.net_params)
        self.callbacks = _copy_callbacks(self.callbacks)
        if self.validation_fraction is not None:
            check_number(self.validation_fraction, "validation_fraction", high=0.9)
        if not similarity._is_dot_product:
            check_fits_in_memory(
                24 * float(self.batch_size) ** 2,
                f"The kernel matrices of a batch of {self.batch_size:,} pairs",
                "Lower batch_size, or use head='linear', which needs no such matrix.",
            )

    @torch.inference_mode(False)  # This also undoes a caller's no_grad.
    def run(
        self,
        sampler: PairSampler,
        rows: Rows,
        rng: np.random.Generator,
        device: str,
        processes: Processes,
        earlier: ContrastiveNet | None,
    ) -> ContrastiveNet:
        """Return a newly trained net, or a further trained copy of the `earlier` one."""
        check_integer(
            self.batch_size, f"With {processes.count} processes, batch_size", processes.count
        )
        n_steps = self.max_steps or min(max(len(rows) // ROWS_PER_STEP, FEWEST_STEPS), MOST_STEPS)
        n_epochs = min(self.net_params.get("max_epochs", 20), n_steps)
        with seeded(draw_seed(rng)), full_precision("cpu"):
            views = sample_views(Pairing(sampler.parts), rows, 4096, rng)
            network = (
                self._new_network(views, rows.X) if earlier is None else _continued(earlier, rows.X)
            )
        net = self._new_net(network, n_epochs, earlier)
        fraction = _held_out_share(self.validation_fraction, net)
        held_out = hold_out(rows, fraction, rng) if fraction else None
        embeddings = _fixed_embeddings(network, sampler, 2 * n_steps * self.batch_size, device)
        share = processes.share(self.batch_size)
        # All processes choose the same pairs. Each draws its own views and its own dropout.
        own_rng = np.random.default_rng([draw_seed(rng), processes.rank])

        def batches(validation: bool) -> Iterator[Tensor]:
            for ends, kinds in choose_pairs(sampler, self.batch_size, rng, held_out, validation):
                if embeddings is None:
                    views = sampler.view(ends[share], kinds[share], own_rng)
                    yield as_tensor(views, network.takes_sparse)
                else:
                    yield torch.from_numpy(embeddings[ends[share].ravel()]).float()

        valid = None
        if held_out is not None:
            fixed = list(islice(batches(True), -(-_VALIDATION_PAIRS // self.batch_size)))
            valid = Epochs(cycle(fixed), self.batch_size, len(fixed))
        train = Epochs(batches(False), self.batch_size, n_steps, n_epochs, embeddings is not None)
        with seeded(draw_seed(own_rng), device), full_precision(device):
            return net._train_on(
                train, valid, device, processes, self.verbose and not processes.rank
            )

    def _new_network(self, views: Matrix, X: Matrix) -> Network:
        arguments = {
            key.removeprefix("module__"): value
            for key, value in self.net_params.items()
            if key.startswith("module__")
        }
        width = self.projection_dim or self.head._default_dim
        columns = columns_in_use(X) if issparse(views) and isinstance(self.encoder, MLP) else None
        encoder = build_encoder(self.encoder, select_columns(views, columns), arguments)
        if columns is not None:
            encoder.columns = columns
        return Network(encoder, self.head, width, views)

    def _new_net(
        self, network: Network, n_epochs: int, earlier: ContrastiveNet | None
    ) -> ContrastiveNet:
        self.criterion.check_suits(network.similarity)
        params: dict[str, Any] = {"verbose": 0}
        if "optimizer" not in self.net_params:
            params["optimizer"] = torch.optim.Adam
            # One fused update costs a fraction of a loop over the parameters.
            if not self.net_params.keys() & {"optimizer__foreach", "optimizer__differentiable"}:
                params["optimizer__fused"] = True
        for key, value in self.net_params.items():
            if not key.startswith("module__"):
                params[key] = copy.copy(value) if key.startswith("callbacks__") else value
        net = ContrastiveNet(
            network,
            self.criterion,
            lr=self.learning_rate,
            batch_size=self.batch_size,
            train_split=None,
            callbacks=self.callbacks,
            **params | {"max_epochs": n_epochs},
        ).initialize()
        if earlier is not None:
            net._resume(earlier)
        return net


def _continued(earlier: ContrastiveNet, X: Matrix) -> Network:
    """Return a copy of the earlier network that reads every column in which X has values."""
    network: Network = copy.deepcopy(earlier.module_)
    if isinstance(network.encoder, Perceptron):
        network.encoder.add_columns(np.unique(X.indices) if issparse(X) else np.arange(X.shape[1]))
    return network


def sample_views(pairing: Pairing, rows: Rows, n_views: int, rng: np.random.Generator) -> Matrix:
    """Return `n_views` views of random rows, or fewer if rows or working memory run short."""
    X = rows.X
    if pairing.augmenters or not issparse(X):
        n_views = max(rows_per_chunk(32 * view_width(X, pairing.augmenters), n_views), 2)
    chosen = rows._spread(n_views, rng) if pairing.augmenters else rows._sample(n_views, rng)[0]
    return pairing.view(X[chosen], rng)


def training_device(device: Device) -> str:
    """Return the name of the device; under torchrun, "cuda" is each process's own."""
    name = "cpu" if device is None else str(device)
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(name)
    return name


def _fixed_embeddings(
    network: Network, sampler: PairSampler, n_views: int, device: str
) -> Array | None:
    """Embed every row once, if the encoder is frozen, rows are not augmented and it saves work."""
    if network.encoder.trainable or any(part.augmenter is not None for part in sampler.parts):
        return None
    if sampler.X.shape[0] > rows_per_chunk(8 * network.embedding_dim, n_views):
        return None
    return Embedder(network.eval(), "embedding", device)(sampler.X)


def _check_net_params(net_params: object) -> dict[str, Any]:
    if net_params is not None and not isinstance(net_params, Mapping):
        raise ValueError(f"net_params must be a dict or None; got {net_params!r}.")
    params = dict(net_params or {})
    for key in params:
        owner, nested, _ = key.partition("__")
        if owner in _RESERVED and not (nested and owner in ("module", "callbacks")):
            raise ValueError(
                f"net_params cannot set {key!r}, because the estimator does. Use its parameter "
                f"`{_RESERVED[owner]}`."
            )
    if "max_epochs" in params:
        check_integer(params["max_epochs"], "net_params['max_epochs']")
    return params


def _copy_callbacks(callbacks: object) -> list[object]:
    """Return copies for skorch to write to. They are shallow, so lists and files are shared."""
    if callbacks is not None and not isinstance(callbacks, list | tuple):
        raise ValueError(f"callbacks must be a list of skorch callbacks; got {callbacks!r}.")
    copies: dict[int, Callback] = {}

    def copied(callback: Callback) -> Callback:
        if id(callback) not in copies:
            copies[id(callback)] = new = copy.copy(callback)
            # After `clone`, this checkpoint is a different object from the one in the list, and
            # skorch initialises only those in the list.
            if isinstance(new, LoadInitState):
                new.checkpoint = copied(new.checkpoint).initialize()
        return copies[id(callback)]

    return [
        (item[0], copied(item[1])) if isinstance(item, list | tuple) else copied(item)
        for item in callbacks or []
    ]


def _held_out_share(fraction: float | None, net: ContrastiveNet) -> float:
    """Return `validation_fraction`, for which None is 0.1 if a callback monitors validation."""
    for name, callback in net.callbacks_:
        if not fraction and str(getattr(callback, "monitor", None)).startswith("valid"):
            if fraction is None:
                return 0.1
            raise ValueError(
                f"The callback {name} monitors {callback.monitor!r}, but validation_fraction=0 "
                "holds out no rows. Leave validation_fraction at None, or monitor 'train_loss'."
            )
    return fraction or 0.0
