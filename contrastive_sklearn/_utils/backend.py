"""Where the heavy arithmetic runs: NumPy for `device=None`, torch for a named device."""

import sys
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.spatial.distance import cdist

from .types import Array, Device, DeviceArray, Matrix, issparse

T = TypeVar("T")


class Backend:
    """Moves arrays to and from a device. `xp` is the module that computes on them.

    Code written against a backend keeps to what NumPy and torch spell alike. Fitted state
    holds NumPy arrays only, never a backend or its tensors.
    """

    def __init__(self, device: Device = None) -> None:
        self.device = None if device is None else check_device(device)

    @property
    def xp(self) -> ModuleType:
        if self.device is None:
            return np
        import torch

        return torch

    def asarray(self, X: Any, dtype: DTypeLike | None = None) -> DeviceArray:
        """Return an array, sparse matrix or tensor on the device. It may share memory with X."""
        if not isinstance(X, np.ndarray) and not issparse(X):
            return X if dtype is None else X.to(getattr(self.xp, np.dtype(dtype).name))
        X = X if dtype is None else X.astype(dtype, copy=False)
        if self.device is None:
            return X
        if issparse(X):
            X = X.tocoo()
            where = np.vstack([X.row, X.col]).astype(np.int64)
            return self.xp.sparse_coo_tensor(
                where, X.data, X.shape, device=self.device, check_invariants=False
            ).coalesce()
        return self.xp.from_numpy(np.require(X, requirements=["C", "W"])).to(self.device)


NUMPY = Backend()


def library_of(Z: DeviceArray) -> ModuleType:
    """Return the module that computes on an array: torch for a tensor, and otherwise NumPy."""
    return sys.modules["torch"] if hasattr(Z, "cpu") else np


def to_numpy(Z: DeviceArray) -> Array:
    """Return a result on the CPU. SciPy's sparse matrices pass through."""
    return cast(Any, Z).numpy(force=True) if hasattr(Z, "cpu") else Z


def like(values: Array, Z: DeviceArray) -> Array:
    """Return the values in the library, in the dtype and on the device of Z."""
    if library_of(Z) is np:
        return values.astype(Z.dtype, copy=False)
    values = values if hasattr(values, "cpu") else np.require(values, requirements=["C", "W"])
    return library_of(Z).as_tensor(values, dtype=Z.dtype, device=Z.device)


def side_by_side(blocks: list[DeviceArray]) -> DeviceArray:
    """Return blocks of columns as one matrix, which is sparse if any of them is."""
    if any(map(issparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")
    return library_of(blocks[0]).hstack(blocks)


def cityblock(A: DeviceArray, B: DeviceArray) -> Array:
    """Return Σ |a − b| between dense rows."""
    if library_of(A) is np:
        return cdist(A, B, "cityblock").astype(A.dtype, copy=False)
    return library_of(A).cdist(A, B, p=1)


def interpolate(Z: DeviceArray, knots: Array, values: Array) -> Array:
    """Return `numpy.interp` of each dense column, whose knots and values are a row of those."""
    if (xp := library_of(Z)) is np:
        return np.array([np.interp(*own) for own in zip(Z.T.copy(), knots, values, strict=True)]).T
    knots, values = like(knots, Z), like(values, Z)
    Z = xp.clip(Z.T, knots[:, :1], knots[:, -1:]).contiguous()
    after = xp.searchsorted(knots, Z).clip(1)
    (x, y), (next_x, next_y) = (
        [xp.gather(table, 1, place) for table in (knots, values)] for place in (after - 1, after)
    )
    return (y + (next_y - y) * (Z - x) / (next_x - x + (next_x == x))).T


def from_tensor(X: T) -> T | Matrix:
    """Return a torch tensor as an array or sparse matrix on the CPU, and anything else as it is."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.is_tensor(X):
        return X
    tensor: Any = X
    if tensor.dtype == torch.bfloat16:  # NumPy has no such type.
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy(force=True)
    tensor = tensor.detach().cpu().to_sparse_coo().coalesce()
    return sparse.csr_array((tensor.values().numpy(), tensor.indices().numpy()), tensor.shape)


def device_is_present(device: Device) -> bool:
    """Tell whether a torch device is named, and this machine has it."""
    if device is None:
        return False
    import torch

    device = torch.device(device)
    if device.type == "cpu":
        return True
    module = getattr(torch, device.type, None)
    if module is None or not hasattr(module, "is_available") or not module.is_available():
        return False
    return bool((device.index or 0) < module.device_count())


def check_device(device: Device) -> str:
    """Return the name of a torch device, refusing one that this machine lacks or cannot use."""
    if str(device).startswith("mps"):
        raise ValueError(
            f"device={device!r} cannot be used, because Apple's GPUs have no float64, which the "
            "moments need. Use device=None to run on the CPU."
        )
    try:
        present = device_is_present(device)
    except (RuntimeError, TypeError) as error:
        raise ValueError(
            f"device={device!r} is not a device. Use None, 'cpu', 'cuda' or 'cuda:<number>'."
        ) from error
    if not present:
        raise ValueError(
            f"device={device!r} was asked for, but torch finds no such device here. Install a "
            "build of torch that supports it, or use device=None to run on the CPU."
        )
    return str(device)
