"""Node classification on Cora and Citeseer with GraphSmoother and a linear model.

Every choice is made on the 500 validation nodes, which are never trained on. The test nodes are
scored once per method. Each file holds X, y, edges, idx_train, idx_val and idx_test.
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse, special
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, normalize

from contrastive_sklearn.diffusion import GraphSmoother, Heat, RegularizedLaplacian

FILTERS = [Heat(t) for t in (2, 4, 8)] + [RegularizedLaplacian(sigma) for sigma in (2, 3)]


def load(path):
    data = dict(np.load(path))
    n = len(data["y"])
    A = sparse.coo_array((np.ones(len(data["edges"])), tuple(data["edges"].T)), shape=(n, n))
    return (A + A.T).tocsr(), sparse.csr_array(data["X"]), data


def weigh(words, use_idf):
    return TfidfTransformer(use_idf=use_idf).fit_transform(words).astype(np.float32)


def accuracy(scores, data, part):
    nodes = data[f"idx_{part}"]
    return np.mean(scores[nodes].argmax(axis=1) == data["y"][nodes])


def ridge(Z, relative_alpha):
    """Return a ridge classifier whose penalty follows the variance of the labelled rows."""
    return RidgeClassifier(alpha=relative_alpha * float(Z.var(axis=0).sum()))


def calibrated_loss(scores, y):
    """Return the log loss at the best temperature, which is less noisy than accuracy."""
    scores = scores / scores.std()
    losses = (-special.log_softmax(c * scores, axis=1) for c in np.geomspace(0.5, 8, 60))
    return min(loss[np.arange(len(y)), y].mean() for loss in losses)


def plain(A, words, data):
    """Smooth the word vectors, scale them to unit length or not, and fit a linear model."""
    y, train, val, test = data["y"], data["idx_train"], data["idx_val"], data["idx_test"]
    nodes, trials = np.arange(len(y))[:, None], []
    for use_idf, g in product((True, False), FILTERS):
        smoothed = GraphSmoother(A, weigh(words, use_idf), g, tol=1e-3).fit_transform(nodes)
        for unit, Z in [(False, smoothed), (True, normalize(smoothed))]:
            ridges = [ridge(Z[train], alpha) for alpha in (0.3, 1, 3, 10)]
            for model in ridges + [LogisticRegression(C=C, max_iter=1000) for C in (1, 10, 100)]:
                scores = model.fit(Z[train], y[train]).decision_function(Z[val])
                trials.append((calibrated_loss(scores, y[val]), use_idf, g, unit, model))
    _, use_idf, g, unit, model = min(trials, key=lambda trial: trial[0])
    start = time.process_time()
    smoother = GraphSmoother(A, weigh(words, use_idf), g, tol=1e-3)
    pipe = make_pipeline(smoother, Normalizer() if unit else "passthrough", model)
    score = pipe.fit(nodes[train], y[train]).score(nodes[test], y[test])
    seconds = time.process_time() - start
    validation = pipe.score(nodes[val], y[val])
    print(f"  one model: validation {validation:.1%}, test {score:.1%}, {seconds:.2f} s of CPU")
    print(f"    {use_idf=}, {g}, {unit=}, {model}", flush=True)


def extended(A, words, data):
    """Also join nodes with similar words, smooth the predictions, and average the best models."""
    y, train = data["y"], data["idx_train"]
    nodes, trials = np.arange(len(y))[:, None], []
    similar = kneighbors_graph(weigh(words, True), 10, metric="cosine")
    for weight, use_idf, g in product((0, 0.03, 0.1), (True, False), FILTERS[1::2]):
        W = A + weight * (similar + similar.T)
        smoothed = GraphSmoother(W, weigh(words, use_idf), g, tol=1e-3).fit_transform(nodes)
        for Z, alpha in product((smoothed, normalize(smoothed)), (0.3, 1, 3, 10)):
            scores = ridge(Z[train], alpha).fit(Z[train], y[train]).decision_function(Z)
            scores = (scores - scores.mean()) / scores.std()
            # Correct and smooth: put the known labels back, and let confident nodes spread.
            confident = special.softmax(2 * scores, axis=1)
            confident[train] = np.eye(scores.shape[1])[y[train]]
            spread = GraphSmoother(W, confident, RegularizedLaplacian(1)).fit_transform(nodes)
            for final in (confident, normalize(spread, "l1")):
                trials.append((accuracy(final, data, "val"), final))
    trials.sort(key=lambda trial: -trial[0])
    mean = np.mean([final for _, final in trials[:20]], axis=0)
    validation, score = (accuracy(mean, data, part) for part in ("val", "test"))
    print(f"  best 20 of {len(trials)}: validation {validation:.1%}, test {score:.1%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data
    for name in ("cora", "citeseer"):
        print(name, flush=True)
        for method in (plain, extended):
            method(*load(folder / f"{name}.npz"))
