import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.sparse import csgraph
from sklearn.metrics.pairwise import rbf_kernel

from contrastive_sklearn import diffusion as d


@pytest.mark.parametrize("seed", range(3))
def test_a_heat_kernel_gives_back_its_laplacian(seed):
    W = np.triu(np.random.default_rng(seed).random((9, 9)) - 0.5, 1).clip(0)
    K = d.DiffusionKernel(d.Graph(W + W.T), d.Heat(0.7))(np.arange(9)[:, None])
    assert_allclose(d.kernel_generator(K, 0.7), csgraph.laplacian(W + W.T), atol=1e-12)


def test_any_definite_kernel_has_a_generator_that_need_not_be_a_laplacian():
    K = rbf_kernel([[0], [1], [2]], gamma=0.5)
    L = d.kernel_generator(K.tolist())
    assert_allclose(linalg.expm(-L), K)
    assert L[0, 2] > 0


@pytest.mark.parametrize(
    ("K", "t", "message"),
    [
        (np.ones((2, 2)), 1, "Remove repeated points"),
        ([[1, 2], [2, 1]], 1, "eigenvalues from -1 to 3"),
        (np.float32([[1, 0], [0, 1e-6]]), 1, "float64"),
        ([[1, 0.5], [0, 1]], 1, "symmetric"),
        (np.ones((2, 3)), 1, "square"),
        (np.eye(2), 0, "t must"),
    ],
)
def test_a_matrix_without_a_logarithm_is_refused(K, t, message):
    with pytest.raises(ValueError, match=message):
        d.kernel_generator(K, t)
