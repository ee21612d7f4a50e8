"""Time and memory as the rows grow to a hundred million. The memory figures need Linux."""

import argparse
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product
from multiprocessing import get_context

import dask.array as da
import numpy as np
import psutil
from _common import best_time, few_label_accuracy
from dask import delayed
from distributed import LocalCluster

from contrastive_sklearn import PositivePairEigenbasis
from contrastive_sklearn.pairs import GroupPairs

BLOCK = 100_000
GROUP_SIZE = 4


def block(number, width=50):
    """Return rows in ten overlapping classes, as replicates, and their labels."""
    centres = np.random.default_rng(0).normal(size=(10, width)) * 0.6 * (50 / width) ** 0.5
    rng = np.random.default_rng([1, number])
    y = rng.integers(10, size=BLOCK // GROUP_SIZE)
    shared = np.float32(centres[y] + 0.5 * rng.normal(size=(len(y), width)))
    X = np.repeat(shared, GROUP_SIZE, axis=0) + rng.standard_normal((BLOCK, width), np.float32)
    return X, np.repeat(y, GROUP_SIZE)


def private_bytes():
    """Return the own memory of this process and its workers, without the pages of a memmap."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(info.rss - info.shared for info in (p.memory_info() for p in processes))


@contextmanager
def stored(n_rows, storage):
    """Yield an array or memmap of 50 columns, or as a lazy Dask array of 10."""
    numbers = range(n_rows // BLOCK)
    if storage == "cluster":
        blocks = [da.from_delayed(delayed(block)(i, 10)[0], (BLOCK, 10), "f4") for i in numbers]
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
        with cluster, cluster.get_client():
            yield da.concatenate(blocks)
        return
    with tempfile.TemporaryFile() as file:
        for number in numbers:
            block(number)[0].tofile(file)
        X = np.memmap(file, "f4", "r", 0, (n_rows, 50))
        yield np.array(X) if storage == "array" else X


def watched(function, before):
    """Return the seconds that a call takes, and its peak memory above `before`, as text."""
    peak, done = before, threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.1):
            peak = max(peak, private_bytes())

    with ThreadPoolExecutor(1) as watcher:
        watching = watcher.submit(watch)
        try:
            seconds, _ = best_time(function, 1)
        finally:
            done.set()
        watching.result()
    return f"{seconds:7.1f} s {(peak - before) / 1e6:5.0f} MB"


def measure(method, n_rows, storage):
    """Return the cost of a fit and, on a cluster, of the means of all rows' features."""
    model = PositivePairEigenbasis(random_state=0, **METHODS[method])
    groups = np.arange(n_rows, dtype=np.int32) // GROUP_SIZE if method == "groups" else None
    with stored(n_rows, storage) as X:
        before = private_bytes()
        costs = f"fit {watched(lambda: model.fit(X, groups=groups), before)}"
        if storage == "cluster":
            costs += f", transform {watched(lambda: model.transform(X).mean(0).compute(), before)}"
    (A, y), (B, y_test) = block(0, X.shape[1]), block(10**6, X.shape[1])
    Z, Z_test = model.transform(A[:8000:4]), model.transform(B[::4])
    return f"{costs}, accuracy {few_label_accuracy(Z, y[:8000:4], Z_test, y_test[::4]):.1f}"


METHODS = {"defaults": {}, "every-row": {"subsample": None}, "groups": {"pairs": GroupPairs()}}
CASES = [
    *product(("defaults", "groups"), (10**5, 10**6), ["array"]),
    ("every-row", 10**6, "array"),
    ("defaults", 10**7, "memmap"),
    ("groups", 10**7, "memmap"),
    *product(["defaults"], (10**7, 10**8), ["cluster"]),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most-rows", type=int, default=10**8)
    most_rows = parser.parse_args().most_rows
    for method, n_rows, storage in (case for case in CASES if case[1] <= most_rows):
        # A new process for each case, so that none inherits another's memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            result = fresh.submit(measure, method, n_rows, storage).result()
        print(f"{method:10}{n_rows:>12,} rows, {storage:8}{result}", flush=True)
