"""
Few labels on digits
====================

A basis is fitted once on 1,200 images, without their labels. Its default pairs join each image to
its nearest neighbours, so the leading columns hardly change within a cluster of like digits. A
linear model then needs only a few labels to name the clusters.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA, KernelPCA
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import train_test_split

from contrastive_sklearn import PositivePairEigenbasis, TruncatedRidgeClassifierCV

X, y = load_digits(return_X_y=True)
X_pool, X_test, y_pool, y_test = train_test_split(X, y, train_size=1200, random_state=0)

gamma = 1 / np.median(pairwise_distances(X_pool) ** 2)
transformers = [
    PCA(48),
    KernelPCA(48, kernel="rbf", gamma=gamma, random_state=0),
    PositivePairEigenbasis(48, random_state=0),
]
features = {type(t).__name__: (t.fit_transform(X_pool), t.transform(X_test)) for t in transformers}

# %%
# The first two columns
# ---------------------
# These are test images. The colours are their digits, which no transformer has seen.

figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
for ax, (name, (_, Z_test)) in zip(axes, features.items(), strict=True):
    points = ax.scatter(*Z_test[:, :2].T, c=y_test, cmap="tab10", vmin=-0.5, vmax=9.5, s=8)
    ax.set(title=name, xticks=[], yticks=[])
figure.colorbar(points, ax=axes, ticks=range(10), label="Digit")
plt.show()

# %%
# Accuracy against the number of labels
# -------------------------------------
# The classifier skips the rows marked NaN, and chooses the number of columns and the penalty by
# leave-one-out error. The bands are one standard deviation over five draws of the labels.


def keep_labels(per_class, seed):
    rng = np.random.default_rng(seed)
    labels = np.full(len(y_pool), np.nan)
    for digit in range(10):
        labels[rng.choice(np.flatnonzero(y_pool == digit), per_class, replace=False)] = digit
    return labels


classifier = TruncatedRidgeClassifierCV(dims=[8, 16, 32, 48], alphas=12)
sizes = [2, 4, 8, 16, 32]
figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
for name, (Z_pool, Z_test) in features.items():
    scores = [
        [classifier.fit(Z_pool, keep_labels(size, seed)).score(Z_test, y_test) for seed in range(5)]
        for size in sizes
    ]
    mean, spread = np.mean(scores, axis=1), np.std(scores, axis=1)
    ax.plot(sizes, mean, marker="o", label=name)
    ax.fill_between(sizes, mean - spread, mean + spread, alpha=0.2)
ax.set(xscale="log", xlabel="Labels for each digit", ylabel="Test accuracy")
ax.set_xticks(sizes, sizes)
ax.minorticks_off()
ax.legend()
plt.show()

# sphinx_gallery_thumbnail_number = 2
