"""A disk cache whose keys cover the content of user code, so that a hit is never stale."""

import hashlib
import os
import pickle
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from sklearn.utils.validation import check_memory

from .. import __version__
from ..exceptions import CacheWarning
from . import tuning
from .chunks import slices
from .seeds import draw_seed
from .threads import thread_map
from .types import Array, MemoryLike, Seed
from .warning import warn

T = TypeVar("T")

_LIBRARIES = {"contrastive_sklearn", "joblib", "numpy", "scipy", "sklearn", "skorch", "torch"}


class StageCache:
    """Stores the result of each stage of a fit on some `data`. Without `memory` it only runs them.

    A stage's key covers the data, the package's version, its tuned numbers, the stage's own
    settings and the stored results of the stages that it comes `after`. So results never
    mismatch, even if one stage is recomputed and comes out differently.
    """

    def __init__(self, memory: MemoryLike = None, data: object = None) -> None:
        self._memory = check_memory(
            os.fspath(memory) if isinstance(memory, os.PathLike) else memory
        )
        self.is_active = getattr(self._memory, "location", True) is not None
        self._checksums: dict[str, bytes] = {}
        tuned = {name: value for name, value in vars(tuning).items() if name.isupper()}
        self._data = self._digest((__version__, tuned, data))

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
            return fingerprint(key)
        except (
            pickle.PicklingError,
            TypeError,
            AttributeError,
            ValueError,
            RecursionError,
        ) as error:
            self.is_active = False
            warn(
                f"`memory` was not used, because a parameter cannot be hashed by its content: "
                f"{error}. Use a self-contained function or class defined at the top level of a "
                "module.",
                CacheWarning,
            )
            return None


def _sealed(digest: str, compute: Callable[[], object]) -> bytes:
    """Return a checksum, then the pickled result and warnings. A damaged pickle may still load."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = compute()
    payload = pickle.dumps((result, [(str(w.message), w.category) for w in caught]), protocol=5)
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


def fingerprint(value: object) -> str:
    """Return a hash of a value's content, in which the user's functions count by their code."""
    hasher = _Hasher()
    hasher.dump(value)
    return hasher.digest.hexdigest()


class _Hasher(pickle.Pickler):
    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self._seen: set[int] = set()
        super().__init__(types.SimpleNamespace(write=self.digest.update), protocol=5)
        self.fast = True  # No memo, so that equal values hash alike whether or not they are shared.

    def persistent_id(self, obj: Any) -> object:
        if isinstance(obj, np.ndarray) and not obj.dtype.hasobject:
            return f"{obj.dtype} {obj.shape} {_checksum(obj).hex()}"
        if isinstance(obj, set | frozenset):
            return sorted(map(fingerprint, obj))
        if isinstance(obj, types.CodeType):
            return [obj.co_code, obj.co_consts, obj.co_names]
        if isinstance(obj, types.ModuleType):
            if not _is_library(obj.__name__):
                raise TypeError(f"it depends on the module {obj.__name__}")
            return obj.__name__
        if isinstance(obj, type | types.FunctionType) and not _is_library(obj.__module__):
            return self._user_code(obj)
        if "torch" in sys.modules and isinstance(obj, sys.modules["torch"].Tensor):
            return [str(obj.dtype), obj.requires_grad, obj.detach().cpu().double().numpy()]
        if "dask.base" in sys.modules and sys.modules["dask.base"].is_dask_collection(obj):
            raise TypeError("a Dask array does not show whether its data have changed")
        return None

    def _user_code(self, obj: type | types.FunctionType) -> object:
        name = f"{obj.__module__}.{obj.__qualname__}"
        if id(obj) in self._seen:
            return name
        if "<" in obj.__qualname__:
            raise TypeError(f"{obj.__qualname__} is a lambda or is local to a function")
        self._seen.add(id(obj))
        if isinstance(obj, type):
            members = {key: _unwrap(value) for key, value in vars(obj).items()}
            return [name, obj.__bases__, {k: v for k, v in members.items() if _is_content(k, v)}]
        used = {key: obj.__globals__[key] for key in _names(obj.__code__) if key in obj.__globals__}
        cells = [cell.cell_contents for cell in obj.__closure__ or ()]
        return [name, obj.__code__, obj.__defaults__, obj.__kwdefaults__, used, cells]


def _is_library(module: str | None) -> bool:
    """Tell whether a module is installed code, which changes only with an upgrade."""
    root = (module or "builtins").partition(".")[0]
    if root in _LIBRARIES or root in sys.stdlib_module_names:
        return root != "__main__"
    return "-packages" in (getattr(sys.modules.get(root), "__file__", None) or "")


def _unwrap(member: object) -> object:
    return member.fget if isinstance(member, property) else getattr(member, "__func__", member)


def _is_content(name: str, member: object) -> bool:
    """Tell a class's methods and constants from the bookkeeping that Python and libraries add."""
    if isinstance(member, types.FunctionType):
        return not _is_library(member.__module__) and member.__code__.co_filename != "<string>"
    return not name.startswith(("__", "_abc", "_sklearn")) and not hasattr(member, "__get__")


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
