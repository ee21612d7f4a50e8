"""The way back from a kernel matrix to the Laplacian that generates it."""

import numpy as np
from scipy import linalg

from ..._compute import to_dense
from ..._input import check_number, check_rows, float_dtype
from ..._typing import Array, MatrixLike


def kernel_generator(K: MatrixLike, t: float = 1.0) -> Array:
    """Return the symmetric matrix L with K = exp(−tL), which is −log(K) / t.

    If K is the heat kernel on all nodes of a graph, L is that graph's Laplacian. For any other K it
    need not be a Laplacian, but exp(−sL) is still a kernel for every s.

    Parameters
    ----------
    K : {array-like, sparse matrix} of shape (n_points, n_points)
        A symmetric, strictly positive definite kernel matrix.
    t : float, default=1.0
        The time that K belongs to.

    Returns
    -------
    L : ndarray of shape (n_points, n_points)
        The generator. The error of tL is about the rounding unit times K's condition number.

    Examples
    --------
    >>> from contrastive_sklearn.diffusion import DiffusionKernel, Graph, Heat, kernel_generator
    >>> K = DiffusionKernel(Graph([[0, 2], [2, 0]]), Heat(0.5))([[0], [1]])
    >>> kernel_generator(K, t=0.5).round(6)
    array([[ 2., -2.],
           [-2.,  2.]])
    """
    t, K = check_number(t, "t", above=True), to_dense(check_rows(K))
    precision, K = np.finfo(float_dtype(K)).eps, K.astype(np.float64)
    if K.shape[0] != K.shape[1] or np.abs(K - K.T).max() > precision**0.5 * np.abs(K).max():
        raise ValueError(
            f"K must be square and symmetric, and this one of shape {K.shape} is not. Pass the "
            "kernel between a set of points and itself."
        )
    values, vectors = linalg.eigh((K + K.T) / 2)
    if values[0] <= 1000 * precision * abs(values[-1]):
        raise ValueError(
            f"K has eigenvalues from {values[0]:.3g} to {values[-1]:.3g}. Its logarithm needs them "
            "all to be positive and well above rounding error. Remove repeated points, use a "
            "shorter time or float64, or add a small multiple of the identity."
        )
    L = vectors * (-np.log(values) / t) @ vectors.T
    return (L + L.T) / 2
