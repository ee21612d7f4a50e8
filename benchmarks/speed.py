"""Speed against peers in one process, with quality beside every time."""

import tempfile

import numpy as np
from _common import best_time, few_label_accuracy, kernel_pca, load_pool, median_gamma, parse
from scipy import signal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.pairs import GroupPairs, TemporalPairs


def nystroem_pca(X):
    nystroem = Nystroem(gamma=median_gamma(X), n_components=1000, random_state=0)
    return make_pipeline(nystroem, PCA(64, svd_solver="covariance_eigh"))


def fit(data):
    """64 components of 20,000 MNIST rows. KernelPCA's dense solver is far slower than these two."""
    X, y, X_test, y_test = load_pool(data / "mnist.npz", 20000)
    contenders = {
        "PositivePairEigenbasis": (PositivePairEigenbasis(64, random_state=0), 3),
        "ContrastiveKernelPCA": (ContrastiveKernelPCA(64, random_state=0), 3),
        "Nystroem + PCA": (nystroem_pca(X), 3),
        "KernelPCA, randomized": (kernel_pca(X, 64, "randomized"), 2),
        "KernelPCA, arpack": (kernel_pca(X, 64, "arpack"), 1),
    }
    results = {}
    for name, (model, repeats) in contenders.items():
        seconds, _ = best_time(lambda model=model: model.fit(X), repeats)
        Z, Z_test = model.transform(X[:3000]), model.transform(X_test)
        results[name] = seconds, few_label_accuracy(Z, y[:3000], Z_test, y_test)
    peer = min(seconds for name, (seconds, _) in results.items() if name.startswith("KernelPCA"))
    for name, (seconds, accuracy) in results.items():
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
    """20,000 MNIST rows, and one row, with 1,000 landmarks."""
    X = load_pool(data / "mnist.npz", 20000)[0]
    for dtype in (np.float32, np.float64):
        X = X.astype(dtype)
        for name, model in [
            ("PositivePairEigenbasis", PositivePairEigenbasis(64, random_state=0).fit(X)),
            ("ContrastiveKernelPCA", ContrastiveKernelPCA(64, random_state=0).fit(X)),
            ("Nystroem + PCA", nystroem_pca(X).fit(X)),
        ]:
            many, _ = best_time(lambda model=model, X=X: model.transform(X))
            one, _ = best_time(lambda model=model, X=X: model.transform(X[:1]), 200)
            print(f"transform, {X.dtype}, {name:24}{many:6.3f} s, one row {1000 * one:.2f} ms")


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
    PARTS = {"fit": fit, "cache": cache, "transform": transform, "tica": tica}
    folder, chosen = parse(__doc__, PARTS)
    for part in chosen:
        PARTS[part](folder)
