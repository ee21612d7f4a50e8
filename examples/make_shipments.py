"""Write the invented table that the README, the guide and the gallery read.

shipments.csv has a `service` for its first 20 rows only. shipments_answers.csv has it for all.
"""

from pathlib import Path

import numpy as np
import pandas as pd

N_ROWS, rng = 600, np.random.default_rng(0)
kind = rng.choice(4, N_ROWS, p=[0.35, 0.35, 0.2, 0.1])


def around(medians, spread):
    return (np.array(medians)[kind] * rng.lognormal(0, spread, N_ROWS)).round(2)


def usually(names, share):
    return np.where(rng.random(N_ROWS) < share, np.array(names)[kind], rng.choice(names, N_ROWS))


table = pd.DataFrame(
    {
        "ordered": np.datetime64("2024-01-01") + rng.integers(365, size=N_ROWS),
        "country": rng.choice(["France", "Italy", "Poland", "Spain"], N_ROWS),
        "packing": usually(["envelope", "box", "box", "crate"], 0.6),
        "weight_kg": around([0.4, 4, 2, 60], 0.8),
        "length_cm": around([25, 45, 35, 110], 0.3),
        "value_eur": np.where(rng.random(N_ROWS) < 0.1, np.nan, around([20, 60, 300, 900], 0.7)),
        "days_allowed": np.ceil(around([5, 5, 1.3, 9], 0.4)).astype(int),
        "service": np.array(["letter", "parcel", "express", "freight"])[kind],
    }
)
folder = Path(__file__).parent
table[["service"]].to_csv(folder / "shipments_answers.csv", index=False)
table.loc[20:, "service"] = None
table.to_csv(folder / "shipments.csv", index=False)
