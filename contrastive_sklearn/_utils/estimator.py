"""What every estimator of the package adds to scikit-learn's BaseEstimator."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from sklearn.base import BaseEstimator

#: Raise this, and migrate in `Estimator.__setstate__`, when stored state changes meaning.
FORMAT_VERSION = 1


class Estimator(BaseEstimator):
    """A BaseEstimator with a format number in its pickles and searchable None defaults."""

    def _default_for(self, name: str) -> Any:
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

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(without_format(state, type(self).__name__))


def without_format(state: dict[str, Any], owner: str) -> dict[str, Any]:
    """Return a stored state less its format number, refusing one from a later release."""
    state = dict(state)
    version = state.pop("_format_version", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {owner} was stored in format {version}, but the installed contrastive_sklearn "
            f"reads formats up to {FORMAT_VERSION}. Upgrade contrastive_sklearn to open it."
        )
    return state


@contextmanager
def all_or_nothing(estimator: BaseEstimator) -> Iterator[None]:
    """Put back the estimator's attributes if the block fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise
