"""Few-label accuracy of real pairs in time and on a graph."""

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
from contrastive_sklearn.pairs import GraphPairs, TemporalPairs


def watch(data):
    """Smartwatch exercises, tested on unseen subjects; pairs are consecutive windows."""
    file = np.load(data / "watch.npz")
    y, test = file["y"].astype(int), file["is_test"]
    X = StandardScaler().fit(file["X"][~test]).transform(file["X"])
    split = X[~test], y[~test], X[test], y[test]
    print(f"watch, KernelPCA      {measure(kernel_pca(X[~test]), *split):.1f}")
    for pairs in (None, TemporalPairs()):
        basis = PositivePairEigenbasis(256, pairs=pairs, random_state=0)
        accuracy = measure(basis, *split, groups=file["groups"][~test])
        print(f"watch, {'NeighborPairs' if pairs is None else 'TemporalPairs':14} {accuracy:.1f}")


def cora(data):
    """Cora's standard split. The graph is used in fit only; the validation nodes choose d and C."""
    file = np.load(data / "cora.npz")
    X, y = TfidfTransformer().fit_transform(file["X"]), file["y"]
    edges = sparse.coo_array((np.ones(len(file["edges"])), file["edges"].T), (len(y), len(y)))
    pairs = GraphPairs(edges, symmetrize=True)
    labelled = np.concatenate([file["idx_train"], file["idx_val"]])
    cv = PredefinedSplit(np.repeat([-1, 0], [len(file["idx_train"]), len(file["idx_val"])]))
    transformers = {
        "PCA": PCA(256, random_state=0),
        "KernelPCA": kernel_pca(X),
        "GraphPairs, defaults": PositivePairEigenbasis(256, pairs=pairs, random_state=0),
        "GraphPairs, every node a landmark, regularization=1": PositivePairEigenbasis(
            256, pairs=pairs, n_landmarks=len(y), regularization=1, random_state=0
        ),
    }
    for name, transformer in transformers.items():
        Z = transformer.fit_transform(X)
        model = TruncatedLogisticRegressionCV(cv=cv, refit=False).fit(Z[labelled], y[labelled])
        scores = [
            100 * model.score(Z[file[part]], y[file[part]]) for part in ("idx_val", "idx_test")
        ]
        print(f"cora, {name}: validation {scores[0]:.1f}, test {scores[1]:.1f}")


if __name__ == "__main__":
    PARTS = {"watch": watch, "cora": cora}
    folder, chosen = parse(__doc__, PARTS)
    for part in chosen:
        PARTS[part](folder)
