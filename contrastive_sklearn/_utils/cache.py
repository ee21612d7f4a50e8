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

T = TypeVar("T")

_LIBRARIES = {"contrastive_sklearn", "joblib", "numpy", "scipy", "sklearn", "skorch", "torch"}


def cached(memory: Any, key: Any, compute: Callable[[], T]) -> T:
    """Return `compute()`, from `memory` if it holds a result for `key`, with the same warnings."""
    memory = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
    if getattr(memory, "location", True) is None:
        return compute()
    try:
        digest = fingerprint((__version__, key))
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RecursionError) as error:
        warnings.warn(
            f"`memory` was not used, because a parameter cannot be hashed by its content: {error}. "
            "Use a self-contained function or class defined at the top level of a module.",
            stacklevel=3,
        )
        return compute()
    stored = memory.cache(_sealed, ignore=["compute"])
    sealed = stored(digest, compute)
    if not _is_intact(sealed):
        sealed = stored.call(digest, compute)[0]
    result, caught = pickle.loads(sealed[32:])
    for message, category in caught:
        warnings.warn(message, category, stacklevel=3)
    return result


def _sealed(digest: str, compute: Callable[[], Any]) -> bytes:
    """Return the pickled result and warnings behind a checksum, since damage can load quietly."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = compute()
    payload = pickle.dumps((result, [(str(w.message), w.category) for w in caught]), protocol=5)
    return hashlib.sha256(payload).digest() + payload


def _is_intact(sealed: Any) -> bool:
    return (
        isinstance(sealed, bytes)
        and hashlib.sha256(memoryview(sealed)[32:]).digest() == sealed[:32]
    )


def fingerprint(value: Any) -> str:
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

    def persistent_id(self, obj: Any) -> Any:
        if isinstance(obj, np.ndarray) and not obj.dtype.hasobject:
            digest, rows = hashlib.sha256(), np.atleast_1d(obj)
            step = 2**22 // max(rows[:1].nbytes, 1) + 1
            for start in range(0, len(rows), step):
                digest.update(rows[start : start + step].tobytes())
            return f"{obj.dtype} {obj.shape} {digest.hexdigest()}"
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

    def _user_code(self, obj: Any) -> Any:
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


def _unwrap(member: Any) -> Any:
    return member.fget if isinstance(member, property) else getattr(member, "__func__", member)


def _is_content(name: str, member: Any) -> bool:
    """Tell a class's methods and constants from the bookkeeping that Python and libraries add."""
    if isinstance(member, types.FunctionType):
        return not _is_library(member.__module__) and member.__code__.co_filename != "<string>"
    return not name.startswith(("__", "_abc", "_sklearn")) and not hasattr(member, "__get__")


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
