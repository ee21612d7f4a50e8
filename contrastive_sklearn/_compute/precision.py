"""Shields the package's torch code from the precision that the caller has chosen for theirs."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from typing import Protocol

from .._typing import Device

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
            if any(map(_rounds, operations := attrgetter(*names)(torch.backends))):
                _stop_rounding(operations, kind)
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


def _rounds(operation: _Operation) -> bool:
    return operation.fp32_precision not in ("none", "ieee")


def _stop_rounding(operations: Sequence[_Operation], kind: str) -> None:
    import torch

    for operation in operations:
        _restore.callback(_put_back, operation, operation.fp32_precision)
    # Reading torch's older switches raises if they disagree with the newer ones. So they are set
    # too, unless the caller has made them disagree already.
    with suppress(RuntimeError):
        if (precision := torch.get_float32_matmul_precision()) != "highest":
            _restore.callback(torch.set_float32_matmul_precision, precision)
            torch.set_float32_matmul_precision("highest")
    with suppress(RuntimeError):
        if kind == "cuda" and torch.backends.cudnn.allow_tf32:
            _restore.callback(setattr, torch.backends.cudnn, "allow_tf32", True)
            torch.backends.cudnn.allow_tf32 = False
    for operation in filter(_rounds, operations):
        operation.fp32_precision = "ieee"


def _put_back(operation: _Operation, precision: str) -> None:
    # An operation set to "none" reports its backend's precision, and must go on following it.
    operation.fp32_precision = "none"
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision
