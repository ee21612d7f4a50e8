"""
From a raw CSV to a saved model, in three rounds of labelling
=============================================================

The table holds 600 invented shipments, with dates, text, gaps and mixed units. We want each one's
service, and pretend to know none. A second file stands in for the person who labels.
"""

import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.pipeline import make_pipeline
from skrub import TableVectorizer

from contrastive_sklearn import FewLabelClassifier, compact, suggest_rows
from contrastive_sklearn.plotting import ImportanceDisplay, PoolDisplay

folder = Path("examples") if Path("examples").is_dir() else Path()
X = pd.read_csv(folder / "shipments.csv").drop(columns="service")
answers = pd.read_csv(folder / "shipments_answers.csv")["service"]

# %%
# Label the suggested rows
# ------------------------
# `memory` keeps what the model learns without labels, so only the first round pays for it.

scratch = TemporaryDirectory()
model = make_pipeline(TableVectorizer(), FewLabelClassifier(memory=scratch.name, random_state=0))
y = pd.Series(None, X.index, dtype=object)
for _ in range(3):
    rows = suggest_rows(model, X, y, n_rows=12, random_state=0)
    y.iloc[rows] = answers.iloc[rows]
    accuracy = model.fit(X, y).score(X[y.isna()], answers[y.isna()])
    print(f"{y.count()} labels: {accuracy:.0%} of the other rows are right")

# %%
# What the model relies on
# ------------------------

ImportanceDisplay.from_estimator(model)
plt.show()

# %%
# The pool, and the next rows to label
# ------------------------------------

PoolDisplay.from_estimator(model, X, suggestions=suggest_rows(model, X, y, random_state=0))
plt.show()

# %%
# Save what prediction needs
# --------------------------

path = Path(scratch.name, "model.pkl")
path.write_bytes(pickle.dumps(compact(model)))
saved = pickle.loads(path.read_bytes())
print(f"{path.stat().st_size / 1e6:.1f} MB")
print(pd.DataFrame(saved.predict_proba(X.head()), columns=saved.classes_).round(2))
scratch.cleanup()
