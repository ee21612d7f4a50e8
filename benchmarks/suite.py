"""The default features under a stock linear model, on every set of a suite, at three label budgets.

The folder `suite` holds .npz files with X and y. A name that begins with "reg_" is a regression,
and the columns of "img_" and "emb_" sets share one unit. Every second set in alphabetical order,
from the first, was used to choose the package's defaults. The others are reported as held out.
"""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
from _common import in_parallel, kernel_pca, parse
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import accuracy_score, balanced_accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import contrastive_sklearn as cs

#: For each budget: labels a class (None for a random draw), labels in a random draw, and draws.
BUDGETS = [(5, 30, 8), (25, 150, 4), (None, 1000, 2)]
PEERS = {"columns": "the raw columns", "KernelPCA": "KernelPCA"}


def scaled_kernel_pca(pool):
    """Return KernelPCA with the total variance that the package's own columns have."""
    peer = kernel_pca(pool)
    factor = 10 / np.sqrt(peer.fit_transform(pool).var(axis=0).sum())
    return make_pipeline(peer, FunctionTransformer(lambda Z: Z * factor))


def fitted(cls, n_components=256, **params):
    return lambda pool: cls(n_components, random_state=0, **params).fit(pool)


METHODS = {
    "columns": lambda pool: FunctionTransformer().fit(pool),
    "KernelPCA": scaled_kernel_pca,
    "eigenbasis": fitted(cs.PositivePairEigenbasis),
    "eigenbasis-64": fitted(cs.PositivePairEigenbasis, 64),
    "600-rows": fitted(cs.PositivePairEigenbasis),
    "600-rows-full": fitted(cs.PositivePairEigenbasis, n_landmarks=640),
    "unblended": fitted(cs.PositivePairEigenbasis, blend=0),
    "contrastive": fitted(cs.ContrastiveKernelPCA),
    "network": fitted(cs.NeuralContrastiveKernel),
}


def split(X, y, pool=3000):
    """Return rows and targets: a pool of at most so many, then up to 1,000 to test."""
    test, rest = np.split(np.random.default_rng(0).permutation(len(y)), [min(len(y) // 4, 1000)])
    return X[rest[:pool]], y[rest[:pool]], X[test], y[test]


def load(path, scaled=True, pool=3000):
    """Return the split of a set, standardised unless its own units are wanted."""
    with np.load(path) as file:
        X, y, X_test, y_test = split(file["X"].astype(float), file["y"], pool)
    scaler = StandardScaler(with_mean=scaled, with_std=scaled).fit(X)
    if scaled and path.stem[:4] in ("img_", "emb_"):
        scaler.scale_[:] = np.sqrt(scaler.var_.mean())
    return scaler.transform(X), y, scaler.transform(X_test), y_test


def by_class(y, per_class, rng):
    """Return the numbers of so many random rows of each class."""
    classes = (np.flatnonzero(y == label) for label in np.unique(y))
    return np.hstack([rng.permutation(members)[:per_class] for members in classes])


def stock_scores(Z, y, Z_test, y_test, is_regression):
    """Return the `budget_scores` of a stock linear model."""
    if is_regression:
        model = RidgeCV(Z.var(axis=0).sum() * np.geomspace(0.01, 100, 9))
    else:
        model = LogisticRegression(max_iter=300)
    return budget_scores(
        lambda rows: model.fit(Z[rows], y[rows]).predict(Z_test), y, y_test, is_regression
    )


def budget_scores(predict, y, y_test, is_regression):
    """Return the mean score of `predict(labelled rows)`, times 100, at each budget.

    An R² counts as −1 at worst.
    """
    means = []
    for per_class, total, n_draws in BUDGETS:
        is_balanced = per_class is not None and not is_regression
        metric = balanced_accuracy_score if is_balanced else accuracy_score
        scores = []
        for rng in map(np.random.default_rng, range(n_draws)):
            rows = by_class(y, per_class, rng) if is_balanced else rng.permutation(len(y))[:total]
            scores.append((r2_score if is_regression else metric)(y_test, predict(rows)))
        means.append(100 * np.mean(np.maximum(scores, -1)))
    return means


def measure(method, path):
    X, y, X_test, y_test = load(path, pool=600 if method.startswith("600-rows") else 3000)
    step, is_regression = METHODS[method](X), path.stem.startswith("reg_")
    return stock_scores(step.transform(X), y, step.transform(X_test), y_test, is_regression)


def draw(results, is_regression, path):
    """Save a picture of the eigenbasis's lead over both peers, on every set and at every budget."""
    figure = Figure((10, 4.6), dpi=100, layout="constrained")
    axes = figure.subplots(2, 3, sharex=True, sharey="row")
    for row, (peer, name) in zip(axes, PEERS.items(), strict=True):
        leads = results["eigenbasis"].round(1) - results[peer].round(1)
        for ax, lead in zip(row, leads.T, strict=True):
            places = lead.argsort().argsort()
            for sets, label in [(~is_regression, "accuracy"), (is_regression, "R²")]:
                ax.bar(places[sets], lead[sets], label=f"{sets.sum()} sets, {label}")
            text = f"ahead on {np.sum(lead > 0)}, behind on {np.sum(lead < 0)}"
            ax.text(0.03, 0.95, text, transform=ax.transAxes, va="top")
            ax.axhline(0, color="k", linewidth=0.6)
            ax.set_xticks([])
        row[0].set_ylabel(f"Points over\n{name}")
    titles = "5 labels a class, or 30", "25 labels a class, or 150", "1,000 labels"
    for ax, title in zip(axes[0], titles, strict=True):
        ax.set_title(title)
    axes[1, 2].legend(loc="center left", frameon=False)
    figure.supxlabel(
        "One bar for each data set, sorted by the lead of PositivePairEigenbasis", size=10
    )
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path)


def main(folder, methods):
    paths = sorted((folder / "suite").glob("*.npz"))
    is_regression = np.array([path.stem.startswith("reg_") for path in paths])
    is_held_out = np.arange(len(paths)) % 2 == 1
    results = {}
    for method in methods:
        table = []
        for path, scores in zip(paths, in_parallel(partial(measure, method), paths), strict=True):
            table.append(scores)
            print(f"{method:14}{path.stem:22}", np.round(table[-1], 1), flush=True)
        results[method] = np.array(table)
    for method, table in results.items():
        for name, sets in (("all sets", True), ("held out", is_held_out)):
            means = (
                table[sets & kind].mean(axis=0).round(1) for kind in (~is_regression, is_regression)
            )
            print(f"{method:14}{name}: classification", next(means), "regression", next(means))
        for peer in results.keys() & PEERS.keys() - {method}:
            behind = [np.sum(table < results[peer] - gap) for gap in (3, 5)]
            print(f"{method:14}cells over 3 and over 5 behind {peer}: {behind[0]}, {behind[1]}")
    if {"eigenbasis", *PEERS} <= results.keys():
        draw(results, is_regression, Path("results", "suite.png"))


if __name__ == "__main__":
    # Small sets have fewer than 256 components, and the stock models keep their iteration limits.
    warnings.simplefilter("ignore")
    main(*parse(__doc__, METHODS))
