"""From an estimator's parameters and a sampler of pairs to a trained skorch net."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback, LoadInitState

from .._compute import check_fits_in_memory, draw_seed, full_precision, rows_per_chunk
from .._input import Rows, check_integer, check_number, encode_ids
from .._linalg import columns_in_use, select_columns
from .._typing import Array, Matrix, issparse
from ..augment import view_width
from ..pairs import Pairing, PairSampler
from ._distributed import Processes
from ._encoders import MLP
from ._layers import Perceptron
from ._losses import Criterion, choose_head
from ._module import Embedder, Network, as_tensor, seeded
from ._net import Batch, ContrastiveNet, Objective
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
#: Pairs chosen at once. Choosing them for each batch would cost a tenth of a small step.
_CHOSEN_AT_ONCE = 2**14


@dataclass
class Training:
    """The parameters of the estimator that training reads, checked and filled in on creation."""

    encoder: object
    head: Any
    loss: object
    projection_dim: int | None
    max_steps: int | None
    batch_size: int
    learning_rate: float
    callbacks: Sequence[object] | None
    validation_fraction: float | None
    net_params: Any

    def __post_init__(self) -> None:
        self.encoder = MLP() if self.encoder is None else self.encoder
        self.head = choose_head(self.head, self.loss)
        self.criterion = Criterion(self.head._default_loss if self.loss is None else self.loss)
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
        processes: Processes,
        earlier: ContrastiveNet | None,
        verbose: bool,
    ) -> ContrastiveNet:
        """Return a newly trained net, or a further trained copy of the `earlier` one."""
        batch_size, device = self.batch_size, processes.device
        check_integer(batch_size, f"With {processes.count} processes, batch_size", processes.count)
        n_steps = self.max_steps or min(max(len(rows) // ROWS_PER_STEP, FEWEST_STEPS), MOST_STEPS)
        with seeded(draw_seed(rng)), full_precision("cpu"):
            views = sample_views(Pairing(sampler.parts), rows, 4096, rng)
            network = self._network(views, rows.X, earlier)
        net = self._net(network, n_steps)
        if earlier is not None:
            net._resume(earlier)
        held_out = _hold_out(rows, self._validation_share(net), rng)
        embeddings = _fixed_embeddings(network, sampler, 2 * n_steps * batch_size, device)
        share = processes.share(batch_size)
        # All processes choose the same pairs. Each draws its own views and its own dropout.
        own_rng = np.random.default_rng([draw_seed(rng), processes.rank])

        def batches(validation: bool) -> Iterator[Batch]:
            for ends, kinds in _choose_pairs(sampler, batch_size, rng, held_out, validation):
                if embeddings is None:
                    views = sampler.view(ends[share], kinds[share], own_rng)
                    yield as_tensor(views, network.takes_sparse), None
                else:
                    yield torch.from_numpy(embeddings[ends[share].ravel()]).float(), None

        n_valid = -(-_VALIDATION_PAIRS // batch_size)
        valid = None if held_out is None else list(islice(batches(True), n_valid))
        objective = Objective(net, processes, embedded=embeddings is not None)
        with seeded(draw_seed(own_rng), device), full_precision(device):
            return net._train_on(objective, batches(False), valid, n_steps, verbose)

    def _network(self, views: Matrix, X: Matrix, earlier: ContrastiveNet | None) -> Network:
        """Return a new network, or a copy of the earlier one, that reads every column X uses."""
        if earlier is not None:
            network: Network = copy.deepcopy(earlier.module_)
            if isinstance(network.encoder, Perceptron):
                network.encoder.add_columns(X.indices if issparse(X) else np.arange(X.shape[1]))
            return network
        arguments = {
            key.removeprefix("module__"): value
            for key, value in self.net_params.items()
            if key.startswith("module__")
        }
        columns = columns_in_use(X) if issparse(views) and isinstance(self.encoder, MLP) else None
        encoder = build_encoder(self.encoder, select_columns(views, columns), arguments)
        encoder.columns = columns
        return Network(encoder, self.head, self.projection_dim or self.head._default_dim, views)

    def _net(self, network: Network, n_steps: int) -> ContrastiveNet:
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
        params["max_epochs"] = min(params.get("max_epochs", 20), n_steps)
        params |= {"lr": self.learning_rate, "batch_size": self.batch_size, "train_split": None}
        net = ContrastiveNet(network, self.criterion, callbacks=self.callbacks, **params)
        return net.initialize()

    def _validation_share(self, net: ContrastiveNet) -> float:
        """Return `validation_fraction`, for which None is 0.1 if a callback monitors validation."""
        for name, callback in net.callbacks_:
            if str(getattr(callback, "monitor", None)).startswith("valid"):
                if self.validation_fraction != 0:
                    return self.validation_fraction or 0.1
                raise ValueError(
                    f"The callback {name} monitors {callback.monitor!r}, but validation_fraction=0 "
                    "holds out no rows. Leave validation_fraction at None, or monitor 'train_loss'."
                )
        return self.validation_fraction or 0.0


def _hold_out(rows: Rows, fraction: float, rng: np.random.Generator) -> Array | None:
    """Mark a share of the rows, if any. Whole groups are chosen if it is at least two groups."""
    if not fraction:
        return None
    units = np.arange(len(rows))
    if "groups" in rows.metadata:
        codes = encode_ids(rows.metadata["groups"])
        if round(fraction * (codes.max() + 1)) >= 2:
            units = codes  # Rows without a group have code -1, and always train.
    n_units = units.max() + 1
    return np.isin(units, rng.choice(n_units, max(round(fraction * n_units), 1), replace=False))


def _choose_pairs(
    sampler: PairSampler,
    n_pairs: int,
    rng: np.random.Generator,
    held_out: Array | None,
    validation: bool,
) -> Iterator[tuple[Array, Array]]:
    """Yield the rows and kinds of `n_pairs` independent pairs at a time, without end.

    A validation pair has a row that is `held_out`, and a training pair has none.
    """
    ends, kinds = np.empty((0, 2), dtype=np.intp), np.empty(0, dtype=np.intp)
    while True:
        more_ends, more_kinds = sampler.choose(max(_CHOSEN_AT_ONCE, n_pairs), rng)
        if held_out is not None:
            keep = held_out[more_ends].any(axis=1) == validation
            if not keep.any():
                raise ValueError(
                    f"Holding out {held_out.sum()} of {len(held_out)} rows leaves no pairs for "
                    f"{'validation. Raise' if validation else 'training. Lower'} "
                    "validation_fraction, or pass more rows."
                )
            more_ends, more_kinds = more_ends[keep], more_kinds[keep]
        ends, kinds = np.vstack([ends, more_ends]), np.concatenate([kinds, more_kinds])
        while len(kinds) >= n_pairs:
            yield ends[:n_pairs], kinds[:n_pairs]
            ends, kinds = ends[n_pairs:], kinds[n_pairs:]


def sample_views(pairing: Pairing, rows: Rows, n_views: int, rng: np.random.Generator) -> Matrix:
    """Return `n_views` views of random rows, or fewer if rows or working memory run short."""
    X = rows.X
    if pairing.augmenters or not issparse(X):
        n_views = max(rows_per_chunk(32 * view_width(X, pairing.augmenters), n_views), 2)
    chosen = rows._spread(n_views, rng) if pairing.augmenters else rows._sample(n_views, rng)[0]
    return pairing.view(X[chosen], rng)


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
