"""Few-label accuracy on scikit-learn's digits, for raw pixels, PCA, KernelPCA and this package.

Every transformer is fitted once on a pool of rows, without labels. GridSearchCV then chooses the
number of leading columns and logistic regression's C from five labelled rows a class.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA, KernelPCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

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
