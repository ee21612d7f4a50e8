"""What every estimator of the package adds to scikit-learn's BaseEstimator."""

from collections.abc import Mapping
from inspect import isfunction
from typing import Any, Self

from sklearn.base import BaseEstimator

from .._utils import without_underflow
from . import format_1, records


class Estimator(BaseEstimator):
    """A BaseEstimator with a stable stored form and searchable None defaults."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        for name, method in list(vars(cls).items()):
            if isfunction(method) and (name[0] != "_" or name == "__call__"):
                setattr(cls, name, without_underflow(method))
        super().__init_subclass__(**kwargs)

    def _default_for(self, name: str) -> object:
        """Return a new instance of what None means for the parameter `name`, if anything."""
        return None

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A nested key works while its parent is still None, or is a dict.

        Parameters
        ----------
        **params : dict
            Parameters, with `parent__child` for nested ones.

        Returns
        -------
        self : object
            The estimator.
        """
        for parent in {key.partition("__")[0] for key in params if "__" in key}:
            if params.get(parent, getattr(self, parent, False)) is None:
                default = self._default_for(parent)
                if default is None:
                    raise ValueError(
                        f"Cannot set a parameter of `{parent}` on {type(self).__name__}, "
                        f"because `{parent}` is None. Set `{parent}` to an object first."
                    )
                params[parent] = default
            if isinstance(value := params.get(parent, getattr(self, parent, None)), Mapping):
                keys = [key for key in params if key.startswith(f"{parent}__")]
                params[parent] = {**value, **{k.partition("__")[2]: params.pop(k) for k in keys}}
        return super().set_params(**params)

    def _compact(self) -> None:
        """Drop, in place, the fitted state that `transform` and `predict` do not need."""

    def __getstate__(self) -> records.State:
        state = super().__getstate__()
        return {**state, **records.pack(_fitted(state)), "_format_version": records.FORMAT_VERSION}

    def __setstate__(self, state: records.State) -> None:
        state = dict(state)
        version = state.pop("_format_version", records.FORMAT_VERSION)
        records.check_format(version, type(self).__name__)
        state |= records.unpack(_fitted(state), version)
        if version == 1:
            state = format_1.upgrade(state)
        if version < records.FORMAT_VERSION:
            for name in records.CONVERTERS.keys() & {cls.__name__ for cls in type(self).__mro__}:
                records.CONVERTERS[name](state)
        super().__setstate__(state)


def _fitted(state: records.State) -> records.State:
    """Return the attributes that are not parameters. Parameters are stored as they were given."""
    return {name: value for name, value in state.items() if "_" in (name[0], name[-1])}
