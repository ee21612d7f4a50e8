"""Where the heavy arithmetic runs: NumPy for `device=None`, torch for a named device."""

import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.spatial.distance import cdist

from .._typing import Array, Device, DeviceArray, Matrix, issparse
from .precision import full_precision

T = TypeVar("T")
#: Inside `on_device`, the tensors that `like` has made, each with a reference to its array.
_copies: ContextVar[dict[object, Any] | None] = ContextVar("copies", default=None)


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
            return X if dtype is None else astype(X, dtype)
        X = X if dtype is None else X.astype(dtype, copy=False)
        if self.device is None:
            return X
        if not issparse(X):
            return _upload(X, self.device)
        X = X.tocsr()
        values, columns, starts = map(self.asarray, (X.data, X.indices, X.indptr))
        return sparse_rows(values, columns, starts, X.shape[1])


NUMPY = Backend()


def library_of(Z: DeviceArray) -> ModuleType:
    """Return the module that computes on an array: torch for a tensor, and otherwise NumPy."""
    return sys.modules["torch"] if hasattr(Z, "cpu") else np


def to_numpy(Z: DeviceArray) -> Array:
    """Return a result on the CPU. SciPy's sparse matrices pass through."""
    return cast(Any, Z).numpy(force=True) if hasattr(Z, "cpu") else Z


def like(values: Array, Z: DeviceArray, dtype: DTypeLike | None = None) -> Array:
    """Return values where Z is, by default in its dtype. Neither copy may be changed afterwards."""
    dtype = dtype or dtype_of(Z)
    if library_of(Z) is np or library_of(values) is not np:
        return astype(values, dtype)
    copies, key = _copies.get(), (id(values), np.dtype(dtype))
    copies = {} if copies is None else copies
    if key not in copies:
        tensor = _upload(values.astype(dtype, copy=False), Z.device)
        copies[key] = tensor, weakref.ref(values, lambda _: copies.pop(key, None))
    return copies[key][0]


@contextmanager
def on_device(device: Device) -> Iterator[Backend]:
    """Run at full precision, and send each fitted array to the device only once."""
    outer, own = _copies.get(), dict[object, Any]()
    token = _copies.set(own if outer is None else outer)
    try:
        with full_precision(device):
            yield Backend(device)
    finally:
        _copies.reset(token)
        own.clear()


def _upload(values: Array, device: Device) -> Array:
    values = np.require(values, requirements=["C", "W"])
    return sys.modules["torch"].from_numpy(values).to(device, copy=True)


def dtype_of(Z: DeviceArray) -> np.dtype[Any]:
    """Return NumPy's name for the dtype of an array or tensor."""
    return Z.dtype if library_of(Z) is np else np.dtype(str(Z.dtype).removeprefix("torch."))


def astype(Z: T, dtype: DTypeLike, copy: bool = False) -> T:
    """Return an array, sparse matrix or tensor in one of NumPy's dtypes."""
    given: Any = Z
    if (xp := library_of(given)) is np:
        return given.astype(dtype, copy=copy)
    return given.to(getattr(xp, np.dtype(dtype).name), copy=copy)


def arange(n: int, Z: DeviceArray) -> Array:
    """Return the numbers from 0 to n − 1, where Z is."""
    return library_of(Z).arange(n, device=cast(Array, Z).device)


def sparse_rows(values: Array, columns: Array, starts: Array, n_columns: int) -> DeviceArray:
    """Return the sparse matrix of entries that are in the order of their rows."""
    xp, shape = library_of(values), (len(starts) - 1, n_columns)
    if xp is np:
        return sparse.csr_array((values, columns, starts), shape)
    where = xp.stack([xp.repeat_interleave(xp.diff(starts)), columns])
    options = {"device": values.device, "check_invariants": False}
    return xp.sparse_coo_tensor(where, values, shape, **options).coalesce()


def side_by_side(blocks: list[DeviceArray]) -> DeviceArray:
    """Return blocks of columns as one matrix, which is sparse if any of them is."""
    if any(map(issparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")
    return library_of(blocks[0]).hstack(blocks)


def cityblock(A: DeviceArray, B: DeviceArray) -> Array:
    """Return Σ |a − b| between dense rows."""
    if library_of(A) is np:
        # SciPy is five times slower on rows that are not contiguous.
        return cdist(*map(np.ascontiguousarray, (A, B)), "cityblock").astype(A.dtype, copy=False)
    return library_of(A).cdist(A, B, p=1)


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
