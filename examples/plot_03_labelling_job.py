"""
A whole labelling job on an imbalanced table
============================================

The table holds invented readings of 2,000 pumps, most of which are healthy. We label a few rows,
report how good the model is, look for more leaks, and then meet a fault that has no label yet.
The generator's own answers stand in for the person who labels.
"""

from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from contrastive_sklearn import FewLabelClassifier, suggest_rows
from contrastive_sklearn.diagnostics import diagnose

rng = np.random.default_rng(0)
COLUMNS = ["pressure", "flow", "vibration", "heat", "current", "noise"]
SIGNS = {
    "healthy": [0, 0, 0, 0, 0, 0],
    "worn": [0, 0, 2.5, 2, 1, 0],
    "leak": [-3, -2.5, 0, 0, 0, 0],
    "blocked": [5, -4, 0, 0, 5, 4],
}


def pumps(n_rows, shares):
    states = rng.choice(list(SIGNS), n_rows, p=shares)
    readings = np.array([SIGNS[state] for state in states]) + rng.normal(size=(n_rows, 6))
    return pd.DataFrame(readings * [0.2, 5, 0.01, 3, 1, 2], columns=COLUMNS), pd.Series(states)


X, answers = pumps(2000, [0.82, 0.14, 0.04, 0])

# %%
# Rounds of labels
# ----------------
# The first suggestions need no labels. The true accuracy is drawn only to check the estimate.

scratch = TemporaryDirectory()
model = FewLabelClassifier(memory=scratch.name, random_state=0)
y, curve = pd.Series(None, X.index, dtype=object), []
for _ in range(5):
    rows = suggest_rows(model, X, y, n_rows=20, random_state=0)
    y.iloc[rows] = answers.iloc[rows]
    real = model.fit(X, y).score(X[y.isna()], answers[y.isna()])
    curve.append([y.count(), real, model.estimated_score_, *model.estimated_score_interval_])

counts, real, estimate, low, high = np.transpose(curve)
plt.fill_between(counts, low, high, alpha=0.2, label="95% interval")
plt.plot(counts, estimate, "o-", label="estimated_score_")
plt.plot(counts, real, "k--", label="true accuracy")
plt.gca().set(xlabel="labels", ylabel="accuracy")
plt.legend(loc="lower right")
plt.show()

# %%
# How common is each class?
# -------------------------

shares = {"labels": y.value_counts(normalize=True), "true": answers.value_counts(normalize=True)}
print(pd.DataFrame({"class_prior_": model.class_prior_, **shares}, model.classes_).round(2))

# %%
# Find more leaks
# ---------------

rows = suggest_rows(model, X, y, n_rows=15, seek="leak", random_state=0)
y.iloc[rows] = answers.iloc[rows]
print(f"{(y.iloc[rows] == 'leak').sum()} of 15 are leaks")
model.fit(X, y)

# %%
# A class that has no label
# -------------------------
# Next month some pumps are blocked. The report notices them, and `score_samples` finds them.

X_new, new_answers = pumps(500, [0.74, 0.12, 0.04, 0.1])
print(diagnose(model, X_new))
strangest = np.argsort(model.score_samples(X_new))[:5]
print(new_answers.iloc[strangest].tolist())

# %%
# The final report
# ----------------

y = pd.concat([y, new_answers.where(new_answers.index.isin(strangest))], ignore_index=True)
X = pd.concat([X, X_new], ignore_index=True)
print(diagnose(model.fit(X, y), X))
scratch.cleanup()
