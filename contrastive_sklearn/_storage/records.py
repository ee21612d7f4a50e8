"""The stored form of private objects, which does not depend on their names or modules.

Each private class that a fitted model can hold has a *kind*, given by `stored_as`. An instance is
stored as a record: a dict of its attributes, with the kind under "__kind__". So a class can be
renamed or moved freely, while its kind and the names of its attributes are part of the format.

Kinds that begin with "neural." are parts of a torch or skorch object, so they cannot be replaced by
records. Pickle creates them through `load` instead.
"""

import copyreg
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, TypeAlias, TypeVar

#: Raise this, and add converters from the last format, when stored attributes change their meaning.
FORMAT_VERSION = 3

State: TypeAlias = dict[str, Any]
C = TypeVar("C", bound=type)
F = TypeVar("F", bound=Callable[[Any], object])

_KIND = "__kind__"
CLASSES: dict[str, type] = {}
_KINDS: dict[type, str] = {}
#: For each kind or estimator that formats 1 and 2 stored in another way, what converts it.
CONVERTERS: dict[str, Callable[[Any], object]] = {}


def stored_as(kind: str) -> Callable[[C], C]:
    """Return a decorator that gives a private class its kind."""

    def register(cls: C) -> C:
        CLASSES[kind], _KINDS[cls] = cls, kind
        copyreg.pickle(cls, lambda obj: (load, (kind, FORMAT_VERSION), obj.__getstate__()))
        return cls

    return register


def converts(*names: str) -> Callable[[F], F]:
    """Return a decorator that registers a converter from formats 1 and 2.

    The converter of a kind takes an `Old` and returns the object that replaces it. The converter of
    an estimator, named by its class, changes the dict of its attributes in place. In both cases
    the objects among the attributes have been converted already.
    """

    def register(function: F) -> F:
        CONVERTERS.update(dict.fromkeys(names, function))
        return function

    return register


class Old:
    """The attributes of an object of format 1 or 2. Once they are set, it becomes its successor."""

    kind: str

    def __setstate__(self, state: State) -> None:
        vars(self).update(state)
        new = CONVERTERS[self.kind](self)
        # Pickle has handed out this object already, so it cannot be exchanged for the new one.
        self.__dict__ = dict(vars(new))
        self.__class__ = type(new)  # type: ignore[assignment]


def load(kind: str, version: int) -> Any:
    """Return an instance of a kind, without attributes. Pickles name this function."""
    check_format(version, "model")
    return object.__new__(class_of(kind, version))


@cache
def class_of(kind: str, version: int) -> type:
    """Return the class that receives the attributes of this kind, as a format stored them."""
    if version < FORMAT_VERSION and kind in CONVERTERS:
        return type("Old", (Old,), {"kind": kind})
    for folder in ("datasets", "neural"):  # The package imports these only on demand.
        if kind not in CLASSES:
            import_module(f"..{folder}", __package__)
    if kind not in CLASSES:
        raise ValueError(
            f"This model holds a part of the kind {kind!r}, which the installed "
            "contrastive_sklearn does not know. Upgrade contrastive_sklearn to open it."
        )
    return CLASSES[kind]


def check_format(version: int, owner: str) -> None:
    """Refuse something that a later release stored."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {owner} was stored in format {version}, but the installed contrastive_sklearn "
            f"reads formats up to {FORMAT_VERSION}. Upgrade contrastive_sklearn to open it."
        )


def build(kind: str, version: int = FORMAT_VERSION, /, **state: object) -> Any:
    """Return an instance of a kind with these stored attributes."""
    instance = load(kind, version)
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


def unpack(state: State, version: int) -> State:
    """Return the state with private objects in place of the records of a format."""

    def from_record(value: object, convert: Callable[[object], Any]) -> object:
        if type(value) is dict and _KIND in value:
            return build(value.pop(_KIND), version, **value)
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
