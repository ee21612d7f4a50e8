"""Few-label accuracy against the unlabelled rows, and the graph's solver against SciPy."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from _common import best_time, kernel_pca, parse
from matplotlib.figure import Figure
from scipy import sparse
from scipy.sparse.linalg import eigsh, lobpcg
from sklearn.datasets import make_swiss_roll
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import NearestNeighbors, kneighbors_graph
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import PositivePairEigenbasis
from contrastive_sklearn._linalg import rough_eigenfunctions

SIZES = 1000, 2000, 5000, 10_000, 20_000, 60_000
N_TEST, PER_CLASS, DRAWS = 2000, 5, 20
#: KernelPCA holds a matrix of all rows against all.
MOST_KERNEL_PCA = 20_000


def mnist(data):
    with np.load(data / "mnist.npz") as file:
        return file["X"].astype(np.float32) / 255, file["y"]


def adult(data):
    table = pd.read_csv(data / "adult.csv.gz")
    y = table.pop("target").factorize()[0]
    return StandardScaler().fit_transform(pd.get_dummies(table).astype(np.float32)), y


def ours(pool, test):
    basis = PositivePairEigenbasis(random_state=0).fit(pool)
    return basis.transform(pool[: SIZES[0]]), basis.transform(test)


def umap(pool, test):
    from umap import UMAP

    model = UMAP(n_components=10, min_dist=0, init="pca", random_state=0).fit(pool)
    # Its own `transform` hangs on Adult, so a new row takes the median place of its neighbours.
    nearest = NearestNeighbors(n_neighbors=5).fit(pool).kneighbors(test)[1]
    return model.embedding_[: SIZES[0]], np.median(model.embedding_[nearest], axis=1)


def scaled_kernel_pca(pool, test):
    """Its columns get the same total variance as ours, which suits the classifier's penalty."""
    model = kernel_pca(pool, 64).fit(pool)
    Z, Z_test = model.transform(pool[: SIZES[0]]), model.transform(test)
    scale = 10 / np.sqrt(Z.var(axis=0).sum())
    return Z * scale, Z_test * scale


def accuracy(Z, Z_test, y, y_test):
    """Return the mean balanced accuracy. All pools share the labels of the smallest."""
    scores = []
    for rng in map(np.random.default_rng, range(DRAWS)):
        rows = np.ravel([rng.choice(np.flatnonzero(y == c), PER_CLASS, False) for c in set(y)])
        model = LogisticRegression(max_iter=1000).fit(Z[rows], y[rows])
        scores.append(balanced_accuracy_score(y_test, model.predict(Z_test)))
    return 100 * np.mean(scores)


def curves(data):
    """Print the scores, and save their picture as results/unlabelled_rows.png."""
    methods = {"PositivePairEigenbasis": ours, "UMAP": umap, "KernelPCA": scaled_kernel_pca}
    sets = {"MNIST: classes have gaps between them": mnist, "Adult: they have none": adult}
    figure = Figure((9, 3.6), dpi=100, layout="constrained")
    for ax, (title, load) in zip(figure.subplots(1, 2), sets.items(), strict=True):
        X, y = load(data)
        test, pool = np.split(np.random.default_rng(0).permutation(len(y)), [N_TEST])
        for name, method in methods.items():
            most = MOST_KERNEL_PCA if name == "KernelPCA" else len(pool)
            sizes = np.unique(np.minimum(SIZES, most))
            labels = y[pool[: SIZES[0]]], y[test]
            scores = [accuracy(*method(X[pool[:n]], X[test]), *labels) for n in sizes]
            print(f"{load.__name__:6}{name:24}", sizes, np.round(scores, 1), flush=True)
            ax.semilogx(sizes, scores, "o-", label=name)
        ax.set(title=title, xlabel="Unlabelled rows", ylim=(50, 100))
        ax.set_xticks(ticks := [1000, 5000, 20_000, 60_000], [f"{n:,}" for n in ticks])
    figure.axes[0].set_ylabel(f"Balanced accuracy, {PER_CLASS} labels a class")
    figure.axes[1].legend(frameon=False)
    Path("results").mkdir(exist_ok=True)
    figure.savefig("results/unlabelled_rows.png")


def graph_of(X):
    """Return the weights that mutual="graded" gives to 14 neighbours."""
    W = kneighbors_graph(X, 14, mode="distance")
    W.data = 1 / np.sqrt(W.data.reshape(-1, 14).argsort().argsort().ravel() + 1)
    W = sparse.csr_array(W)
    return W * W.T + 0.02 * (W * W + (W * W).T)


def solvers(data):
    """Time 80 slow functions on graphs of 20,000 rows. Errors are relative, in 1 − λ."""
    digits = PCA(50, random_state=0).fit_transform(mnist(data)[0][:20_000])
    start = np.random.default_rng(0).normal(size=(20_000, 88))

    def by_eigsh(S, tol):
        return 1 - eigsh(S.astype(np.float32), 81, which="LA", tol=tol, v0=start[:, 0])[0]

    def by_lobpcg(S):
        return 1 - lobpcg(S, start.copy(), maxiter=30)[0]

    for name, X in ("mnist", digits), ("swiss roll", make_swiss_roll(20_000, random_state=0)[0]):
        W = graph_of(X)
        scale = sparse.diags_array(W.sum(axis=1) ** -0.5)
        S = (scale @ W @ scale).tocsr()
        exact = 1 - eigsh(S, 81, which="LA", tol=1e-9)[0][-2::-1]
        runs = {
            "ours": partial(lambda W: rough_eigenfunctions(W, 80, 80)[0], W),
            "eigsh, 1e-2": partial(by_eigsh, S, 1e-2),
            "eigsh, 1e-4": partial(by_eigsh, S, 1e-4),
            "lobpcg": partial(by_lobpcg, S),
        }
        for solver, run in runs.items():
            seconds, mu = best_time(run, 2)
            error = np.quantile(np.abs(np.sort(mu)[1:81] / exact - 1), [0.5, 1]).round(3)
            print(f"{name:12}{solver:14}{seconds:.2f} s, median and largest error", error)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # UMAP and LOBPCG warn of their settings.
    PARTS = {part.__name__: part for part in (curves, solvers)}
    folder, chosen = parse(__doc__, PARTS)
    for part in chosen:
        PARTS[part](folder)
