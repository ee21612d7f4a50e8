"""Time and memory as the rows grow to ten million. The memory figures need Linux."""

import argparse
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
from _common import best_time, few_label_accuracy, release
from dask import delayed
from distributed import LocalCluster

from contrastive_sklearn import PositivePairEigenbasis
from contrastive_sklearn.pairs import GroupPairs

BLOCK = 100_000
GROUP_SIZE = 4


def block(number):
    """Return rows of 50 columns in ten overlapping classes, as replicates, and their labels."""
    centres = np.random.default_rng(0).normal(size=(10, 50)) * 0.6
    rng = np.random.default_rng([1, number])
    y = rng.integers(10, size=BLOCK // GROUP_SIZE)
    shared = centres[y] + 0.5 * rng.normal(size=(len(y), 50))
    X = np.repeat(shared, GROUP_SIZE, axis=0) + rng.normal(size=(BLOCK, 50))
    return X.astype(np.float32), np.repeat(y, GROUP_SIZE)


def private_bytes():
    """Return the own memory of this process and its workers, without the pages of a memmap."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(info.rss - info.shared for info in (p.memory_info() for p in processes))


def read_block(path, number):
    return np.fromfile(path, "f4", BLOCK * 50, offset=number * BLOCK * 200).reshape(BLOCK, 50)


@contextmanager
def stored(n_rows, storage):
    """Yield the rows as an array, a memmap, or a Dask array on a cluster of two processes."""
    with tempfile.TemporaryDirectory() as folder:
        path, numbers = Path(folder, "X"), range(n_rows // BLOCK)
        with path.open("wb") as file:
            for number in numbers:
                block(number)[0].tofile(file)
        if storage != "cluster":
            X = np.memmap(path, "f4", "r", 0, (n_rows, 50))
            yield np.array(X) if storage == "array" else X
            return
        with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
            read = delayed(read_block)
            blocks = [da.from_delayed(read(path, i), (BLOCK, 50), "f4") for i in numbers]
            with cluster.get_client():
                yield da.concatenate(blocks)


def fit(method, n_rows, storage):
    """Fit and return the seconds, the peak bytes above the input, and the few-label accuracy."""
    model = METHODS[method]().set_params(random_state=0)
    groups = np.arange(n_rows, dtype=np.int32) // GROUP_SIZE if method == "groups" else None
    with stored(n_rows, storage) as X:
        before = peak = private_bytes()
        with ThreadPoolExecutor(1) as watcher:
            done = threading.Event()

            def watch():
                nonlocal peak
                while not done.wait(0.1):
                    peak = max(peak, private_bytes())

            watching = watcher.submit(watch)
            try:
                seconds, _ = best_time(lambda: model.fit(X, groups=groups), 1)
            finally:
                done.set()
            watching.result()
    (A, y), (B, y_test) = block(0), block(10**6)
    Z, Z_test = model.transform(A[:8000:4]), model.transform(B[::4])
    return seconds, peak - before, few_label_accuracy(Z, y[:8000:4], Z_test, y_test[::4])


METHODS = {
    "defaults": PositivePairEigenbasis,
    "every-row": lambda: PositivePairEigenbasis(subsample=None),
    "unblended": lambda: PositivePairEigenbasis(blend=0, subsample=200_000),
    "released": lambda: release().PositivePairEigenbasis(),
    "groups": lambda: PositivePairEigenbasis(pairs=GroupPairs()),
}
CASES = [
    *((method, 100_000, "array") for method in ("defaults", "groups")),
    *((method, 1_000_000, "array") for method in METHODS),
    ("every-row", 1_000_000, "cluster"),
    *product(("defaults", "groups"), [10_000_000], ("memmap", "cluster")),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--most-rows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    for method, n_rows, storage in CASES:
        if method not in arguments.methods or n_rows > arguments.most_rows:
            continue
        # A new process for each case, so that none inherits another's memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, extra, accuracy = fresh.submit(fit, method, n_rows, storage).result()
        print(
            f"{method:10}{n_rows:>11,} rows, {storage:8}{seconds:7.1f} s "
            f"{extra / 1e6:6.0f} MB above the input, accuracy {accuracy:.1f}",
            flush=True,
        )
