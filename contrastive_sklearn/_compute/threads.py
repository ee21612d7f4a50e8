"""Use of all cores on work that mixes matrix products with element-wise steps.

NumPy runs element-wise steps on one core, and NumPy and SciPy each bring a BLAS whose idle threads
spin against the other's. So blocks are shared out among threads that each use a serial BLAS.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from typing import TypeVar

from joblib import effective_n_jobs
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from .chunks import slices

T = TypeVar("T")
R = TypeVar("R")

#: Matrices up to this order are factorised about as fast by one thread as by several.
SMALL = 1500

#: Inside `own_threads`, the number of threads that BLAS was allowed before.
_allowed: ContextVar[int | None] = ContextVar("allowed", default=None)


def thread_map(
    function: Callable[[T], R], items: Iterable[T], allowed: bool = True, n_jobs: int | None = None
) -> Iterator[R]:
    """Yield `function(item)` in order, on `n_jobs` threads or as many as BLAS is allowed."""
    items = list(items)
    n_threads = 1
    if allowed and len(items) > 1 and _may_limit():
        n_threads = _n_threads() if n_jobs is None else effective_n_jobs(n_jobs)
        if len(items) < n_threads:  # BLAS may use the cores better, unless it is held back.
            n_threads = len(items) if n_jobs or _allowed.get() else 1
    if n_threads == 1:
        yield from map(function, items)
        return
    config = get_config()

    def call(item: T) -> R:
        with config_context(**config):
            return function(item)

    # Items run in waves. That bounds the results held, and lifts the BLAS limit before each yield.
    wave = 8 * n_threads
    for start in range(0, len(items), wave):
        with serial_pool(n_threads) as pool:
            results = list(pool.map(call, items[start : start + wave]))
        yield from results


@contextmanager
def serial_pool(n_threads: int) -> Iterator[ThreadPoolExecutor]:
    """Open a pool of threads that, if this is the main thread, each use serial BLAS and OpenMP."""
    # MKL and OpenMP keep a limit for each thread, so each worker sets its own. Other libraries keep
    # one for the process, which this thread restores.
    limit = partial(_libraries().limit, limits=1) if _may_limit() else nullcontext
    with limit(), ThreadPoolExecutor(n_threads, initializer=limit) as pool:
        yield pool


def even_slices(n_rows: int, most: int, step: int) -> Iterator[slice]:
    """Yield slices of about `most` rows at most, in whole steps, that keep all threads busy."""
    n_threads = _n_threads() if n_rows > step and _may_limit() else 1
    n_parts = -(-max(n_rows, 1) // (most * n_threads)) * n_threads
    return slices(n_rows, -(-max(n_rows, 1) // (n_parts * step)) * step)


@contextmanager
def own_threads(condition: bool = True) -> Iterator[None]:
    """Keep BLAS serial for a series of steps, but let `thread_map` use threads.

    After one threaded product, BLAS's idle threads would spin on the cores for the next few steps.
    """
    token = _allowed.set(_n_threads() if condition and _may_limit() else _allowed.get())
    try:
        with serial_if(condition):
            yield
    finally:
        _allowed.reset(token)


def serial_if_small(order: int) -> AbstractContextManager[object]:
    """Return a context that keeps BLAS on one thread, if matrices of this order are small."""
    return serial_if(order <= SMALL)


def serial_if(condition: bool) -> AbstractContextManager[object]:
    """Return a context that keeps BLAS on one thread, if the condition holds."""
    return _blas().limit(limits=1) if condition and _may_limit() else nullcontext()


def _n_threads() -> int:
    return _allowed.get() or min((library["num_threads"] for library in _blas().info()), default=1)


def _may_limit() -> bool:
    # The limit may be global to the process, so concurrent threads would restore it out of order.
    return threading.current_thread() is threading.main_thread()


def _blas() -> ThreadpoolController:
    return _libraries().select(user_api="blas")


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
