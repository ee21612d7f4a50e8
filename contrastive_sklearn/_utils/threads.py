"""Use of all cores on work that mixes matrix products with element-wise steps.

NumPy runs element-wise steps on one core, and NumPy and SciPy each bring a BLAS whose idle threads
spin against the other's. So blocks are shared out among threads that each use a serial BLAS.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TypeVar

from joblib import effective_n_jobs
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

#: Matrices up to this order are factorised about as fast by one thread as by several.
SMALL = 1500


def thread_map(
    function: Callable[[T], R], items: Iterable[T], allowed: bool = True, n_jobs: int | None = None
) -> Iterator[R]:
    """Yield `function(item)` in order, on `n_jobs` threads or as many as BLAS is allowed."""
    items = list(items)
    n_threads = 1
    if allowed and len(items) > 1 and _may_limit():
        n_threads = min((library["num_threads"] for library in _blas().info()), default=1)
        if n_jobs is not None:
            n_threads = min(effective_n_jobs(n_jobs), len(items))
    if n_threads == 1 or len(items) < n_threads:
        yield from map(function, items)
        return
    config = get_config()

    def call(item: T) -> R:
        with config_context(**config):
            return function(item)

    # Items run in waves. That bounds the results held, and lifts the BLAS limit before each yield.
    wave = 8 * n_threads
    for start in range(0, len(items), wave):
        with _blas().limit(limits=1), ThreadPoolExecutor(n_threads) as pool:
            results = list(pool.map(call, items[start : start + wave]))
        yield from results


def serial_if_small(order: int) -> AbstractContextManager[object]:
    """Return a context that keeps BLAS on one thread, if matrices of this order are small."""
    return serial_if(order <= SMALL)


def serial_if(condition: bool) -> AbstractContextManager[object]:
    """Return a context that keeps BLAS on one thread, if the condition holds."""
    return _blas().limit(limits=1) if condition and _may_limit() else nullcontext()


def _may_limit() -> bool:
    # The limit is global to the process, so concurrent threads would restore it out of order.
    return threading.current_thread() is threading.main_thread()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
