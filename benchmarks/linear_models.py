"""Measure the truncated linear models: time against GridSearchCV, memory, and hard cases.

python benchmarks/linear_models.py [PART ...] [--adult FILE]
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, load_digits
from sklearn.decomposition import PCA, KernelPCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from contrastive_sklearn import (
    LeadingComponents,
    TruncatedLogisticRegressionCV,
    TruncatedRidgeClassifierCV,
    TruncatedRidgeCV,
)
from contrastive_sklearn.exceptions import OutlierWarning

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


def solver():
    """The Newton solver alone: one dimension and the same penalties as LogisticRegressionCV."""
    options = {
        "Cs": np.geomspace(1e-3, 1e3, 10),
        "cv": StratifiedKFold(5),
        "scoring": "neg_log_loss",
    }
    for n_rows, width in [(160, 64), (160, 256), (2000, 64), (20_000, 64)]:
        X, y = make_task(n_rows)
        X = X[:, :width]
        ours = TruncatedLogisticRegressionCV(dims=[width], **options)
        line = f"solver, {n_rows} × {width}: {seconds(ours, X, y, 3):.2f} s"
        for name in ("lbfgs", "newton-cg", "newton-cholesky")[: 3 if X.size < 20_000 else 2]:
            peer = LogisticRegressionCV(solver=name, max_iter=1000, **options)
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                # One BLAS thread is often the faster for the peer, whose products are small.
                runs = [limited(threads, peer, X, y) for threads in (1, None)]
            gap = abs(peer.scores_[0].mean(axis=0).max() - ours.cv_scores_.max())
            line += f"; {name} {min(runs):.2f} s, best log loss within {gap:.0e}"
        print(line, flush=True)


def limited(threads, model, X, y):
    with threadpool_limits(threads):
        return seconds(model, X, y, 2)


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
        TruncatedRidgeClassifierCV(dims=[16, 256]),
        TruncatedRidgeClassifierCV(dims=[16, 256], cv=5),
        TruncatedLogisticRegressionCV(dims=[16, 256], Cs=3, cv=2),
    ):
        tracemalloc.start()
        elapsed = seconds(model, X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{model}: {peak / 2**20:.0f} MiB beside X's {X.nbytes / 2**20:.0f}, {elapsed:.0f} s")


def hard():
    """Few labels, a column in other units, and a code for a missing value."""
    X, y = load_diabetes(return_X_y=True)
    draws = [np.random.default_rng(seed).permutation(len(y)) for seed in range(100)]
    kernel = KernelPCA(64, kernel="rbf", random_state=0).fit_transform(scale(X))
    for name, F in {"columns": scale(X), "KernelPCA": kernel}.items():
        for model in (TruncatedRidgeCV(), RidgeCV()):
            r2 = np.array(
                [model.fit(F[i[:20]], y[i[:20]]).score(F[i[20:]], y[i[20:]]) for i in draws]
            )
            print(f"20 labels, {name}, {model}: R² {r2.mean():.2f}, worst {r2.min():.2f}")

    X, y = load_digits(return_X_y=True)
    F = PCA(32, random_state=0).fit_transform(X)
    for model in (TruncatedRidgeClassifierCV(), TruncatedLogisticRegressionCV()):
        results = []
        for seed in range(20):
            order = np.random.default_rng(seed).permutation(len(y))
            rows = np.append(order[np.unique(y[order], return_index=True)[1]], order[-1])
            results.append((model.fit(F[rows], y[rows]).score(F, y), model.n_components_))
        accuracies, dims = np.transpose(results)
        print(f"11 labels, {model}: {accuracies.mean():.2f}, d = 1 in {sum(dims == 1)} of 20")

    X = np.random.default_rng(0).normal(size=(600, 5))
    total = X[:, :4].sum(axis=1)
    coded = X.copy()
    coded[7, 0] = 999999
    for name, F in {"clean": X, "units": X * [1, 1, 1, 1, 1e4], "999999": coded}.items():
        for model, y in [
            (TruncatedRidgeCV(), total),
            (TruncatedRidgeClassifierCV(), total > 0),
            (TruncatedLogisticRegressionCV(), total > 0),
        ]:
            with warnings.catch_warnings(action="ignore", category=OutlierWarning):
                print(f"{name}, {model}: {model.fit(F[:200], y[:200]).score(F[200:], y[200:]):.2f}")


def probabilities(path):
    """The log loss on the adult table, one-hot and scaled, with 60 labels."""
    table = pd.read_csv(path)
    y = table.pop("target").to_numpy()
    X = scale(pd.get_dummies(table).to_numpy(float))
    results = []
    for seed in range(30):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y))[:5060], [60])
        rate = np.unique(y[train], return_counts=True)[1] / len(train)
        results.append([log_loss(y[test], np.tile(rate, (len(test), 1)))])
        for model in (TruncatedRidgeClassifierCV(), TruncatedLogisticRegressionCV()):
            proba = model.fit(X[train], y[train]).predict_proba(X[test])
            results[-1].append(log_loss(y[test], proba))
    losses = np.array(results)
    print("log loss of the base rate, ridge and logistic:", losses.mean(axis=0).round(3))
    print("worst:", losses.max(axis=0).round(3), "above base rate:", sum(losses > losses[:, :1]))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ridge, logistic, solver, sweep, memory, hard)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--adult", help="the adult table as CSV, to measure probabilities on")
    args = parser.parse_args()
    for name in args.parts or parts:
        if name not in parts:
            parser.error(f"unknown part {name!r}")
        parts[name]()
    if args.adult:
        probabilities(args.adult)
