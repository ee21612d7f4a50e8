import numpy as np
import pytest
from sklearn.datasets import make_blobs


@pytest.fixture
def blobs():
    """Three classes in 150 rows, and their labels with -1 for all but the first 24."""
    X, y = make_blobs(150, 4, centers=3, cluster_std=1.5, random_state=1)
    return X, y, np.where(np.arange(150) < 24, y, -1)


@pytest.fixture
def curve():
    """A target of the first two of five columns in 300 rows, and NaN for all but the first 60."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 5))
    y = 2 * X[:, 0] + np.sin(2 * X[:, 1]) + 0.2 * rng.normal(size=300)
    return X, y, np.where(np.arange(300) < 60, y, np.nan)
