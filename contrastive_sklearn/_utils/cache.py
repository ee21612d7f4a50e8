"""A disk cache for the stages of a fit. A stage that may run the user's code is not stored."""

import hashlib
import os
import pickle
import sys
import types
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from sklearn.utils.validation import check_memory

from .._compute import draw_seed, slices, thread_map
from .._input import is_dask
from .._typing import Array, MemoryLike, Seed
from ..exceptions import CacheWarning
from .warning import caught_warnings, warn

T = TypeVar("T")

#: The libraries whose code counts by its name and version. Any other code may have been edited.
_LIBRARIES = (
    *("joblib", "networkx", "numpy", "pandas", "polars", "pyarrow"),
    *("scipy", "sklearn", "skorch", "torch"),
)
_PACKAGE = Path(__file__).parents[1]


class StageCache:
    """Stores the result of each stage of a fit on some `data`. Without `memory` it only runs them.

    A stage's key covers the data, the package's code, the stage's own settings and the stored
    results of the stages that it comes `after`. So results never mismatch, even if one stage is
    recomputed and comes out differently. No key can cover what the user's code does. So the first
    stage whose settings hold any is not stored, and neither are the later ones.
    """

    def __init__(self, memory: MemoryLike = None, data: object = None) -> None:
        self._memory = check_memory(
            os.fspath(memory) if isinstance(memory, os.PathLike) else memory
        )
        self.is_active = getattr(self._memory, "location", True) is not None
        self._checksums: dict[str, bytes] = {}
        self._data = self._digest((_source_checksum(), data)) if self.is_active else None

    def stage(self, name: str, settings: object, compute: Callable[[], T], *after: str) -> T:
        """Return `compute()` or its stored result, and give the warnings that it gave."""
        digest = self._digest((self._data, name, settings, [*map(self._checksums.get, after)]))
        if digest is None:
            return compute()
        stored = self._memory.cache(_sealed, ignore=["compute"])
        sealed = stored(digest, compute)
        if not _is_intact(sealed):
            sealed = stored.call(digest, compute)[0]
        self._checksums[name] = sealed[:32]
        result, caught = pickle.loads(memoryview(sealed)[32:])
        for message, category in caught:
            warn(message, category)
        return result

    def narrow(self, part: object) -> None:
        """Note that the later stages see only some of the data, which `part` identifies."""
        self._data = self._digest((self._data, part))

    def seed(self, random_state: Seed) -> int:
        """Return the seed of the fit. For None it is drawn once, so that later fits can hit."""
        if random_state is None:
            return self.stage("seed", None, lambda: draw_seed(None))
        return draw_seed(random_state)

    def _digest(self, key: object) -> str | None:
        if not self.is_active:
            return None
        try:
            return fingerprint(key, refuses_user_code=True)
        except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
            self.is_active = False
            warn(
                f"`memory` was not used for a part of this fit, because a stored result could be "
                f"out of date: {error}. Make that code an earlier step of a Pipeline, or leave "
                "`memory` at None.",
                CacheWarning,
            )
            return None


def _sealed(digest: str, compute: Callable[[], object]) -> bytes:
    """Return the pickled result and warnings, after a checksum that shows any damage to them."""
    with caught_warnings() as caught:
        result = compute()
    payload = pickle.dumps((result, caught), protocol=5)
    return _checksum(np.frombuffer(payload, np.uint8)) + payload


def _is_intact(sealed: object) -> bool:
    return (
        isinstance(sealed, bytes)
        and len(sealed) > 32
        and _checksum(np.frombuffer(sealed, np.uint8, offset=32)) == sealed[:32]
    )


def _checksum(array: Array) -> bytes:
    """Return 32 bytes that identify an array's values. Blocks of it are hashed in parallel."""
    rows = np.atleast_1d(array)

    def of_block(block: slice) -> bytes:
        return hashlib.sha256(np.ascontiguousarray(rows[block]).view(np.uint8).data).digest()

    blocks = slices(len(rows), 2**21 // max(rows[:1].nbytes, 1) + 1)
    return hashlib.sha256(b"".join(thread_map(of_block, blocks))).digest()


@cache
def _source_checksum() -> str:
    return fingerprint([path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))])


def fingerprint(value: object, refuses_user_code: bool = False) -> str:
    """Return a hash of a value's content, in which functions and classes count by their names."""
    hasher = _Hasher(refuses_user_code)
    hasher.dump(value)
    return hasher.digest.hexdigest()


class _Hasher(pickle.Pickler):
    def __init__(self, refuses_user_code: bool) -> None:
        self.digest, self.refuses_user_code = hashlib.sha256(), refuses_user_code
        super().__init__(types.SimpleNamespace(write=self.digest.update), protocol=5)
        self.fast = True  # No memo, so that equal values hash alike whether or not they are shared.

    def persistent_id(self, obj: Any) -> object:
        if isinstance(obj, np.ndarray) and not obj.dtype.hasobject:
            return f"{obj.dtype} {obj.shape} {_checksum(obj).hex()}"
        if isinstance(obj, set | frozenset):
            return sorted(fingerprint(item, self.refuses_user_code) for item in obj)
        if "torch" in sys.modules and isinstance(obj, sys.modules["torch"].Tensor):
            return [str(obj.dtype), obj.requires_grad, obj.detach().cpu().double().numpy()]
        if not isinstance(obj, type) and is_dask(obj):
            raise TypeError("a Dask array does not show whether its data have changed")
        if self.refuses_user_code and callable(obj) and hasattr(obj, "__qualname__"):
            root = str(getattr(obj, "__module__", None) or "builtins").partition(".")[0]
            if root in _LIBRARIES:
                self.digest.update(sys.modules[root].__version__.encode())
            elif root != _PACKAGE.name and root not in sys.stdlib_module_names:
                raise TypeError(f"{obj.__qualname__} is code whose changes the cache cannot see")
        return None
