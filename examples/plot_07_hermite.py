"""
A known answer: Hermite polynomials
===================================

When rows are standard normal and a view adds Gaussian noise of scale σ, the eigenfunctions are the
Hermite polynomials, and degree j has the eigenvalue (1 + σ²)⁻ʲ. Both closed-form estimators find
them: one from the augmenter's likelihood, the other from sampled pairs alone.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.datasets import make_noisy_gaussian

task = make_noisy_gaussian(noise=0.75, n_components=4, random_state=0)

# High degrees depend on the few most extreme rows. Evenly spaced quantiles stand in for a random
# sample, which would have to be far larger.
X = norm.ppf((np.arange(2000) + 0.5) / 2000)[:, None]

# The constant is kept and every column has E f² = 1, as in the formula.
options = {"pairs": task.augmenter, "center": False, "weighting": "unit", "random_state": 0}
models = [
    ContrastiveKernelPCA(4, **options).fit(X),
    PositivePairEigenbasis(
        4, kernel_params={"gamma": 0.05}, n_landmarks=100, n_views=64, **options
    ).fit(X),
]

# %%
# A component has no sign of its own, so each takes that of its polynomial.

views = np.linspace(-3, 3, 200)[:, None]
truth = task.eigenfunctions(views)
figure, axes = plt.subplots(1, 3, figsize=(11, 4), layout="constrained")
for degree, ax in enumerate(axes, start=1):
    ax.plot(views, truth[:, degree], color="0.8", linewidth=6, label="Hermite polynomial")
    for model, style in zip(models, ["-", "--"], strict=True):
        column = model.transform(views)[:, degree]
        ax.plot(
            views, column * np.sign(column @ truth[:, degree]), style, label=type(model).__name__
        )
    found = " and ".join(f"{model.eigenvalues_[degree]:.2f}" for model in models)
    ax.set_title(f"Degree {degree}: λ = {task.eigenvalues[degree]:.2f}\nfound {found}")
    ax.set_xlabel("View")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
plt.show()
