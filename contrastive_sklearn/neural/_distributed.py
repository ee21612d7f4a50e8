"""Data-parallel training: each process embeds a share of every batch of pairs."""

import atexit
import os
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, distributed, nn
from torch.autograd.function import FunctionCtx

from .._compute import hash_rows
from .._input import check_choice
from .._typing import Device, Matrix


@dataclass
class Processes:
    """The processes that train one network together, with the device and rank of this one."""

    device: str
    rank: int = 0
    count: int = 1

    @classmethod
    def join(cls, mode: object, device: Device) -> Self:
        """Return the processes for the parameter `distributed`, connecting them if need be."""
        check_choice(mode, "distributed", ("auto", True, False))
        device = "cpu" if device is None else str(device)
        if device == "cuda" and "LOCAL_RANK" in os.environ:  # torchrun gives each process a GPU.
            device = f"cuda:{os.environ['LOCAL_RANK']}"
            torch.cuda.set_device(device)
        if mode and distributed.is_available():
            is_member = distributed.is_initialized() or distributed.is_torchelastic_launched()
            if is_member and device.startswith("cuda:"):
                torch.cuda.set_device(device)  # NCCL gathers objects on the current GPU.
            if is_member and not distributed.is_initialized():
                distributed.init_process_group("nccl" if device.startswith("cuda") else "gloo")
                atexit.register(_disconnect)
            if distributed.is_initialized():
                return cls(device, distributed.get_rank(), distributed.get_world_size())
        if mode and mode != "auto":
            raise ValueError(
                "distributed=True, but this process belongs to no process group. Start the script "
                "with torchrun, or call torch.distributed.init_process_group before fit."
            )
        return cls(device)

    def share(self, n_pairs: int) -> slice:
        """Return this process's part of a batch."""
        return slice(self.rank * n_pairs // self.count, (self.rank + 1) * n_pairs // self.count)

    def agree_on(self, seed: int, X: Matrix) -> int:
        """Return the first process's seed, after checking that all were given the same rows."""
        if self.count == 1:
            return seed
        sample = X[:: -(-X.shape[0] // 64)]
        found: list[Any] = [None] * self.count
        distributed.all_gather_object(found, (seed, (X.shape, hash_rows(sample).tolist())))
        if any(data != found[0][1] for _, data in found):
            raise ValueError(
                f"The {self.count} processes were given different rows. Pass the same X to each, "
                "since they share out its pairs themselves, or set distributed=False to train a "
                "separate model in each."
            )
        return int(found[0][0])

    def gather(self, rows: Tensor, n_pairs: int) -> Tensor:
        """Stack the shares of a batch, so that gradients flow back to the process of each."""
        if self.count == 1:
            return rows
        share = self.share(n_pairs)
        # Shares may differ in size, which all_gather forbids, so each is padded with zeros to the
        # whole batch and they are summed.
        padded = nn.functional.pad(rows, (0, 0, share.start, n_pairs - share.stop))
        return SumOverProcesses.apply(padded)


class SumOverProcesses(torch.autograd.Function):
    """A differentiable sum. Each process holds the result, so the gradient is a sum too."""

    @staticmethod
    def forward(ctx: FunctionCtx, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: FunctionCtx, *gradients: Tensor) -> Tensor:
        return SumOverProcesses.apply(gradients[0])


def _disconnect() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()
