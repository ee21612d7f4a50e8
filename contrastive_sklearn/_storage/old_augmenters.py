"""Converters of the parts of augmenters that formats 1 and 2 stored."""

from .records import Old, State, build, converts


@converts("column_view")
def _lazy_columns(old: Old) -> object:
    return build("lazy_columns", **vars(old))


@converts("likelihood_adapter")
def _adapter(old: Old) -> object:
    return build("augmenter_adapter", **vars(old))


@converts("mixture_table")
def _empty_table(old: Old) -> object:
    """Leave it as it is. It has no attributes, and `_multinomial_sampling` discards it."""
    return old


@converts("MultinomialSampling")
def _multinomial_sampling(state: State) -> None:
    state["_table"] = {}
