import numpy as np
import pytest

import contrastive_sklearn


@pytest.fixture
def groups():
    return np.arange(120) // 3


@pytest.fixture
def X(groups):
    """Three noisy replicates of each of 40 points, with no tied distances or eigenvalues."""
    rng = np.random.default_rng(0)
    return (rng.normal(size=(40, 4)) * [3, 2, 1, 0.5])[groups] + 0.4 * rng.normal(size=(120, 4))


def _factory(name, **defaults):
    def make(n_components=3, **params):
        cls = getattr(contrastive_sklearn, name)
        return cls(n_components, **{"random_state": 0, **defaults, **params})

    return make


_SMALL_NET = {"max_steps": 4, "batch_size": 16, "n_landmarks": 64, "net_params": {"max_epochs": 1}}
_FACTORIES = {
    "eigenbasis": _factory("PositivePairEigenbasis"),
    "exact-pca": _factory("ContrastiveKernelPCA"),
    "rbf-pca": _factory("ContrastiveKernelPCA", kernel="rbf"),
    "neural": _factory("NeuralContrastiveKernel", **_SMALL_NET),
}


@pytest.fixture(params=["eigenbasis", "exact-pca", "neural"])
def make(request):
    """Builds each of the three estimators, seeded, with its default pairs and kernel."""
    return _FACTORIES[request.param]


@pytest.fixture(params=["eigenbasis", "exact-pca"])
def make_closed_form(request):
    """Builds each closed-form estimator, seeded."""
    return _FACTORIES[request.param]


@pytest.fixture(params=["eigenbasis", "rbf-pca", "neural"])
def make_paired(request):
    """Builds each of the three estimators, seeded, in a form that takes any pair source."""
    return _FACTORIES[request.param]
