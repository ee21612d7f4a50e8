"""
Replicates, and whether the fit worked
======================================

Each subject is measured four times. Subjects are of three kinds, but most of the variance comes
from the conditions of a measurement, so PCA shows only those. `GroupPairs` asks instead for what
stays the same between the replicates of a subject.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.decomposition import PCA

from contrastive_sklearn import PositivePairEigenbasis
from contrastive_sklearn.diagnostics import diagnose
from contrastive_sklearn.pairs import GroupPairs
from contrastive_sklearn.plotting import DiscrepancyDisplay, SpectrumDisplay

rng = np.random.default_rng(0)
subject = np.repeat(np.arange(450), 4)
kind = subject % 3
traits = np.array([[0, 1], [0.9, -0.5], [-0.9, -0.5]])[kind]
traits += 0.25 * rng.normal(size=(450, 2))[subject]
conditions = 3 * rng.normal(size=(len(subject), 4))
X = np.hstack([traits, conditions]) @ rng.normal(size=(6, 20))
X += 0.5 * rng.normal(size=X.shape)
train, test = subject < 300, subject >= 300

basis = PositivePairEigenbasis(8, pairs=GroupPairs(), kernel="linear", random_state=0)
basis.fit(X[train], groups=subject[train])

# %%
# New subjects
# ------------
# Colours are the kinds, which neither method has seen. Black lines join the replicates of five
# subjects.

figure, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
models = {"PCA": PCA(2).fit(X[train]), "GroupPairs": basis}
for ax, (name, model) in zip(axes, models.items(), strict=True):
    Z = model.transform(X[test])[:, :2]
    ax.scatter(*Z.T, c=[f"C{k}" for k in kind[test]], s=10, alpha=0.6)
    for replicates in Z.reshape(-1, 4, 2)[:5]:
        ax.plot(*replicates.T, "k.-", linewidth=1)
    ax.set(title=name, xlabel="Column 0", ylabel="Column 1")
plt.show()

# %%
# Check without labels
# --------------------
# Held-out subjects show which components are invariant. The data have two traits, and two
# eigenvalues stand out. A sound component lies on the line 2 − 2λ.

held_out = {"X": X[test], "groups": subject[test]}
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
SpectrumDisplay.from_estimator(basis, **held_out, ax=left)
DiscrepancyDisplay.from_estimator(basis, **held_out, ax=right)
plt.show()

print(diagnose(basis, **held_out))
