"""
Slow features of a time series
==============================

A chaotic map is driven by a parameter that drifts slowly. The drift is hidden in how each value
follows from the one before. It is the function of two consecutive values that changes least in
time, which is what `TemporalPairs` asks for.
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import KernelPCA

from contrastive_sklearn import PositivePairEigenbasis
from contrastive_sklearn.pairs import TemporalPairs

time = np.arange(4000)
drive = 3.85 + 0.08 * np.sin(time / 110) + 0.05 * np.sin(time / 43)
series = np.full(len(time), 0.3)
for t in time[:-1]:
    series[t + 1] = drive[t] * series[t] * (1 - series[t])

X = sliding_window_view(series, 2)
train, test = slice(2500), slice(2500, len(X))

# %%
# The series has no noise, so a small `regularization` lets the basis follow fine detail. Kernel PCA
# ranks functions of the same rows by their variance.

slow = PositivePairEigenbasis(1, pairs=TemporalPairs(), regularization=1e-6, random_state=0)
slow.fit(X[train], times=time[train])
kernel_pca = KernelPCA(1, kernel="rbf", gamma=5, random_state=0).fit(X[train])

# %%
# Both are shown on later steps, which they have not seen. A component has no sign or scale of its
# own, so each is matched to those of the drive.

figure, axes = plt.subplots(3, 1, figsize=(8, 6), sharex=True, layout="constrained")
axes[0].plot(time[test], series[test], ".", color="0.4", markersize=2)
axes[0].set_title("The series")
models = {"Kernel PCA": kernel_pca, "TemporalPairs": slow}
for ax, (name, model) in zip(axes[1:], models.items(), strict=True):
    column = model.transform(X[test])[:, 0]
    correlation = np.corrcoef(column, drive[test])[0, 1]
    matched = np.sign(correlation) * (column - column.mean()) / column.std() * drive[test].std()
    ax.plot(time[test], matched + drive[test].mean(), ".", markersize=3, label="First column")
    ax.plot(time[test], drive[test], color="C1", linewidth=1, label="Hidden drive")
    ax.set_title(f"{name}: correlation {abs(correlation):.2f}")
axes[2].set_xlabel("Time")
figure.legend(*axes[2].get_legend_handles_labels(), loc="outside lower center", ncols=2)
plt.show()
