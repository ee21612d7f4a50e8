"""Time the truncated linear models against GridSearchCV, and measure their memory.

python benchmarks/linear_models.py [ridge] [logistic] [sweep] [memory]
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit, StratifiedKFold
from sklearn.pipeline import Pipeline

from contrastive_sklearn import (
    LeadingComponents,
    TruncatedLogisticRegressionCV,
    TruncatedRidgeClassifierCV,
    TruncatedRidgeCV,
)

PENALTIES = np.geomspace(1e-4, 1e4, 40)


def make_task(n_rows):
    """Return 256 columns of unit variance that say less and less about 10 classes."""
    rng = np.random.default_rng(0)
    signal = 0.7 / np.sqrt(1 + np.arange(256) / 2)
    y = np.arange(n_rows) % 10
    noise = rng.normal(size=(n_rows, 256))
    return signal * rng.normal(size=(10, 256))[y] + np.sqrt(1 - signal**2) * noise, y


def seconds(model, X, y, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times)


def compare(name, model, plain, grid, X, y):
    """Time the model, and GridSearchCV in one process and on every core, with warm workers."""
    ours = seconds(model, X, y, repeats=3)
    pipe = Pipeline([("cut", LeadingComponents()), ("model", plain)])
    options = {"cv": model.cv, "scoring": model.scoring}
    GridSearchCV(pipe, {}, n_jobs=-1, **options).fit(X, y)
    peers = []
    for n_jobs in (1, -1):
        search = GridSearchCV(pipe, grid, n_jobs=n_jobs, **options)
        peers.append(seconds(search, X, y))
    dims = grid["cut__n_components"]
    theirs = search.cv_results_["mean_test_score"].reshape(len(dims), -1)
    gaps = np.abs(model.cv_scores_[np.searchsorted(model.dims_, dims)] - theirs)
    print(
        f"{name}: {model.cv_scores_.shape} in {ours:.3f} s; GridSearchCV {theirs.shape} in "
        f"{peers[0]:.1f} s, or {peers[1]:.1f} s with n_jobs=-1; {min(peers) / ours:.0f}x faster; "
        f"scores differ by {np.median(gaps):.1e} (median), {gaps.max():.1e} (most)"
    )


def ridge():
    X, y = make_task(160)
    model = TruncatedRidgeCV(alphas=PENALTIES, cv=KFold(5), scoring="neg_mean_squared_error")
    grid = {"cut__n_components": np.arange(16, 257, 16), "model__alpha": PENALTIES}
    compare("ridge", model, Ridge(), grid, X, np.eye(10)[y] - 0.1)


def logistic():
    X, y = make_task(160)
    dims = [4, 8, 16, 32, 64, 128, 256]
    model = TruncatedLogisticRegressionCV(
        dims=dims, Cs=PENALTIES, cv=StratifiedKFold(5), scoring="accuracy"
    )
    grid = {"cut__n_components": dims, "model__C": PENALTIES}
    with warnings.catch_warnings():  # The peer keeps its default max_iter, which only helps it.
        warnings.simplefilter("ignore", ConvergenceWarning)
        compare("logistic", model, LogisticRegression(), grid, X, y)


def sweep():
    """Every d and 40 penalties, trained on 160 rows and validated on 1,000."""
    X, y = make_task(1160)
    options = {"cv": PredefinedSplit([-1] * 160 + [0] * 1000), "refit": False}
    model = TruncatedRidgeCV(alphas=PENALTIES, scoring="neg_mean_squared_error", **options)
    print(f"sweep, ridge: {seconds(model, X, np.eye(10)[y] - 0.1):.2f} s")
    scores = []
    for tol in (1e-4, 1e-2):
        model = TruncatedLogisticRegressionCV(dims=range(1, 257), Cs=PENALTIES, tol=tol, **options)
        print(f"sweep, logistic, tol={tol}: {seconds(model, X, y):.2f} s")
        scores.append(model.cv_scores_)
    gaps = np.abs(scores[0] - scores[1])
    print(f"their accuracies differ by {gaps.mean():.4f} (mean), {gaps.max():.4f} (most)")


def memory():
    X, y = make_task(100_000)
    for model in (
        TruncatedRidgeClassifierCV(),
        TruncatedRidgeClassifierCV(cv=5),
        TruncatedLogisticRegressionCV(dims=[16, 256], Cs=3, cv=2),
    ):
        tracemalloc.start()
        elapsed = seconds(model, X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{model}: {peak / 2**20:.0f} MiB beside X's {X.nbytes / 2**20:.0f}, {elapsed:.0f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ridge, logistic, sweep, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    for name in parser.parse_args().parts or parts:
        if name not in parts:
            parser.error(f"unknown part {name!r}")
        parts[name]()
