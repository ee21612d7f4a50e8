"""Speed against peers in one process, with quality beside every time."""

import tempfile
from functools import partial
from itertools import product

import numpy as np
from _common import (
    best_time,
    few_label_accuracy,
    kernel_pca,
    load_pool,
    median_gamma,
    median_times,
    parse,
    release,
)
from scipy import signal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.pairs import GroupPairs, TemporalPairs


def nystroem_pca(X):
    nystroem = Nystroem(gamma=median_gamma(X), n_components=1000, random_state=0)
    return make_pipeline(nystroem, PCA(64, svd_solver="covariance_eigh"))


def ours_and_released():
    """Return both closed-form estimators with their defaults, and the released eigenbasis."""
    return {
        "PositivePairEigenbasis": PositivePairEigenbasis(64, random_state=0),
        "ContrastiveKernelPCA": ContrastiveKernelPCA(64, random_state=0),
        "released eigenbasis": release().PositivePairEigenbasis(64, random_state=0),
    }


def small(data):
    """64 components of the digits, at the sizes at which people run a search."""
    digits = load_digits().data / 16
    for n_rows, rounds in [(600, 31), (1797, 9)]:
        X = digits[:n_rows]
        peers = {f"KernelPCA, {s}": kernel_pca(X, 64, s) for s in ("auto", "arpack", "randomized")}
        models = peers | ours_and_released()
        times = median_times({name: partial(m.fit, X) for name, m in models.items()}, rounds)
        for name, seconds in times.items():
            share = seconds / times["KernelPCA, auto"]
            print(f"{n_rows:5} rows, {name:24}{1000 * seconds:6.0f} ms {share:5.2f} of KernelPCA")


def fit(data):
    """64 components of 20,000 MNIST rows. KernelPCA's dense solver is far slower than these two."""
    X, y, X_test, y_test = load_pool(data / "mnist.npz", 20000)
    models = ours_and_released() | {"Nystroem + PCA": nystroem_pca(X)}
    times = median_times({name: partial(model.fit, X) for name, model in models.items()}, 5)
    for solver, repeats in [("randomized", 2), ("arpack", 1)]:
        models[name := f"KernelPCA, {solver}"] = kernel_pca(X, 64, solver)
        times[name] = best_time(partial(models[name].fit, X), repeats)[0]
    peer = min(seconds for name, seconds in times.items() if name.startswith("KernelPCA"))
    for name, seconds in times.items():
        Z, Z_test = models[name].transform(X[:3000]), models[name].transform(X_test)
        accuracy = few_label_accuracy(Z, y[:3000], Z_test, y_test)
        print(f"fit, {name:24}{seconds:6.2f} s {peer / seconds:5.1f}×  accuracy {accuracy:.1f}")


def cache(data):
    """Five values of `regularization` under `memory=` against one fit, on 20,000 MNIST rows."""
    X = load_pool(data / "mnist.npz", 20000)[0]
    basis = PositivePairEigenbasis(64, random_state=0)

    def sweep():
        with tempfile.TemporaryDirectory() as folder:
            for value in (0.005, 0.02, 0.05, 0.2, 0.5):
                clone(basis).set_params(memory=folder, regularization=value).fit(X)

    runs = [(best_time(lambda: basis.fit(X), 1)[0], best_time(sweep, 1)[0]) for _ in range(7)]
    one, five = np.median(runs, axis=0)
    print(f"one fit {one:.2f} s, five cached fits {five:.2f} s: {five / one:.2f} fits")


def transform(data):
    """20,000 rows and one row: of MNIST, and of generated tables on both sides of 32 columns."""
    rng = np.random.default_rng(0)
    sets = [load_pool(data / "mnist.npz", 20000)[0]]
    sets += [rng.normal(size=(20000, width)) for width in (200, 32, 8)]
    for rows, dtype in product(sets, (np.float32, np.float64)):
        X = rows.astype(dtype)
        models = {
            "PositivePairEigenbasis": PositivePairEigenbasis(64, random_state=0).fit(X),
            "ContrastiveKernelPCA": ContrastiveKernelPCA(64, random_state=0).fit(X),
            "Nystroem + PCA": nystroem_pca(X).fit(X),
        }
        many, one = (
            median_times({name: partial(m.transform, A) for name, m in models.items()}, rounds)
            for A, rounds in [(X, 3), (X[:1], 101)]
        )
        for name in models:
            print(
                f"transform, {X.shape[1]:3} columns, {X.dtype}, {name:24}{many[name]:6.3f} s, "
                f"one row {1000 * one[name]:.2f} ms"
            )


def slow_series(n_rows, rng):
    """Return 50 columns that mix autoregressive processes, from slow to white."""
    memory = np.concatenate([np.linspace(0.99, 0.5, 10), np.zeros(40)])
    sources = [
        signal.lfilter([(1 - a**2) ** 0.5], [1, -a], rng.normal(size=n_rows)) for a in memory
    ]
    return (np.column_stack(sources) @ np.linalg.qr(rng.normal(size=(50, 50)))[0]).astype("f4")


def tica(data):
    """100,000 pairs of 50 columns and the same 1,000 landmarks, against Nystroem + deeptime."""
    from deeptime.decomposition import TICA

    rng = np.random.default_rng(0)
    series = slow_series(200_000, rng)
    landmarks, gamma = series[rng.choice(100_000, 1000, replace=False)], median_gamma(series)
    options = {"landmarks": landmarks, "kernel_params": {"gamma": gamma}, "regularization": 0}

    def peer(X, is_series):
        F = Nystroem(gamma=gamma, n_components=1000).fit(landmarks).transform(X)
        pairs = F if is_series else (F[0::2], F[1::2])
        # deeptime's default cutoff, 1e-6, drops no direction of these features.
        model = TICA(lagtime=1, dim=64).fit(pairs).fetch_model()
        return np.sort(model.singular_values)[::-1][:32]

    A = rng.random((8192, 1000), dtype=np.float32)
    rate = 2 * A.size * 1000 / best_time(lambda: A @ A[:1000].T, 10)[0]
    for name, X, pairs, metadata in [
        ("separate pairs", series, GroupPairs(), {"groups": np.arange(200_000) // 2}),
        ("one series", series[:100_001], TemporalPairs(), {}),
    ]:
        ours = PositivePairEigenbasis(64, pairs=pairs, **options)
        seconds, _ = best_time(lambda ours=ours, X=X, m=metadata: ours.fit(X, **m))
        theirs, eigenvalues = best_time(lambda X=X, m=metadata: peer(X, not m), 2)
        error = np.abs(ours.eigenvalues_[:32] - eigenvalues).max()
        print(
            f"{name}: {seconds:.2f} s, Nystroem + TICA {theirs:.2f} s, {theirs / seconds:.1f}×; "
            f"32 eigenvalues within {error:.4f}"
        )
        # A later chunk of partial_fit is the moment pass and nothing else.
        seconds, _ = best_time(lambda ours=ours, X=X, m=metadata: ours.partial_fit(X, **m))
        needed = 2 * 100_000 * 1000**2 + 2 * X.size * 1000  # Two symmetric products; the kernel.
        share = needed / seconds / rate
        print(f"  moment pass {seconds:.2f} s: {share:.0%} of {rate / 1e9:.0f} GFLOP/s")


if __name__ == "__main__":
    PARTS = {"small": small, "fit": fit, "cache": cache, "transform": transform, "tica": tica}
    folder, chosen = parse(__doc__, PARTS)
    for part in chosen:
        PARTS[part](folder)
