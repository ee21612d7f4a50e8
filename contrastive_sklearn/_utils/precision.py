"""Shields the package's torch code from the precision that the caller has chosen for theirs."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from typing import Protocol

from .types import Device

#: The operations in `torch.backends` that may round float32. cuDNN's do so by default.
_ON_CPU = ("mkldnn.matmul", "mkldnn.conv", "mkldnn.rnn")
_ON_CUDA = ("cuda.matmul", "cudnn.conv", "cudnn.rnn")

_LOCK = threading.Lock()
#: The settings are global to the process, so the last block to end, in any thread, restores them.
_restore, _n_blocks = ExitStack(), 0


class _Operation(Protocol):
    fp32_precision: str


@contextmanager
def full_precision(device: Device) -> Iterator[None]:
    """Run torch without autocast, TF32 or bfloat16 products, and with float32 as its default.

    This covers `device` and the CPU. None stands for NumPy, and changes nothing.
    """
    if device is None:
        yield
        return
    import torch

    global _n_blocks
    kind = torch.device(device).type
    names = _ON_CPU + _ON_CUDA if kind == "cuda" else _ON_CPU
    try:
        with _LOCK:
            _n_blocks += 1
            for operation in attrgetter(*names)(torch.backends):
                if operation.fp32_precision not in ("none", "ieee"):
                    _restore.callback(_put_back, operation, operation.fp32_precision)
                    operation.fp32_precision = "ieee"
            if torch.get_default_dtype() != torch.float32:
                _restore.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(torch.float32)
        # torch clears its cache of rounded weights only when the outermost autocast ends, so an
        # encoder's own autocast would keep the weights of the first training step.
        with (
            torch.autocast("cpu", enabled=False, cache_enabled=False),
            torch.autocast(kind, enabled=False, cache_enabled=False),
        ):
            yield
    finally:
        with _LOCK:
            _n_blocks -= 1
            if not _n_blocks:
                _restore.close()


def _put_back(operation: _Operation, precision: str) -> None:
    # An operation set to "none" reports its backend's precision, and must go on following it.
    operation.fp32_precision = "none"
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision
