"""Few-label accuracy of real pairs in time and on a graph."""

import warnings

import numpy as np
from _common import kernel_pca, measure, parse
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import (
    PositivePairEigenbasis,
    TruncatedLogisticRegressionCV,
)
from contrastive_sklearn.exceptions import PairsWarning
from contrastive_sklearn.pairs import (
    GraphPairs,
    ListedPairs,
    MixedPairs,
    NeighborPairs,
    TemporalPairs,
)


def watch(data):
    """Smartwatch exercises, tested on unseen subjects; pairs are consecutive windows."""
    file = np.load(data / "watch.npz")
    y, test = file["y"].astype(int), file["is_test"]
    X = StandardScaler().fit(file["X"][~test]).transform(file["X"])
    split = X[~test], y[~test], X[test], y[test]
    print(f"watch, KernelPCA {measure(kernel_pca(X[~test]), *split):.1f}")
    for pairs in (NeighborPairs(), TemporalPairs(), TemporalPairs([1, 2, 4, 8])):
        basis = PositivePairEigenbasis(256, pairs=pairs, random_state=0)
        accuracy = measure(basis, *split, groups=file["groups"][~test])
        print(f"watch, {pairs!r} {accuracy:.1f}")


def standard_split(Z, file):
    """Return the validation and test accuracy of a model tuned on the validation nodes."""
    y, labelled = file["y"], np.concatenate([file["idx_train"], file["idx_val"]])
    cv = PredefinedSplit(np.repeat([-1, 0], [len(file["idx_train"]), len(file["idx_val"])]))
    model = TruncatedLogisticRegressionCV(cv=cv, refit=False).fit(Z[labelled], y[labelled])
    return [100 * model.score(Z[file[part]], y[file[part]]) for part in ("idx_val", "idx_test")]


def graph_pairs(edges, n_nodes):
    adjacency = sparse.coo_array((np.ones(len(edges)), edges.T), (n_nodes, n_nodes))
    return GraphPairs(adjacency, symmetrize=True)


def cora(data):
    """Cora's standard split. The graph is used in fit only."""
    file = np.load(data / "cora.npz")
    X = TfidfTransformer().fit_transform(file["X"])
    pairs = graph_pairs(file["edges"], X.shape[0])
    transformers = {
        "PCA": PCA(256, random_state=0),
        "KernelPCA": kernel_pca(X),
        "GraphPairs, defaults": PositivePairEigenbasis(256, pairs=pairs, random_state=0),
        "GraphPairs, every node a landmark, regularization=1": PositivePairEigenbasis(
            256, pairs=pairs, n_landmarks=X.shape[0], regularization=1, random_state=0
        ),
    }
    for name, transformer in transformers.items():
        scores = standard_split(transformer.fit_transform(X), file)
        print(f"cora, {name}: validation {scores[0]:.1f}, test {scores[1]:.1f}")


def listed(data, n_seeds=5):
    """The standard splits with a part of the edges. Each seed draws the edges and the fit."""
    sources = {
        "ListedPairs": lambda edges, n_nodes: ListedPairs(edges),
        "ListedPairs and neighbours for all": lambda edges, n_nodes: MixedPairs(
            [ListedPairs(edges, fill=None), NeighborPairs()]
        ),
        "GraphPairs": graph_pairs,
    }
    warnings.filterwarnings("ignore", "GraphPairs leaves|The pairs form", PairsWarning)
    for name in ("cora", "citeseer"):
        file = dict(np.load(data / f"{name}.npz"))
        X, edges = TfidfTransformer().fit_transform(file["X"]), file["edges"]
        runs = [(0, "no pairs")] + [(m, kind) for m in (500, 2000, len(edges)) for kind in sources]
        for n_edges, kind in runs:
            scores = []
            for seed in range(n_seeds):
                some = np.random.default_rng(seed).permutation(edges)[:n_edges]
                pairs = sources[kind](some, X.shape[0]) if n_edges else None
                Z = PositivePairEigenbasis(256, pairs=pairs, random_state=seed).fit_transform(X)
                scores.append(standard_split(Z, file))
            (validation, test), spread = np.mean(scores, axis=0), np.std(scores, axis=0, ddof=1)[1]
            print(
                f"{name}, {n_edges} edges, {kind}: validation {validation:.1f}, "
                f"test {test:.1f} (deviation {spread:.1f})"
            )


if __name__ == "__main__":
    PARTS = {"watch": watch, "cora": cora, "listed": listed}
    folder, chosen = parse(__doc__, PARTS)
    for part in chosen:
        PARTS[part](folder)
