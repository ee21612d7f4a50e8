import numpy as np
import pytest

from contrastive_sklearn import NeuralContrastiveKernel
from contrastive_sklearn.neural import MLP


@pytest.fixture
def small():
    """Builds an estimator that fits in a few hundredths of a second."""

    def build(n_components=3, **params):
        quick = {"max_steps": 10, "batch_size": 64, "n_landmarks": 24, "random_state": 0}
        return NeuralContrastiveKernel(
            n_components, **{"encoder": MLP(width=16), **quick, **params}
        )

    return build


@pytest.fixture
def X():
    """120 noisy points on a closed curve in 16 columns, which also serve as 4 × 4 images."""
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, (120, 1))
    return np.cos(angle + np.arange(16)) + 0.05 * rng.normal(size=(120, 16))
