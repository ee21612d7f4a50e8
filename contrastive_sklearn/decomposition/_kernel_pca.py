"""Kernel PCA under the contrastive kernel: the method of Johnson, El Hanchi and Maddison."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._linalg import Moments
from .._utils import (
    NUMPY,
    Array,
    Matrix,
    Seed,
    check_fits_in_memory,
    check_rows,
    float_dtype,
    issparse,
    rows_per_chunk,
    slices,
    to_dense,
)
from ..kernels import FeatureMap, Posterior
from ..pairs import Pairing, stack
from ._basis import Basis, kernel_pca
from ._closed_form import ClosedFormTransformer
from ._docs import with_shared_docs


def _is_exact(estimator: "ContrastiveKernelPCA") -> bool:
    if not (isinstance(estimator.kernel, str) and estimator.kernel == "exact"):
        raise AttributeError("Only kernel='exact' has sources and a posterior over them.")
    return True


@with_shared_docs
class ContrastiveKernelPCA(ClosedFormTransformer):
    """Principal components of the contrastive kernel K(a, b) = p(a, b) / (p(a) p(b)).

    These are the eigenfunctions of the positive-pair Markov chain, and their variances are its
    eigenvalues (Johnson, El Hanchi and Maddison, 2022). Under `kernel="exact"`, `pairs` is an
    augmenter with a likelihood, and the distinct rows of X are its sources. With `pairs=None` the
    sources are k-means centres, and each row is a view of its nearest few.

    Parameters
    ----------
    {shared_parameters}
    kernel : str, callable or estimator, default="exact"
        "exact", or any kernel of `PositivePairEigenbasis`, such as a `NeuralContrastiveKernel`.
        Under those, the pairs give only the distribution of views.
    {kernel_parameters}

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (`n_components_`,)
        The variances, largest first. Under "exact" they are the chain's eigenvalues λ. Under other
        kernels, `score` and `weighting` use λ = 1 − discrepancy / 2, as measured on the pairs.
    sources_ : {ndarray, sparse matrix} of shape (n_sources, n_features)
        Under "exact", the distinct rows of X in order of appearance. With `pairs=None` they are
        the centres, in the coordinates of the neighbour search.
    source_components_ : ndarray of shape (`n_components_`, n_sources)
        Under "exact", the principal axes, of unit length, in the space of p(x|a) / √p(x).
    {shared_attributes}

    See Also
    --------
    PositivePairEigenbasis : The same functions for any pairs, within the span of a kernel.

    Examples
    --------
    >>> from contrastive_sklearn import ContrastiveKernelPCA
    >>> from contrastive_sklearn.augment import FiniteAugmenter
    >>> flip = FiniteAugmenter([[0.9, 0.1], [0.1, 0.9]])
    >>> ContrastiveKernelPCA(1, pairs=flip).fit([[0], [1]]).eigenvalues_.round(2)
    array([0.64])
    """

    def __init__(
        self,
        n_components: int = 64,
        *,
        pairs: Any = None,
        weighting: Any = "auto",
        center: bool = True,
        n_transform_views: int | None = None,
        memory: Any = None,
        device: Any = None,
        verbose: bool = False,
        random_state: Seed = None,
        kernel: Any = "exact",
        kernel_params: dict[str, Any] | None = None,
        n_landmarks: int | None = None,
        landmarks: Any = None,
        n_views: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.pairs = pairs
        self.weighting = weighting
        self.center = center
        self.n_transform_views = n_transform_views
        self.memory = memory
        self.device = device
        self.verbose = verbose
        self.random_state = random_state
        self.kernel = kernel
        self.kernel_params = kernel_params
        self.n_landmarks = n_landmarks
        self.landmarks = landmarks
        self.n_views = n_views

    def gram(self, A: Matrix, B: Matrix | None = None) -> Array:
        """Return the whole kernel between views, neither centred nor cut to `n_components`.

        Under "exact" this is Σ p(x|a) p(x|b) / p(x). Under other kernels it is the Nyström
        approximation that was decomposed.

        Parameters
        ----------
        A : {array-like, sparse matrix} of shape (n_a, n_features)
            Views.
        B : {array-like, sparse matrix} of shape (n_b, n_features), default=None
            More views; None means A.

        Returns
        -------
        gram : ndarray of shape (n_a, n_b)
            The kernel values.
        """
        embed, product = self._kernel_parts()
        A = check_rows(A, self)
        n_b = A.shape[0] if B is None else (B := check_rows(B, self)).shape[0]
        check_fits_in_memory(8.0 * A.shape[0] * n_b, "This Gram matrix", "Ask for fewer rows.")
        left = embed(A)
        return product(left, left if B is None else embed(B)).astype(float_dtype(A), copy=False)

    @available_if(_is_exact)
    def posterior(self, A: Matrix) -> Array:
        """Return p(source | view).

        Parameters
        ----------
        A : {array-like, sparse matrix} of shape (n_views, n_features)
            Views.

        Returns
        -------
        posterior : ndarray of shape (n_views, n_sources)
            Rows that sum to one, with a column for each row of `sources_`.
        """
        features, pairing = self._posterior_map(), self._state[0].pairing
        A = check_rows(A, self)
        check_fits_in_memory(
            16.0 * A.shape[0] * features.n_features,
            f"The posterior of {A.shape[0]:,} views over {features.n_features:,} sources",
            "Pass fewer views at a time.",
        )
        return to_dense(_evaluate(features, pairing, A)).astype(float_dtype(A), copy=False)

    @property
    def sources_(self) -> Matrix:
        """The sources of the exact kernel."""
        return self._posterior_map().sources

    @property
    def source_components_(self) -> Array:
        """The loading of each component on each source."""
        self._posterior_map()
        model, basis = self._solved()
        assert model.moments is not None
        marginal = model.moments.first / model.moments.weight
        return (basis.coef * np.sqrt(marginal)[:, None] * np.sqrt(basis.eigenvalues)).T

    def _posterior_map(self) -> Posterior:
        check_is_fitted(self)
        features = self._state[0].features
        if not isinstance(features, Posterior):
            raise AttributeError("Only a fit with kernel='exact' has sources.")
        return features

    def _kernel_parts(self) -> tuple[Callable[[Matrix], Matrix], Callable[[Matrix, Matrix], Array]]:
        """Return an embedding of views, and the kernel as a function of embeddings."""
        check_is_fitted(self)
        model = self._state[0]
        metric = model.features.metric()
        root = np.sqrt(metric) if metric.ndim == 1 else linalg.cholesky(metric, lower=True)
        return partial(_embed, model.features, model.pairing, root), _inner_products

    def _needs_cross(self, features: FeatureMap) -> bool:
        return not isinstance(features, Posterior)

    def _decompose(self, moments: Moments, features: FeatureMap) -> Basis:
        return kernel_pca(moments, features, self.center)


def _evaluate(features: FeatureMap, pairing: Pairing, views: Matrix) -> Matrix:
    """Return the features of checked views, chunk by chunk, without their shift."""
    blocks = []
    for rows in slices(views.shape[0], rows_per_chunk(24 * features.n_features, 2048)):
        block = views[rows].astype(float_dtype(views), copy=False)
        pairing.check_views(block)
        F = features(block, NUMPY, np.float64)
        blocks.append(F if issparse(F) else F + features.shift)
    return stack(blocks)


def _embed(features: FeatureMap, pairing: Pairing, root: Array, views: Matrix) -> Matrix:
    F = _evaluate(features, pairing, views)
    if root.ndim == 2:
        return linalg.solve_triangular(root, F.T, lower=True).T
    return F @ sparse.diags_array(1 / root) if issparse(F) else F / root


def _inner_products(A: Matrix, B: Matrix) -> Array:
    return to_dense(A @ B.T)
