"""
Predict a price from a few dozen appraisals
===========================================

The table holds 1,500 invented flats, in mixed units and with gaps. Their prices are skewed. We have
the suggested flats of a pool appraised, and check the model and its intervals on 500 others. The
generator's own prices stand in for the appraiser.
"""

from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from contrastive_sklearn import FewLabelRegressor, suggest_rows

rng, n = np.random.default_rng(0), 1500
flats = pd.DataFrame(
    {
        "area": rng.lognormal(4.2, 0.4, n),
        "km_to_centre": rng.uniform(0, 15, n),
        "year": rng.integers(1900, 2020, n),
        "floor": np.where(rng.random(n) < 0.1, np.nan, rng.integers(8, size=n)),
    }
)
place, age = 0.9 * np.exp(-flats["km_to_centre"] / 4), 0.3 * ((flats["year"] - 1960) / 60) ** 2
prices = 3 * flats["area"] * np.exp(place + age + rng.normal(0, 0.1, n))
X, X_test, answers, y_test = train_test_split(flats, prices, test_size=500, random_state=0)

# %%
# Three rounds of appraisals
# --------------------------
# `estimated_score_` uses only the pool and its labels. The held-out R² is printed to check it.

y = np.full(len(X), np.nan)
with TemporaryDirectory() as cache:
    model = FewLabelRegressor(memory=cache, random_state=0)
    for total in (20, 40, 60):
        rows = suggest_rows(model, X, y, n_rows=20, random_state=0)
        y[rows] = answers.iloc[rows]
        low, high = model.fit(X, y).estimated_score_interval_
        estimate = f"{model.estimated_score_:.2f} ({low:.2f} to {high:.2f})"
        r2 = model.score(X_test, y_test)
        print(f"{total} labels: estimated R² {estimate}, held out {r2:.2f}")

# %%
# Predictions with intervals
# --------------------------
# The intervals grow with the price, and further for flats that are unlike any appraised one.

predicted, bounds = model.predict(X_test, return_interval=0.9)
is_inside = (bounds[:, 0] <= y_test) & (y_test <= bounds[:, 1])

figure, ax = plt.subplots(figsize=(6, 4.5), layout="constrained")
ax.vlines(predicted, *bounds.T, color="lightgrey", label="90% interval")
ax.plot(predicted, y_test, ".", markersize=4, label="true price")
ax.set(xlabel="Predicted price, in thousands", ylabel="Price, in thousands")
ax.set(xscale="log", yscale="log")
ax.set_title(f"{is_inside.mean():.0%} of the held-out prices lie in their interval")
ax.legend(loc="upper left")
plt.show()
