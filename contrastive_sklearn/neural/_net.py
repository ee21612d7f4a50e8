"""The skorch net that trains a network on streams of positive pairs."""

import copy
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NoReturn, Self, TypeAlias

import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, LoadInitState, LRScheduler
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from .._compute import progress_bar
from .._storage import State, stored_as
from ._distributed import Processes
from ._layers import BatchNorm
from ._user_modules import UserModule

#: A batch as skorch passes it around: this process's pairs, each in two consecutive rows, and no
#: targets.
Batch: TypeAlias = tuple[Tensor, None]


class Objective(nn.Module):
    """The map from views, or their embeddings if `embedded`, to the loss of the whole batch.

    It is one module because DistributedDataParallel requires every parameter, the kernel's too, to
    be used inside the `forward` that it wraps.
    """

    def __init__(self, net: "ContrastiveNet", processes: Processes, embedded: bool) -> None:
        super().__init__()
        self.network, self.criterion = net.module_, net.criterion_
        self.processes, self.n_pairs, self.embedded = processes, net.batch_size, embedded

    def forward(self, batch: Tensor) -> Tensor:
        projections = self.network(batch.to(self.processes.device), self.embedded)
        pairs = projections.reshape(len(batch) // 2, -1)
        A, B = self.processes.gather(pairs, self.n_pairs).chunk(2, dim=1)
        return self.criterion(self.network.similarity, A, B)


class _StoppedEarly(Exception):
    """Replaces the KeyboardInterrupt of skorch's EarlyStopping, so that Ctrl-C still aborts."""


@stored_as("neural.net")
class ContrastiveNet(NeuralNet):
    """A skorch net for positive pairs, which `NeuralContrastiveKernel` builds and trains."""

    def _train_on(
        self,
        objective: Objective,
        train: Iterator[Batch],
        valid: list[Batch] | None,
        n_steps: int,
        verbose: bool,
    ) -> Self:
        """Take `n_steps` in `max_epochs` epochs, and leave the net on the CPU in eval mode."""
        self._move(objective.processes.device)
        peaks = [group["lr"] for group in self.optimizer_.param_groups]
        norms = [module for module in self.module_.modules() if isinstance(module, BatchNorm)]
        synchronized: nn.Module = objective
        if objective.processes.count > 1:
            for norm in norms:
                norm.across_processes = True
            # Only a user's module may leave some of its parameters out of `forward`.
            own = isinstance(self.module_.encoder, UserModule)
            synchronized = DistributedDataParallel(objective, find_unused_parameters=own)

        def batches(steps: range) -> Iterator[Batch]:
            for step in steps:
                self._set_rates(peaks, one_cycle((step + 0.5) / n_steps))
                for norm in norms:
                    norm.set_progress(step / n_steps)
                yield next(train)
                self._refuse_divergence(step + 1)
                bar.update()

        ends = [n_steps * epoch // self.max_epochs for epoch in range(self.max_epochs + 1)]
        with progress_bar("Training", n_steps, verbose, "steps") as bar, suppress(_StoppedEarly):
            self.notify("on_train_begin", X=None, y=None)
            for start, stop in pairwise(ends):
                # skorch's ProgressBar reads the number of pairs from the length of each data set.
                sizes = {
                    "dataset_train": range((stop - start) * self.batch_size),
                    "dataset_valid": valid and range(len(valid) * self.batch_size),
                }
                self.notify("on_epoch_begin", **sizes)
                self.module_.train()
                epoch = batches(range(start, stop))
                self.run_single_epoch(epoch, True, "train", self.train_step, objective=synchronized)
                self.run_single_epoch(
                    valid, False, "valid", self.validation_step, objective=objective
                )
                self.notify("on_epoch_end", **sizes)
                last = self.history[-1]
                bar.set_postfix(**{key: last[key] for key in last if key.endswith("_loss")})
        self.notify("on_train_end", X=None, y=None)
        self._set_rates(peaks, 1)
        for norm in norms:
            norm.across_processes = False
        self.module_.eval().zero_grad()
        self._move("cpu")
        return self

    def _set_rates(self, peaks: list[float], share: float) -> None:
        if not self._schedulers:
            for group, peak in zip(self.optimizer_.param_groups, peaks, strict=True):
                group["lr"] = peak * share

    def _refuse_divergence(self, step: int) -> None:
        loss = self.history[-1]["batches"][-1]["train_loss"]
        if not math.isfinite(loss):
            raise ValueError(
                f"Training diverged: the loss is {loss} at step {step}. Lower learning_rate (now "
                f"{self.lr:g}), raise the head's temperature, or standardise the input of your own "
                "encoder. With an exponential head, 'nt_xent' and 'nt_logistic' are steadier than "
                "'spectral'."
            )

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
            parameters = zip(earlier.module_.parameters(), self.module_.parameters(), strict=True)
            for was, now in parameters:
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

    def fit_loop(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("net_ trains only on pairs. Call fit or partial_fit on its estimator.")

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

    def train_step_single(self, batch: Batch, objective: nn.Module) -> dict[str, Tensor | None]:
        if not self.module_.training:  # A callback may have evaluated the net since the last step.
            self.module_.train()
        loss = objective(batch[0])
        loss.backward()
        return {"loss": loss, "y_pred": None}

    @torch.no_grad()
    def validation_step(self, batch: Batch, objective: nn.Module) -> dict[str, Tensor | None]:
        self.module_.eval()
        return {"loss": objective(batch[0]), "y_pred": None}

    def __getstate__(self) -> State:
        # skorch's own method would serialise the modules with plain pickle, even under cloudpickle,
        # and so fail on classes defined in a notebook.
        return dict(vars(self))

    def __setstate__(self, state: State) -> None:
        self.__dict__.update(state)


def one_cycle(progress: float) -> float:
    """Return the share of the peak learning rate: up over 10% of the steps, then a cosine to 0."""
    if progress < 0.1:
        return progress / 0.1
    return (1 + math.cos(math.pi * (progress - 0.1) / 0.9)) / 2
