"""Time and memory as the rows grow to ten million. Memory is read from Linux's /proc."""

import argparse
import re
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from _common import few_label_accuracy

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
    """Return the process's own memory, which leaves out the pages of a memmap."""
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def fit(n_rows, pairs, storage, folder):
    """Fit and return the seconds, the peak bytes above the input, and the few-label accuracy."""
    shape = (n_rows, 50)
    X = (
        np.empty(shape, "f4")
        if storage == "array"
        else np.memmap(folder / "X", "f4", "w+", 0, shape)
    )
    for i in range(n_rows // BLOCK):
        X[i * BLOCK : (i + 1) * BLOCK] = block(i)[0]
    if storage == "dask":
        import dask.array as da

        X = da.from_array(X, chunks=(BLOCK, 50), name=False, asarray=False)
    groups = None if pairs is None else np.arange(n_rows, dtype=np.int32) // GROUP_SIZE
    before = peak = private_bytes()
    done = threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.02):
            peak = max(peak, private_bytes())

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    model = PositivePairEigenbasis(pairs=pairs, random_state=0).fit(X, groups=groups)
    seconds = time.perf_counter() - start
    done.set()
    (A, y), (B, y_test) = block(0), block(10**6)
    Z, Z_test = model.transform(A[:8000:4]), model.transform(B[:8000:4])
    return seconds, peak - before, few_label_accuracy(Z, y[:8000:4], Z_test, y_test[:8000:4])


if __name__ == "__main__":
    CASES = {
        "100k": (100_000, "array"),
        "1m": (1_000_000, "array"),
        "1m-dask": (1_000_000, "dask"),
        "10m": (10_000_000, "memmap"),
        "10m-dask": (10_000_000, "dask"),
    }
    SOURCES = {"defaults": None, "groups": GroupPairs()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--pairs", nargs="+", choices=SOURCES, default=list(SOURCES))
    arguments = parser.parse_args()
    for source in arguments.pairs:
        for case in arguments.cases:
            n_rows, storage = CASES[case]
            # A new process for each case, so that none inherits another's memory.
            fresh = ProcessPoolExecutor(1, get_context("spawn"))
            with tempfile.TemporaryDirectory() as folder, fresh:
                job = fresh.submit(fit, n_rows, SOURCES[source], storage, Path(folder))
                seconds, extra, accuracy = job.result()
            print(
                f"{source:9}{n_rows:>11,} rows, {storage:7}{seconds:7.1f} s "
                f"{extra / 1e6:6.0f} MB above the input, accuracy {accuracy:.1f}",
                flush=True,
            )
