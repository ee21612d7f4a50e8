"""The parameters that the first chunk of a stream fixes, and the refusal of a later change."""

from collections.abc import Iterator, Mapping
from pickle import PicklingError
from typing import Any, TypeAlias

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._storage import Estimator
from .._utils import fingerprint

Settings: TypeAlias = dict[str, object]


def settings_of(estimator: Estimator, *names: str) -> Settings:
    """Return these parameters taken apart, so that a nested `set_params` cannot change them."""
    values = {name: getattr(estimator, name) for name in names}
    filled = {k: estimator._default_for(k) if v is None else v for k, v in values.items()}
    return {key: leaf for name, value in filled.items() for key, leaf in _leaves(name, value)}


def refuse_changes(before: Settings | None, now: Settings) -> None:
    """Refuse settings that differ. Older releases recorded none, and had fewer parameters."""
    changed = [key for key in before or {} if before and not _same(before[key], now.get(key))]
    if outermost := [key for key in changed if key.rpartition("__")[0] not in changed]:
        raise ValueError(
            f"{', '.join(outermost)} changed since the first chunk, but what was fitted so far "
            "depends on the earlier value. Set it back to go on, or start afresh with a clone."
        )


def _leaves(key: str, value: Any) -> Iterator[tuple[str, object]]:
    """Yield the parts of a value by their nested names, and the outline of what holds them."""
    if hasattr(value, "get_params") and not isinstance(value, FrozenEstimator | type):
        outline, parts = type(value).__name__, value.get_params(deep=False)
    elif isinstance(value, Mapping):
        outline, parts = ", ".join(sorted(map(str, value))), value
    elif isinstance(value, list | tuple) and len(value) <= 100:  # A longer list holds data.
        outline, parts = str(len(value)), dict(enumerate(value))
    else:
        outline, parts = value, {}
    yield key, outline
    for name, part in parts.items():
        yield from _leaves(f"{key}__{name}", part)


def _same(a: object, b: object) -> bool:
    if a is b or (np.isscalar(a) and np.isscalar(b) and a == b):
        return True
    try:
        return fingerprint(a) == fingerprint(b)
    except (PicklingError, TypeError, AttributeError):  # A lambda equals only itself.
        return False
