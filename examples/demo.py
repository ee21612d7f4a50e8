"""Few-label scores on scikit-learn's digits and on a table, for raw columns, PCA and this package.

Every transformer is fitted once on a pool of rows, without labels. GridSearchCV then chooses the
number of leading columns and logistic regression's C from five labelled rows a class. On the
table, RidgeCV takes all the columns.
"""

import numpy as np
from sklearn.datasets import load_digits, make_friedman1
from sklearn.decomposition import PCA, KernelPCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, scale

from contrastive_sklearn import ContrastiveKernelPCA, LeadingComponents, PositivePairEigenbasis

N_LABELS, N_DRAWS = 50, 3

X, y = load_digits(return_X_y=True)
X_pool, X_test, y_pool, y_test = train_test_split(X / 16, y, test_size=500, random_state=0)
gamma = 1 / np.median(pairwise_distances(X_pool) ** 2)
transformers = {
    "raw pixels": FunctionTransformer(),
    "PCA": PCA(64),
    "KernelPCA": KernelPCA(64, kernel="rbf", gamma=gamma),
    "ContrastiveKernelPCA": ContrastiveKernelPCA(64, random_state=0),
    "PositivePairEigenbasis": PositivePairEigenbasis(64, random_state=0),
}
grid = {"first__n_components": [8, 16, 32, 64], "model__C": [0.1, 1, 10, 100]}

print(f"{len(X_pool)} pool rows, {N_LABELS} of them labelled; {len(X_test)} held-out rows.")
print(f"{'':24}{'accuracy':>9}   each draw of the labels (d, C)")
for name, transformer in transformers.items():
    pipeline = Pipeline(
        [
            ("features", FrozenEstimator(transformer.fit(X_pool))),
            ("first", LeadingComponents()),
            ("model", LogisticRegression(max_iter=1000)),
        ]
    )
    scores, details = [], []
    for draw in range(N_DRAWS):
        X_few, _, y_few, _ = train_test_split(
            X_pool, y_pool, train_size=N_LABELS, stratify=y_pool, random_state=draw
        )
        search = GridSearchCV(pipeline, grid, cv=3).fit(X_few, y_few)
        scores.append(search.score(X_test, y_test))
        details.append("{:.1%} ({}, {})".format(scores[-1], *search.best_params_.values()))
    print(f"{name:24}{np.mean(scores):9.1%}   {''.join(f'{d:18}' for d in details)}", flush=True)

# Friedman's first problem: a curved target of five columns, beside three irrelevant yes/no columns.
numbers, y = make_friedman1(1500, n_features=5, noise=1.0, random_state=0)
X = scale(np.column_stack([numbers, np.random.default_rng(0).random((1500, 3)) > 0.5]))
X_pool, X_test, y_pool, y_test = train_test_split(X, y, test_size=500, random_state=0)
transformers = {
    "raw columns": FunctionTransformer(),
    "KernelPCA": KernelPCA(256, kernel="rbf", gamma=1 / np.median(pairwise_distances(X_pool) ** 2)),
    "eigenbasis, blend=0": PositivePairEigenbasis(256, blend=0, random_state=0),
    "PositivePairEigenbasis": PositivePairEigenbasis(256, random_state=0),
}
budgets = (30, 150, 500)

print(f"\nA regression table: {len(X_pool)} pool rows; R² on {len(X_test)} held-out rows.")
print(f"{'':24}" + "".join(f"{f'{n} labels':>12}" for n in budgets))
for name, transformer in transformers.items():
    Z_pool, Z_test = transformer.fit_transform(X_pool), transformer.transform(X_test)
    ridge = RidgeCV(Z_pool.var(axis=0).sum() * np.geomspace(0.01, 100, 9))
    means = []
    for n_labels in budgets:
        draws = (
            np.random.default_rng(draw).permutation(len(Z_pool))[:n_labels] for draw in range(10)
        )
        means.append(
            np.mean([ridge.fit(Z_pool[i], y_pool[i]).score(Z_test, y_test) for i in draws])
        )
    print(f"{name:24}" + "".join(f"{mean:12.2f}" for mean in means), flush=True)
