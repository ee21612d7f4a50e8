"""Calls that leave an estimator as it was if they fail, and that no underflow stops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
T = TypeVar("T")


def without_underflow(function: Callable[P, T]) -> Callable[P, T]:
    """Let tiny kernel values and probabilities become zero, even under `np.seterr(all="raise")`."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with np.errstate(under="ignore"):
            return function(*args, **kwargs)

    return call


@contextmanager
def all_or_nothing(estimator: object) -> Iterator[None]:
    """Put back the estimator's attributes if the block fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        # The attributes are not cleared first, since another thread may be reading them.
        vars(estimator).update(before)
        for name in vars(estimator).keys() - before.keys():
            delattr(estimator, name)
        raise
