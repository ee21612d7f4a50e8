"""Dask arrays: blocks map to moments, which add up in a tree. Dask is imported only if used."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from joblib import cpu_count
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._compute import serial_pool, stack
from .._input import Rows, check_length, check_rows, float_dtype, is_dask
from .._linalg import Moments
from .._typing import Array, Matrix, issparse
from ..pairs import Links, Pairing, Part
from ._checks import LARGEST, blocks_of
from ._moment_pass import MomentPass
from ._projection import Projection

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from distributed import Client

T = TypeVar("T", Array, Moments)


@dataclass
class _Plan:
    """The links that start in a block, and the later rows that they reach.

    Without links, the block's worker finds them itself, under the block's `weights`.
    """

    links: list[Links]
    beyond: Array
    weights: Array | None = None


def check_lazily(
    X: Any,
    estimator: BaseEstimator | None = None,
    *,
    reset: bool = False,
    min_rows: int = 1,
    check: Callable[..., Matrix] = check_rows,
) -> Matrix:
    """Return checked rows. A Dask array gets blocks of whole rows, each checked as it is read."""
    if not is_dask(X):
        return check(X, estimator, reset=reset, min_rows=min_rows, largest=LARGEST)
    X = unwrapped(X)
    if X.ndim != 2 or not X.shape[1]:
        check(np.broadcast_to(0.0, X.shape), estimator, reset=reset)  # This refuses the shape.
    if estimator is not None:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    check_length(X.shape[0], min_rows)
    X = X.rechunk({0: tuple(size for size in X.chunks[0] if size), 1: -1})
    meta = np.empty((0, 0), X.dtype if X.dtype.kind in "biuf" else np.float64)
    return X.map_blocks(_check_block, check, np.cumsum((0, *X.chunks[0])), meta=meta)


def unwrapped(X: Any) -> Any:
    """Return the Dask array that X is, or that it wraps as an xarray, with its lengths known."""
    X = getattr(X, "data", X) if hasattr(X, "dims") else X
    if not hasattr(X, "numblocks"):
        raise ValueError(
            "Dask input must be an array. Convert a Dask data frame with "
            "`to_dask_array(lengths=True)`, and an xarray Dataset with `to_dataarray()`."
        )
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X


def _check_block(
    block: Matrix, check: Callable[..., Matrix], starts: Array, block_id: tuple[int, int]
) -> Matrix:
    return check(block, largest=LARGEST, first_row=starts[block_id[0]])


def join_columns(first: Matrix, second: Matrix) -> Matrix:
    """Return the columns of two matrices, of which one or both are Dask arrays, as one."""
    import dask.array as da

    if issparse(first) or issparse(second):
        raise ValueError(
            "A sparse matrix cannot go with a Dask array. Pass chunks of both to partial_fit."
        )
    joined = da.hstack([first, second]).rechunk({1: -1})
    # Joining turns sparse blocks into COO, and the check turns them back into CSR.
    return joined.map_blocks(check_rows, meta=np.empty((0, 0), joined.dtype))


def map_rows(project: Projection, X: Any) -> Any:
    """Return the lazy output for a Dask array of checked rows."""
    import dask

    width, shared = len(project.offset), dask.delayed(project, traverse=False)
    meta = np.empty((0, width), dtype=float_dtype(X))
    return X.map_blocks(_apply, shared, chunks=(X.chunks[0], (width,)), meta=meta)


def _apply(block: Matrix, project: Projection) -> Array:
    return project(block)


def sample(rows: Rows, seed: int, at_least: int = 0) -> Rows:
    """Return in memory a bounded sample of the rows, to fix landmarks and augmenters on."""
    size = max(int(np.clip(2**24 // rows.X.shape[1], 2048, 32768)), at_least)
    return draw(rows, size, np.random.default_rng([seed, 2]))


def draw(rows: Rows, size: int, rng: np.random.Generator) -> Rows:
    """Return in memory up to `size` rows, drawn by weight, with what belongs to them."""
    chosen, weights = rows._sample(size, rng)
    return rows._part(take(rows.X, chosen), chosen, weights)


def take(X: Matrix, rows: Array) -> Matrix:
    """Return the given sorted rows in memory, whether or not X is a Dask array."""
    if not is_dask(X):
        return X[rows]
    try:
        return _gather(X, rows).compute()
    except ValueError as error:
        refusal = error
    # Blocks fail in any order, so they are read again in turn to report the first faulty row.
    for _ in blocks_of(X):
        pass
    raise refusal


def sum_blocks(
    function: Callable[..., Array], X: Any, columns: list[Array], seed: list[int]
) -> Array:
    """Return the sum of function(block, *its parts of `columns`, rng). X in memory is one block."""
    if not is_dask(X):
        return function(X, *columns, np.random.default_rng(seed))
    import dask

    shared, bounds = dask.delayed(function, traverse=False), np.cumsum(X.chunks[0])[:-1]
    parts = zip(X.to_delayed().ravel(), *(np.split(c, bounds) for c in columns), strict=True)
    sums = [
        shared(block, *own, np.random.default_rng([*seed, i]))
        for i, (block, *own) in enumerate(parts)
    ]
    return _total(sums).compute()


def moments(
    task: MomentPass, pairing: Pairing, rows: Rows, seed: list[int], verbose: bool
) -> Moments:
    """Return the moments of all pairs. Each block has its own seed, whichever worker runs it."""
    import dask

    X: Any = rows.X
    blocks, bounds = X.to_delayed().ravel(), np.cumsum((0, *X.chunks[0]))
    shared, job = dask.delayed(task, traverse=False), dask.delayed(_block_moments)
    sums = []
    for number, part in enumerate(pairing.parts):
        held = dask.delayed(replace(part, share=1.0), traverse=False)
        plans: Iterable[_Plan | None]
        if part.pairs._is_local:
            plans = _local_plans(rows.weights, bounds, 1 + (part.pairs._joins == "neighbors"))
            total = rows._mass
        else:
            found = list(part.pairs._checked_links(rows, np.random.default_rng(seed)))
            plans = _plans(found, X, bounds, type(part.pairs).__name__)
            total = sum(links.weight.sum() for links in found)
        scale = 1.0 if len(pairing.parts) == 1 else part.share * rows._mass / total
        for i, (block, plan) in enumerate(zip(blocks, plans, strict=True)):
            if plan is not None:
                borrowed = _gather(X, plan.beyond) if len(plan.beyond) else None
                own = dask.delayed(plan, traverse=False)
                sums.append(job(shared, held, block, borrowed, own, scale, (*seed, number, i)))
    if not sums:
        raise ValueError(
            "No block of X holds two rows of positive weight, so there are no neighbours to pair. "
            "Use larger blocks, as with X.rechunk."
        )
    return _compute(_total(sums), len(blocks), verbose)


def _total(sums: list["Delayed"]) -> "Delayed":
    import dask

    while len(sums) > 1:
        sums = [dask.delayed(_add)(*sums[i : i + 4]) for i in range(0, len(sums), 4)]
    return sums[0]


def _compute(total: "Delayed", n_blocks: int, verbose: bool) -> Moments:
    import dask.threaded
    from dask.base import get_scheduler
    from tqdm.dask import TqdmCallback

    if verbose and (client := _active_client()) is not None:
        from distributed import progress

        result = client.compute(total)
        progress(result)
        return result.result()
    # If Dask's own threads fill the cores, BLAS threads beside them halve the speed.
    is_full = get_scheduler(collections=[total]) is dask.threaded.get and n_blocks >= cpu_count()
    with TqdmCallback(desc="Pairs and moments") if verbose else nullcontext():
        if not is_full or dask.config.get("pool", None):
            return total.compute()
        with serial_pool(dask.config.get("num_workers", None) or cpu_count()) as pool:
            return total.compute(pool=pool)


def _active_client() -> "Client | None":
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        return None


def _add(first: T, *others: T) -> T:
    return sum(others, first)


def _block_moments(
    task: MomentPass,
    part: Part,
    block: Matrix,
    borrowed: Matrix | None,
    plan: _Plan,
    scale: float,
    seed: tuple[int, ...],
) -> Moments:
    X = block if borrowed is None else stack([block, borrowed])
    rng = np.random.default_rng(seed)
    found = plan.links or part.pairs._checked_links(Rows(X, weights=plan.weights), rng)
    return task.run(X, [part], ((0, replace(s, weight=s.weight * scale)) for s in found), rng)


def _local_plans(weights: Array | None, bounds: Array, fewest: int) -> Iterator[_Plan | None]:
    """Yield a plan for each block that has at least the `fewest` rows of positive weight."""
    for start, stop in pairwise(bounds):
        own = None if weights is None else weights[start:stop]
        n_rows = stop - start if own is None else np.count_nonzero(own)
        yield _Plan([], np.empty(0, np.intp), own) if n_rows >= fewest else None


def _plans(found: list[Links], X: Any, bounds: Array, name: str) -> Iterator[_Plan | None]:
    """Yield a plan for each block in which some sets start."""
    by_block = []
    for links in found:
        home = np.searchsorted(bounds, links.members.min(axis=1), side="right") - 1
        counts = np.bincount(home, minlength=len(bounds) - 1)
        by_block.append(np.split(np.argsort(home, kind="stable"), np.cumsum(counts)[:-1]))
    for start, stop, *sets in zip(bounds[:-1], bounds[1:], *by_block, strict=True):
        own = [links._take(i) for links, i in zip(found, sets, strict=True) if len(i)]
        beyond = np.unique(np.concatenate([[], *(s.members[s.members >= stop] for s in own)]))
        if len(beyond) > max(2 * max(X.chunks[0]), 2**22 // X.shape[1]):
            raise ValueError(
                f"{name} pairs the block of rows {start:,} to {stop:,} with {len(beyond):,} rows "
                "of other blocks, which would gather much of X in one task. Sort the rows so that "
                "partners are close (by group, then time), or use larger blocks."
            )
        for links in own:
            outside = stop - start + np.searchsorted(beyond, links.members)
            links.members = np.where(links.members < stop, links.members - start, outside)
        yield _Plan(own, beyond.astype(np.intp)) if own else None


def _gather(X: Any, rows: Array) -> "Delayed":
    """Return, delayed, the given sorted rows; only those leave their blocks' workers."""
    import dask

    bounds = np.cumsum((0, *X.chunks[0]))
    parts = np.split(rows, np.searchsorted(rows, bounds[1:-1]))
    taken = [
        block[part - start]
        for block, part, start in zip(X.to_delayed().ravel(), parts, bounds[:-1], strict=True)
        if len(part)
    ]
    return dask.delayed(stack)(taken)
