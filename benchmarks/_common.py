"""What the benchmarks share: the command line, a timer, and the few-label yardstick."""

import argparse
import time
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import StandardScaler
from sklearn.utils.parallel import Parallel, delayed


def parse(description, parts):
    """Return the data folder and the chosen parts of a benchmark, by default all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown parts {sorted(unknown)}; choose from {list(parts)}")
    return arguments.data, arguments.parts or list(parts)


def best_time(function, repeats=3):
    """Return the shortest of several runs, in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_megabytes(function):
    """Return the most memory that NumPy and Python hold during a call, above what they held."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def median_times(functions, rounds):
    """Return each function's median seconds. They take turns, so that a drift affects all alike.

    Each is timed on its second call in a row, since a peer's idle threads spin for a while.
    """
    times = {name: [] for name in functions}
    for _ in range(rounds):
        for name, function in functions.items():
            function()
            times[name].append(best_time(function, 1)[0])
    return {name: float(np.median(seconds)) for name, seconds in times.items()}


def in_parallel(function, items):
    """Yield the results of untimed work in order, from one process for each core."""
    return Parallel(n_jobs=-1, return_as="generator")(delayed(function)(item) for item in items)


def load_pool(path, pool_size=6000):
    """Return scaled pool rows and labels, then up to 2,000 test rows and labels."""
    with np.load(path) as file:
        X, y = file["X"].astype(np.float32), file["y"].astype(int)
    shuffled = np.random.default_rng(0).permutation(len(y))
    test, rest = np.split(shuffled, [min(len(y) // 4, 2000)])
    pool = rest[:pool_size]
    scale = (lambda A: A / 255) if X.shape[1] == 784 else StandardScaler().fit(X[pool]).transform
    return scale(X[pool]), y[pool], scale(X[test]), y[test]


def median_gamma(X):
    """Return one over the median squared distance among 1,000 rows."""
    rows = np.random.default_rng(0).permutation(X.shape[0])[:1000]
    return 1 / np.median(pairwise_distances(X[rows]) ** 2)


def kernel_pca(X, n_components=256, solver="randomized"):
    """Return the baseline: RBF kernel PCA with the median bandwidth."""
    options = {"gamma": median_gamma(X), "eigen_solver": solver, "random_state": 0}
    return KernelPCA(n_components, kernel="rbf", **options)


def few_label_accuracy(Z, y, Z_test, y_test, per_class=10, draws=10):
    """Return the mean test accuracy, in percent, of ridge on a few labelled pool rows a class.

    Leave-one-out error chooses the penalty and the number of columns.
    """
    Z, Z_test = np.asarray(Z, dtype=float), np.asarray(Z_test, dtype=float)
    classes = np.arange(y.max() + 1)
    widths = np.unique(np.minimum(2 ** np.arange(2, 9), Z.shape[1]))
    hits = []
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        rows = np.ravel([rng.choice(np.where(y == c)[0], per_class, False) for c in classes])
        targets = (y[rows, None] == classes) - 1 / len(classes)
        fits = [_best_ridge(Z[rows, :width], targets) for width in widths]
        _, centre, weights = min(fits, key=lambda fit: fit[0])
        hits.append(((Z_test[:, : len(centre)] - centre) @ weights).argmax(axis=1) == y_test)
    return 100 * np.mean(hits)


def _best_ridge(Z, targets):
    """Return the least leave-one-out error over eleven penalties, and that model."""
    centre = Z.mean(axis=0)
    gram = (Z - centre) @ (Z - centre).T
    spectrum, axes = np.linalg.eigh(gram)
    fits = []
    for alpha in np.trace(gram) / min(Z.shape) * np.logspace(-3, 2, 11):
        inverse = axes / (spectrum + alpha) @ axes.T
        dual = inverse @ targets
        residuals = dual / (np.diag(inverse) - 1 / (alpha * len(Z)))[:, None]
        fits.append((np.sum(residuals**2), dual))
    error, dual = min(fits, key=lambda fit: fit[0])
    return error, centre, (Z - centre).T @ dual


def measure(transformer, X, y, X_test, y_test, **metadata):
    """Fit a transformer on the pool without labels, and return its few-label accuracy."""
    transformer.fit(X, **metadata)
    return few_label_accuracy(transformer.transform(X), y, transformer.transform(X_test), y_test)
