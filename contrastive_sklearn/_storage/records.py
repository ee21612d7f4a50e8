"""The stored form of private objects, which does not depend on their names or modules.

Each private class that a fitted model can hold has a *kind*, given by `stored_as`. An instance is
stored as a record: a dict of its attributes, with the kind under "__kind__". So a class can be
renamed or moved freely, while its kind and the names of its attributes are part of the format.

Kinds that begin with "neural." belong to networks. Containers of torch and skorch refer to those
objects, so they cannot be replaced by records; pickle creates them through `load` instead.
"""

import copyreg
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeAlias, TypeVar

#: Raise this, and add a reader of the last format, when stored attributes change their meaning.
FORMAT_VERSION = 2

State: TypeAlias = dict[str, Any]
C = TypeVar("C", bound=type)

_KIND = "__kind__"
_CLASSES: dict[str, type] = {}
_KINDS: dict[type, str] = {}


def stored_as(kind: str) -> Callable[[C], C]:
    """Return a decorator that gives a private class its kind."""

    def register(cls: C) -> C:
        _CLASSES[kind], _KINDS[cls] = cls, kind
        copyreg.pickle(cls, lambda obj: (load, (kind, FORMAT_VERSION), obj.__getstate__()))
        return cls

    return register


def publish(namespace: State) -> None:
    """Make pickles name what a folder's `__all__` lists by that folder, not by a private module."""
    folder = namespace["__name__"]
    for name in namespace["__all__"]:
        if namespace[name].__module__.startswith(f"{folder}."):
            namespace[name].__module__ = folder


def load(kind: str, version: int) -> object:
    """Return an instance of a kind, without attributes. Pickles name this function."""
    check_format(version, "model")
    return object.__new__(class_of(kind))


load.__module__ = __package__


def class_of(kind: str) -> type:
    """Return the class that has this kind."""
    if (folder := kind.partition(".")[0]) in ("datasets", "neural"):
        import_module(f"..{folder}", __package__)  # The package imports these only on demand.
    if kind not in _CLASSES:
        raise ValueError(
            f"This model holds a part of the kind {kind!r}, which the installed "
            "contrastive_sklearn does not know. Upgrade contrastive_sklearn to open it."
        )
    return _CLASSES[kind]


def check_format(version: int, owner: str) -> None:
    """Refuse something that a later release stored."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {owner} was stored in format {version}, but the installed contrastive_sklearn "
            f"reads formats up to {FORMAT_VERSION}. Upgrade contrastive_sklearn to open it."
        )


def build(kind: str, /, **state: object) -> object:
    """Return an instance of a kind with these stored attributes."""
    instance = load(kind, FORMAT_VERSION)
    getattr(instance, "__setstate__", vars(instance).update)(state)
    return instance


def pack(state: State) -> State:
    """Return the state with records in place of private objects."""

    def to_record(value: object, convert: Callable[[object], Any]) -> object:
        kind = _KINDS.get(type(value))
        if kind is None or kind.startswith("neural."):
            return value
        return {_KIND: kind, **convert(value.__getstate__() or {})}

    return _rewrite(state, to_record)


def unpack(state: State) -> State:
    """Return the state with private objects in place of records."""

    def from_record(value: object, convert: Callable[[object], Any]) -> object:
        if type(value) is dict and _KIND in value:
            return build(value.pop(_KIND), **value)
        return value

    return _rewrite(state, from_record)


def _rewrite(state: State, replace: Callable[[object, Callable[[object], Any]], object]) -> State:
    """Copy nested dicts, lists and tuples, passing each value to `replace` after its contents.

    A value that occurs twice is replaced once, so that what was shared stays shared.
    """
    done: dict[int, tuple[object, object]] = {}

    def convert(value: object) -> Any:
        if id(value) not in done:
            copy = value
            if type(value) is dict:
                copy = {key: convert(item) for key, item in value.items()}
            elif type(value) is list or type(value) is tuple:
                copy = type(value)(map(convert, value))
            # The value is kept too, since its id could otherwise be given to another object.
            done[id(value)] = value, replace(copy, convert)
        return done[id(value)][1]

    return convert(state)
