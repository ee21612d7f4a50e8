"""Speed against peers in one process, with quality beside every time."""

import tempfile
import warnings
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
)
from scipy import signal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.manifold import SpectralEmbedding
from sklearn.pipeline import make_pipeline

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.pairs import GroupPairs, TemporalPairs


def nystroem_pca(X):
    nystroem = Nystroem(gamma=median_gamma(X), n_components=1000, random_state=0)
    return make_pipeline(nystroem, PCA(64, svd_solver="covariance_eigh"))


def ours():
    kinds = PositivePairEigenbasis, ContrastiveKernelPCA
    return {kind.__name__: kind(64, random_state=0) for kind in kinds}


def small(data):
    """64 components of the digits, at the sizes at which people run a search."""
    digits = load_digits().data / 16
    for n_rows, rounds in [(600, 31), (1797, 9)]:
        X = digits[:n_rows]
        peers = {f"KernelPCA, {s}": kernel_pca(X, 64, s) for s in ("auto", "arpack", "randomized")}
        models = peers | ours()
        times = median_times({name: partial(m.fit, X) for name, m in models.items()}, rounds)
        for name, seconds in times.items():
            ratio = times["KernelPCA, auto"] / seconds
            print(f"{n_rows:5} rows, {name:24}{1000 * seconds:6.0f} ms {ratio:5.2f}× KernelPCA")


def fit(data):
    """64 components of 20,000 MNIST rows. KernelPCA's dense solver is far slower than these two."""
    from umap import UMAP

    X, y, X_test, y_test = load_pool(data / "mnist.npz", 20000)
    graph = PositivePairEigenbasis(64, kernel="graph", blend=0, random_state=0)
    models = ours() | {"graph alone": graph, "Nystroem + PCA": nystroem_pca(X)}
    times = median_times({name: partial(model.fit, X) for name, model in models.items()}, 5)
    slow = {f"KernelPCA, {s}": kernel_pca(X, 64, s) for s in ("randomized", "arpack")}
    for solver in "amg", "lobpcg":  # ARPACK takes minutes.
        slow[f"SpectralEmbedding, {solver}"] = SpectralEmbedding(
            64, n_neighbors=10, eigen_solver=solver, random_state=0, n_jobs=-1
        )
    slow["UMAP"] = UMAP()  # Its first run compiles. With a seed it would use one core.
    times |= {name: best_time(partial(model.fit, X), 2)[0] for name, model in slow.items()}
    for name, model in (models | slow).items():
        accuracy = np.nan
        if hasattr(model, "transform") and name != "UMAP":  # Two columns do not suit ridge.
            Z, Z_test = model.transform(X[:3000]), model.transform(X_test)
            accuracy = few_label_accuracy(Z, y[:3000], Z_test, y_test)
        ratio = times[name] / times["graph alone" if "Spectral" in name else next(iter(models))]
        print(f"fit, {name:28}{times[name]:6.2f} s, {ratio:5.1f} of ours, accuracy {accuracy:.1f}")


def cache(data):
    """Five values of a parameter under `memory=` against one fit, on 20,000 MNIST rows."""
    X = load_pool(data / "mnist.npz", 20000)[0]
    basis = PositivePairEigenbasis(64, random_state=0)

    def sweep(name):
        with tempfile.TemporaryDirectory() as folder:
            for value in (0.02, 0.05, 0.2, 0.5, 0.8):
                clone(basis).set_params(memory=folder, **{name: value}).fit(X)

    runs = {name: partial(sweep, name) for name in ("regularization", "blend")}
    times = median_times(runs | {"one fit": partial(basis.fit, X)}, 3)
    for name, seconds in times.items():
        print(f"cache, {name:15}{seconds:.2f} s, {seconds / times['one fit']:.2f} fits")


def transform(data):
    """20,000 rows and one row: of MNIST, and of generated tables.

    The blend compares ranks by their L1 distance up to 32 columns, and uses ranks up to 256.
    """
    rng = np.random.default_rng(0)
    sets = [load_pool(data / "mnist.npz", 20000)[0]]
    sets += [rng.normal(size=(20000, width)) for width in (256, 64, 32, 8)]
    for rows, dtype in product(sets, (np.float32, np.float64)):
        X = rows.astype(dtype)
        models = {"ours": PositivePairEigenbasis(random_state=0), "Nystroem + PCA": nystroem_pca(X)}
        methods = {name: model.fit(X).transform for name, model in models.items()}
        many, one = (
            median_times({name: partial(method, A) for name, method in methods.items()}, rounds)
            for A, rounds in [(X, 3), (X[:1], 101)]
        )
        for name in models:
            print(
                f"transform, {X.shape[1]:3} columns, {X.dtype}, {name:16}{many[name]:6.3f} s, "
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
    warnings.simplefilter("ignore")  # LOBPCG warns that it has not reached its tolerance.
    PARTS = {"small": small, "fit": fit, "cache": cache, "transform": transform, "tica": tica}
    folder, chosen = parse(__doc__, PARTS)
    for part in chosen:
        PARTS[part](folder)
