"""
A small learned kernel
======================

A network learns which points of a spiral are likely to be two noisy views of one row. Its kernel
follows the arm, and its eigenfunctions are waves along it, slowest first.
"""

import matplotlib.pyplot as plt
import numpy as np

from contrastive_sklearn import NeuralContrastiveKernel
from contrastive_sklearn.augment import GaussianNoise
from contrastive_sklearn.plotting import (
    DiscrepancyDisplay,
    EigenfunctionDisplay,
    TrainingCurveDisplay,
)

rng = np.random.default_rng(0)
angle = np.pi * np.sqrt(rng.uniform(1, 16, size=3000))
X = angle[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]) / 5
X += 0.08 * rng.normal(size=X.shape)
X_train, X_test = X[:2000], X[2000:]

net = NeuralContrastiveKernel(
    6, pairs=GaussianNoise(0.15), max_steps=300, batch_size=128, random_state=0
).fit(X_train)

# %%
# The components on new rows
# --------------------------

EigenfunctionDisplay.from_estimator(net, X_test)
plt.show()

# %%
# The training, the kernel and a check
# ------------------------------------
# The middle panel shows the kernel between the starred point and all others. On the right, the
# discrepancy of each component on held-out pairs is close to the 2 − 2λ that its eigenvalue
# promises.

figure, axes = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
TrainingCurveDisplay.from_estimator(net, ax=axes[0])

anchor = np.array([[0.0, 1.57]])
points = axes[1].scatter(*X_test.T, c=net.gram(anchor, X_test)[0], norm="log", s=8)
axes[1].plot(*anchor.T, "r*", markersize=12)
axes[1].set(aspect="equal", xticks=[], yticks=[])
figure.colorbar(points, label="Learned kernel")

DiscrepancyDisplay.from_estimator(net, X_test, ax=axes[2])
plt.show()
