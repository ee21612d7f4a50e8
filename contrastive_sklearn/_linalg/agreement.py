"""A quick test of whether paired rows have anything in common."""

import numpy as np

from .._compute import sample_rows, to_dense
from .._input import in_memory
from .._typing import Array, Matrix, issparse


def are_unrelated(X: Matrix, ends: Array) -> bool:
    """Tell whether 20 or more distinct pairs of rows are no more alike than random rows.

    Each column, its square, and random waves through all columns are tested for a correlation
    between the two ends, one at a time and in sum.
    """
    rng = np.random.default_rng(0)
    ends = ends[ends[:, 0] != ends[:, 1]]
    ends = ends[sample_rows(len(ends), min(4096, 2**20 // X.shape[1] + 32), rng)]
    if len(ends) < 20:
        return False
    Z = in_memory(X[ends.T.ravel()])
    Z = to_dense(Z[:, np.union1d(Z.indices, [0])] if issparse(Z) else Z).astype(np.float64)
    Z = (Z - Z.mean(axis=0)) / np.maximum(np.ptp(Z, axis=0), 1e-300)
    waves = np.cos(Z @ rng.normal(size=(Z.shape[1], 64)) * 2 / (np.sqrt(Z.var(0).sum()) or 1))
    for F in Z, Z**2, waves:
        a, b = (half - half.mean(axis=0) for half in np.split(F, 2))
        products = np.column_stack([a * b, np.sum(a * b, axis=1)])
        z = np.abs(products.sum(axis=0)) / np.maximum(np.linalg.norm(products, axis=0), 1e-300)
        if z.max() > np.sqrt(2 * np.log(2 * F.shape[1])) + 1.5 or z[-1] > 3:
            return False
    return True
