"""A million empty sparse columns change neither the result nor the size of a model."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    DiffusionMap,
    NeuralContrastiveKernel,
    PositivePairEigenbasis,
)
from contrastive_sklearn.neural import MLP


def topics(n_columns):
    rng = np.random.default_rng(0)
    means = rng.gamma(0.5, size=(3, n_columns))[np.arange(120) % 3]
    return sparse.csr_array(rng.gamma(means + 0.1) * (rng.random(means.shape) < 0.5))


def padded(X, start=0):
    return sparse.csr_array((X.data, X.indices + start, X.indptr), shape=(X.shape[0], 2**20))


def network():
    return NeuralContrastiveKernel(
        3, encoder=MLP(width=32), max_steps=3, batch_size=32, random_state=0
    )


@pytest.mark.parametrize("n_columns", [30, 300])
@pytest.mark.parametrize(
    "model",
    [
        ContrastiveKernelPCA(3, random_state=0),
        PositivePairEigenbasis(3, random_state=0),
        DiffusionMap(3),
        network(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_empty_columns_change_nothing(model, n_columns):
    X = topics(n_columns)
    expected, size = model.fit_transform(X), len(pickle.dumps(model))
    stored = pickle.dumps(model.fit(padded(X)))
    assert len(stored) < 1.1 * size
    assert_allclose(pickle.loads(stored).transform(padded(X)), expected, atol=1e-4)


def test_values_in_columns_that_were_empty_are_ignored():
    X = topics(300)
    basis = PositivePairEigenbasis(3, random_state=0).fit(padded(X))
    assert_allclose(basis.transform(padded(X) + padded(X, 5000)), basis.transform(padded(X)))


def test_a_network_learns_columns_that_first_occur_in_a_later_chunk():
    first, later = padded(topics(30)), padded(topics(30), 5000)
    model = network().set_params(output="embedding").partial_fit(first)
    assert not np.ptp(model.transform(later), axis=0).any()
    assert np.ptp(model.partial_fit(first + later).transform(later), axis=0).max() > 0.01
