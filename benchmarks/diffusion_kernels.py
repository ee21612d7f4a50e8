"""Support vector machines with the Hamming kernel on DNA and the simplex kernel on word counts.

Every kernel gets the same folds and the same values of C, and the same number of bandwidths.
Test rows are scored only with the setting that the training rows chose.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import euclidean_distances, linear_kernel
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.svm import SVC

from contrastive_sklearn.diffusion import DiffusionKernel, Hamming, Heat, Simplex


def accuracy(K, y, train, test, penalties):
    fit, held_out = K[np.ix_(train, train)], K[np.ix_(test, train)]
    models = (SVC(C=C, kernel="precomputed").fit(fit, y[train]) for C in penalties)
    return [model.score(held_out, y[test]) for model in models]


def report(name, kernels, y, splits, penalties, n_folds):
    """Print the mean test accuracy of the best setting of each split, by `n_folds` of 3 folds."""
    best = [(-1.0, None, 0.0, "")] * len(splits)
    for label, K in kernels:
        for i, (train, _) in enumerate(splits):
            folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(train, y[train]))
            scores = [accuracy(K, y, train[a], train[b], penalties) for a, b in folds[:n_folds]]
            for C, score in zip(penalties, np.mean(scores, axis=0), strict=True):
                if score > best[i][0]:
                    best[i] = score, K, C, f"{label}, C={C}"
    pairs = zip(best, splits, strict=True)
    scores = [100 * accuracy(K, y, *split, [C])[0] for (_, K, C, _), split in pairs]
    print(f"  {name}: {np.mean(scores):.1f} ± {np.std(scores):.1f} ({best[0][3]})", flush=True)


def rbf(X, factors):
    squared = euclidean_distances(X, squared=True)
    gamma = 1 / squared.mean()
    return ((f"gamma={f * gamma:.3g}", np.exp(-f * gamma * squared)) for f in factors)


def diffusion(space, X, scales):
    for scale in scales:
        yield f"scale={scale}", DiffusionKernel(space, Heat(scale=scale), normalize=True)(X)


def splice(folder):
    data = np.load(folder / "splice.npz")
    one_hot, y = data["X"].astype(float), data["y"]
    letters = one_hot.reshape(len(y), 60, 4)
    codes = np.where(letters.any(axis=2), letters.argmax(axis=2), 4)  # 4 marks an ambiguous letter.
    splits = list(StratifiedShuffleSplit(3, test_size=0.3, random_state=0).split(codes, y))
    print("splice")
    for name, kernels in [
        ("linear", [("one-hot", linear_kernel(one_hot) / 60)]),
        ("RBF", rbf(one_hot, (0.25, 0.5, 1, 2, 4))),
        ("Hamming", diffusion(Hamming(5), codes, (0.75, 0.875, 1, 1.125, 1.25))),
    ]:
        report(name, kernels, y, splits, (0.3, 1, 3, 10), n_folds=3)


def reuters(folder):
    data = np.load(folder / "reuters_r8.npz")
    counts, y = sparse.csr_array(data["X"]), data["y"]
    splits = [(np.flatnonzero(~data["is_test"]), np.flatnonzero(data["is_test"]))]
    tfidf = TfidfTransformer().fit(counts[splits[0][0]]).transform(counts)
    print("reuters_r8")
    for name, kernels in [
        ("tf-idf linear", [("tf-idf", linear_kernel(tfidf))]),
        ("tf-idf RBF", rbf(tfidf, (0.25, 0.5, 1))),
        ("simplex", diffusion(Simplex(), counts, (0.9, 1, 1.1))),
        (
            "Lafferty-Lebanon",
            diffusion(Simplex(form="lafferty-lebanon"), counts, (1, 2, 4)),
        ),
    ]:
        report(name, kernels, y, splits, (1, 3, 10), n_folds=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data
    splice(folder)
    reuters(folder)
