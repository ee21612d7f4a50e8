"""
A space of your own
===================

This space is a switch with the states 0 and 1, whose Laplacian has the eigenvalues 0 and 2. It
writes the hooks that the docstrings of `Space` and `HomogeneousSpace` list for `DiffusionKernel`,
`DiffusionFeatures` and `Diffuse`. To pickle a model that holds it, define its classes at the top
level of a module.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.linalg import expm

from contrastive_sklearn import DiffusionFeatures
from contrastive_sklearn.diffusion import (
    Diffuse,
    DiffusionKernel,
    Eigenfunctions,
    Heat,
    HomogeneousSpace,
)


class Signs(Eigenfunctions):
    def __init__(self, n):
        self.eigenvalues = np.array([0.0, 2.0])[:n]

    def __call__(self, A):
        return (1.0 - 2 * A) ** np.arange(len(self.eigenvalues))


class Switch(HomogeneousSpace):
    def _width(self):
        return 1

    def _points(self, X):
        if not np.isin(X, [0, 1]).all():
            raise ValueError("A Switch takes one dense column of 0 and 1.")
        return X.astype(int)

    def _default_time(self, width):
        return 0.5

    def _correlation(self, A, B, g):
        even, odd = g([0, 2])
        return np.where(A == B.T, 1.0, (even - odd) / (even + odd))

    def _log_peak(self, width, g):
        return np.log(g([0, 2]).mean())

    def _basis(self, width, n):
        return Signs(n)

    def _walk(self, A, t, rng):
        return (A + rng.poisson(t, A.shape)) % 2


# %%
# Test it against the matrix exponential
# --------------------------------------

states, H = [[0], [1]], expm(-0.3 * np.array([[1, -1], [-1, 1]]))
assert np.allclose(DiffusionKernel(Switch(), Heat(0.3))(states), H)
assert np.allclose(np.exp(Diffuse(Switch(), 0.3).fit(states).log_likelihood(states)), H)
F = DiffusionFeatures(Switch(), 2, Heat(0.3), center=False).fit_transform(states)
assert np.allclose(F @ F.T, 2 * H)

# %%
# Heat spreads until both states hold half
# ----------------------------------------

times = np.linspace(0.01, 2, 50)
heat = [DiffusionKernel(Switch(), Heat(t))(states)[0] for t in times]
plt.plot(times, heat, label=["state 0", "state 1"])
plt.gca().set(xlabel="Time", ylabel="Heat that started in state 0")
plt.legend()
plt.show()
