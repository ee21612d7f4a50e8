"""The skorch net that trains a network on streams of positive pairs."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Self, TypeAlias

import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, LoadInitState, LRScheduler
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from .._storage import State, stored_as
from .._utils import ProgressBar, progress_bar
from ._batches import Epochs
from ._distributed import Processes
from ._layers import BatchNorm
from ._losses import Criterion
from ._module import Network
from ._user_modules import UserModule

#: A batch as skorch passes it around: the views, and no targets.
_Batch: TypeAlias = tuple[Tensor, None]


class Objective(nn.Module):
    """The map from a batch to its loss.

    It is one module because DistributedDataParallel requires every parameter, the kernel's too, to
    be used inside the `forward` that it wraps.
    """

    def __init__(self, net: "ContrastiveNet", processes: Processes, embedded: bool) -> None:
        super().__init__()
        self.network: Network = net.module_
        self.criterion: Criterion = net.criterion_
        self.processes, self.n_pairs, self.embedded = processes, net.batch_size, embedded

    def forward(self, batch: Tensor) -> Tensor:
        pairs = self.network(batch, self.embedded).reshape(len(batch) // 2, -1)
        A, B = self.processes.gather(pairs, self.n_pairs).chunk(2, dim=1)
        return self.criterion(self.network.similarity, A, B)


class _Run:
    """The state of one training run. The net drops it afterwards and never pickles it."""

    def __init__(
        self, net: "ContrastiveNet", train: Epochs, processes: Processes, bar: ProgressBar
    ) -> None:
        self.step, self.n_steps, self.bar = 0, train.n_steps, bar
        self.objective = Objective(net, processes, train.embedded)
        self.synchronized: Callable[[Tensor], Tensor] = self.objective
        self.norms = [module for module in net.module_.modules() if isinstance(module, BatchNorm)]
        for norm in self.norms:
            norm.across_processes = processes.count > 1
        if processes.count > 1:
            # Only a user's module may leave some of its parameters out of `forward`.
            own = isinstance(net.module_.encoder, UserModule)
            self.synchronized = DistributedDataParallel(self.objective, find_unused_parameters=own)
        groups = net.optimizer_.param_groups
        self.peaks = None if net._schedulers else [group["lr"] for group in groups]


class _StoppedEarly(Exception):
    """Replaces the KeyboardInterrupt of skorch's EarlyStopping, so that Ctrl-C still aborts."""


@stored_as("neural.net")
class ContrastiveNet(NeuralNet):
    """A skorch net for positive pairs, which `NeuralContrastiveKernel` builds and trains."""

    #: Set only during `_train_on`.
    _run: _Run

    def _train_on(
        self,
        train: Epochs,
        valid: Epochs | None,
        device: str,
        processes: Processes,
        verbose: bool,
    ) -> Self:
        """Train for all the epochs of a stream, and leave the net on the CPU in eval mode."""
        self._move(device)
        with progress_bar("Training", train.n_steps, verbose, "steps") as bar:
            self._run = _Run(self, train, processes, bar)
            self.notify("on_train_begin", X=train, y=None)
            with suppress(_StoppedEarly):
                self.fit_loop((train, valid), epochs=train.n_epochs)
            self.notify("on_train_end", X=train, y=None)
        self._scale_learning_rates(1)
        for norm in self._run.norms:
            norm.across_processes = False
        del self._run
        self.module_.eval().zero_grad()
        self._move("cpu")
        return self

    @property
    def _is_running(self) -> bool:
        return "_run" in vars(self)

    @property
    def _schedulers(self) -> list[LRScheduler]:
        return [callback for _, callback in self.callbacks_ if isinstance(callback, LRScheduler)]

    def _schedule_settings(self) -> str:
        params = [scheduler.get_params() for scheduler in self._schedulers]
        options = {key: value for key, value in vars(self).items() if key.startswith("optimizer__")}
        return repr([self.lr, self.optimizer, options, params])

    def _resume(self, earlier: "ContrastiveNet") -> None:
        """Copy the history, optimizer and schedule of the net from which this one's module came."""
        # skorch advances a new schedule by the number of epochs in the history, even if it counts
        # batches. So the schedules are started here, while the history is empty.
        for scheduler in self._schedulers:
            scheduler.on_train_begin(self, X=None, y=None)
        self.history.extend(copy.deepcopy(earlier.history.to_list()))
        old, new = earlier.optimizer_, self.optimizer_
        if type(old) is type(new):
            for was, now in zip(
                earlier.module_.parameters(), self.module_.parameters(), strict=True
            ):
                if was in old.state and was.shape == now.shape:  # New columns widen a layer.
                    new.state[now] = copy.deepcopy(old.state[was])
        if self._schedulers and self._schedule_settings() == earlier._schedule_settings():
            for before, group in zip(old.param_groups, new.param_groups, strict=True):
                group.update({key: before[key] for key in before.keys() - {"params"}})
            running = iter(earlier._schedulers)
            for i, (name, callback) in enumerate(self.callbacks_):
                if isinstance(callback, LRScheduler):
                    was = next(running)
                    # The copy keeps its place in the schedule, shares the original's parameters,
                    # and drives the new optimizer.
                    memo = {id(value): value for value in was.get_params().values()}
                    self.callbacks_[i] = name, copy.deepcopy(was, memo | {id(old): new})

    def _move(self, device: str) -> None:
        self.device = device
        self.module_.to(device)
        # Loading casts the optimizer's moments to wherever their parameters now are.
        self.optimizer_.load_state_dict(self.optimizer_.state_dict())

    def get_split_datasets(
        self, X: tuple[Epochs, Epochs | None], y: object = None, **fit_params: object
    ) -> tuple[Epochs, Epochs | None]:
        if not self._is_running:
            raise TypeError("net_ trains only on pairs. Call fit or partial_fit on its estimator.")
        return X

    def get_iterator(self, dataset: Epochs, training: bool = False) -> Iterable[Tensor]:
        # Training reads its batches directly, since a DataLoader would triple a small step's time.
        return dataset if self._is_running else super().get_iterator(dataset, training)

    def notify(self, method_name: str, **cb_kwargs: Any) -> None:
        getattr(self, method_name)(self, **cb_kwargs)
        is_resuming = method_name == "on_train_begin" and len(self.history) > 0
        for _, callback in self.callbacks_:
            # `_resume` has started the schedules, and loading a checkpoint would undo the training
            # since it was saved.
            if is_resuming and isinstance(callback, LRScheduler | LoadInitState):
                continue
            try:
                getattr(callback, method_name)(self, **cb_kwargs)
            except KeyboardInterrupt:
                if isinstance(callback, EarlyStopping):
                    raise _StoppedEarly from None
                raise

    def run_single_epoch(
        self,
        iterator: Epochs | None,
        training: bool,
        prefix: str,
        step_fn: Callable[..., Mapping[str, Tensor | None]],
        **fit_params: Any,
    ) -> None:
        if iterator is not None:
            self.module_.train(training)
            pairs = ((batch, None) for batch in iterator)
            super().run_single_epoch(pairs, training, prefix, step_fn, **fit_params)

    def train_step_single(self, batch: _Batch, **fit_params: object) -> dict[str, Tensor | None]:
        if not self.module_.training:  # A callback may have evaluated the net since the last step.
            self.module_.train()
        loss = self._run.synchronized(batch[0].to(self.device))
        loss.backward()
        return {"loss": loss, "y_pred": None}

    def validation_step(self, batch: _Batch, **fit_params: object) -> dict[str, Tensor | None]:
        with torch.no_grad():
            return {"loss": self._run.objective(batch[0].to(self.device)), "y_pred": None}

    def on_batch_begin(
        self, net: NeuralNet, batch: _Batch | None = None, training: bool = False, **kwargs: Any
    ) -> None:
        super().on_batch_begin(net, batch, training, **kwargs)
        if training:
            run = self._run
            self._scale_learning_rates(one_cycle((run.step + 0.5) / run.n_steps))
            for norm in run.norms:
                norm.set_progress(run.step / run.n_steps)

    def on_batch_end(
        self, net: NeuralNet, batch: _Batch | None = None, training: bool = False, **kwargs: Any
    ) -> None:
        if not training:
            return
        self._run.step += 1
        self._run.bar.update()
        loss = kwargs["loss"].item()
        if not math.isfinite(loss):
            raise ValueError(
                f"Training diverged: the loss is {loss} at step {self._run.step}. Lower "
                f"learning_rate (now {self.lr:g}), raise the head's temperature, or standardise "
                "the input of your own encoder. With an exponential head, 'nt_xent' and "
                "'nt_logistic' are steadier than 'spectral'."
            )

    def on_epoch_begin(self, net: NeuralNet, *args: Any, **kwargs: Any) -> None:
        if self._run.step:
            last = self.history[-1]
            self._run.bar.set_postfix(**{key: last[key] for key in last if key.endswith("_loss")})
        super().on_epoch_begin(net, *args, **kwargs)

    def _scale_learning_rates(self, factor: float) -> None:
        if self._run.peaks is not None:
            for group, peak in zip(self.optimizer_.param_groups, self._run.peaks, strict=True):
                group["lr"] = peak * factor

    def __getstate__(self) -> State:
        # skorch's own method would serialise the modules with plain pickle, even under cloudpickle,
        # and so fail on classes defined in a notebook.
        return {name: value for name, value in vars(self).items() if name != "_run"}

    def __setstate__(self, state: State) -> None:
        self.__dict__.update(state)


def one_cycle(progress: float) -> float:
    """Return the share of the peak learning rate: up over 10% of the steps, then a cosine to 0."""
    if progress < 0.1:
        return progress / 0.1
    return (1 + math.cos(math.pi * (progress - 0.1) / 0.9)) / 2
