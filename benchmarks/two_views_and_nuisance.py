"""Retrieval between two views of MNIST, and few-label accuracy on unseen subjects."""

from functools import partial

import numpy as np
from _common import best_time, parse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import top_k_accuracy_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import PositivePairEigenbasis, TwoViewEigenbasis
from contrastive_sklearn.pairs import GroupPairs, TemporalPairs

PENALTY = 20
SEEDS = range(3)


def halves(data):
    """How often an image's right half is among the ten nearest to its left half, by cosine."""
    file = np.load(data / "mnist.npz")
    images, test = file["X"].reshape(-1, 28, 28), file["is_test"]

    def split(rows, size, seed):
        chosen = images[np.random.default_rng(seed).choice(np.flatnonzero(rows), size, False)]
        return [half.reshape(size, -1) / 255 for half in np.split(chosen, 2, axis=2)]

    for kernel in ("linear", "rbf"):
        hits, seconds = [], []
        for seed in SEEDS:
            model = TwoViewEigenbasis(kernel=kernel, random_state=seed)
            train = split(~test, 5000, seed)
            seconds.append(best_time(partial(model.fit, *train), 1)[0])
            similarity = cosine_similarity(*model.transform(*split(test, 1000, seed)))
            hits.append(100 * top_k_accuracy_score(np.arange(1000), similarity, k=10))
        print(
            f"halves, {kernel}: {np.mean(hits):.1f} {np.round(hits, 1)}, fit {min(seconds):.1f} s"
        )


def accuracy(Z, y, test, draws=10):
    """Return the mean test accuracy of LogisticRegression on five labelled pool rows a class."""
    hits = []
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        rows = np.ravel([rng.choice(np.flatnonzero(~test & (y == c)), 5, False) for c in set(y)])
        hits.append(LogisticRegression(max_iter=1000).fit(Z[rows], y[rows]).score(Z[test], y[test]))
    return 100 * np.mean(hits)


def subjects(data):
    """Accuracy on unseen subjects, without and with the penalty on the subjects of the pool."""
    for name, pairs, keys in [
        ("pair_har", TemporalPairs(), {"groups": "groups"}),
        ("pair_har", TemporalPairs(), {"groups": "groups", "times": "time"}),
        ("pair_har", None, {}),
        ("watch", TemporalPairs(), {"groups": "groups"}),
        ("pair_spoken_digits", GroupPairs(), {"groups": "groups"}),
    ]:
        file = np.load(data / f"{name}.npz")
        y, test = file["y"], file["is_test"]
        X = StandardScaler().fit(file["X"][~test]).transform(file["X"])
        metadata = {arg: file[key][~test] for arg, key in (keys | {"nuisance": "subject"}).items()}
        for penalty in (None, PENALTY):
            hits, seconds = [], []
            for seed in SEEDS:
                model = PositivePairEigenbasis(pairs=pairs, random_state=seed)
                model.set_params(nuisance_penalty=penalty)
                seconds.append(best_time(partial(model.fit, X[~test], **metadata), 1)[0])
                hits.append(accuracy(model.transform(X), y, test))
            print(
                f"{name}, {pairs or 'neighbours'} {list(keys)}, nuisance_penalty={penalty}: "
                f"{np.mean(hits):.1f}, fit {min(seconds):.1f} s"
            )


if __name__ == "__main__":
    PARTS = {"halves": halves, "subjects": subjects}
    folder, chosen = parse(__doc__, PARTS)
    for part in chosen:
        PARTS[part](folder)
