"""Kernel PCA under the contrastive kernel: the method of Johnson, El Hanchi and Maddison."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._compute import check_fits_in_memory, to_dense
from .._geometry import LINEAR, View
from .._input import check_rows, float_dtype
from .._linalg import unit_rows
from .._typing import Array, Device, Matrix, MatrixLike, MemoryLike, Seed, Weighting
from ..kernels import KernelLike
from ..pairs import PairsLike
from ._closed_form import ClosedFormTransformer
from ._docs import with_shared_docs
from ._projection import evaluate


def _is_exact(estimator: ContrastiveKernelPCA) -> bool:
    if not (isinstance(estimator.kernel, str) and estimator.kernel == "exact"):
        raise AttributeError("Only kernel='exact' has sources and a posterior over them.")
    return True


@with_shared_docs
class ContrastiveKernelPCA(ClosedFormTransformer):
    """Principal components of the contrastive kernel K(a, b) = p(a, b) / (p(a) p(b)).

    These are the eigenfunctions of the positive-pair Markov chain, and their variances are its
    eigenvalues (Johnson, El Hanchi and Maddison, 2022). Under `kernel="exact"`, `pairs` is an
    augmenter with a likelihood, and the distinct rows of X are its sources. Where the pairs are
    neighbours, as by default, "exact" is the kernel of their graph.

    Parameters
    ----------
    {shared_parameters}
    kernel : str, callable or estimator, default="exact"
        "exact", or any kernel of `PositivePairEigenbasis`, such as a `NeuralContrastiveKernel`.
        Under those, the pairs give only the distribution of views.
    {kernel_parameters}
    {blend}
    {nuisance_penalty}
    {subsample}

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (`n_components_`,)
        The variances, largest first. Under "exact" they are the chain's eigenvalues λ. Under other
        kernels and in a blend, `score` and `weighting` use λ = 1 − discrepancy / 2, as measured on
        the pairs. A `nuisance_penalty` lowers the variances, and λ is then measured too.
    sources_ : {ndarray, sparse matrix} of shape (n_sources, n_features)
        Under "exact", the distinct rows of X in order of appearance. For a graph they are its
        nodes, in the coordinates and the order of the neighbour search.
    source_components_ : ndarray of shape (`n_components_`, n_sources)
        Under "exact", the principal axes, of unit length, in the space of p(x|a) / √p(x). In a
        blend, E[f p(x|a)] / √p(x) for each column f, scaled to unit length.
    {shared_attributes}

    See Also
    --------
    PositivePairEigenbasis : The same functions for any pairs, within the span of a kernel.
    TwoViewEigenbasis : For two matrices on the same items. Here, `fit(A, B)` ignores B.

    Examples
    --------
    >>> from contrastive_sklearn import ContrastiveKernelPCA
    >>> from contrastive_sklearn.augment import FiniteAugmenter
    >>> flip = FiniteAugmenter([[0.9, 0.1], [0.1, 0.9]])
    >>> ContrastiveKernelPCA(1, pairs=flip).fit([[0], [1]]).eigenvalues_.round(2)
    array([0.64])
    """

    _METHOD = "principal"

    def __init__(
        self,
        n_components: int = 64,
        *,
        pairs: PairsLike = None,
        weighting: Weighting = "auto",
        center: bool = True,
        n_transform_views: int | None = None,
        memory: MemoryLike = None,
        device: Device = None,
        verbose: bool = False,
        random_state: Seed = None,
        kernel: KernelLike = "exact",
        kernel_params: dict[str, Any] | None = None,
        n_landmarks: int | None = None,
        landmarks: MatrixLike | None = None,
        n_views: int | None = None,
        blend: float | str = "auto",
        nuisance_penalty: float | None = None,
        subsample: int | str | None = "auto",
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
        self.blend = blend
        self.nuisance_penalty = nuisance_penalty
        self.subsample = subsample

    def gram(self, A: MatrixLike, B: MatrixLike | None = None) -> Array:
        """Return the whole kernel between views, neither centred nor cut to `n_components`.

        Under "exact" this is Σ p(x|a) p(x|b) / p(x). Under other kernels it is the Nyström
        approximation that was decomposed. In a blend it is the blended kernel. The last step of a
        `nuisance_penalty`, which rotates the components, does not enter it.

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
        view, pairing = self._kernel_parts()[0], self._model().pairing
        A = check_rows(A, self)
        n_b = A.shape[0] if B is None else (B := check_rows(B, self)).shape[0]
        check_fits_in_memory(8.0 * A.shape[0] * n_b, "This Gram matrix", "Ask for fewer rows.")
        left = evaluate(view, pairing, A)
        right = left if B is None else evaluate(view, pairing, B)
        return to_dense(left @ right.T).astype(float_dtype(A), copy=False)

    @available_if(_is_exact)
    def posterior(self, A: MatrixLike) -> Array:
        """Return p(source | view).

        Parameters
        ----------
        A : {array-like, sparse matrix} of shape (n_views, n_features)
            Views.

        Returns
        -------
        posterior : ndarray of shape (n_views, n_sources)
            Rows that sum to one, with a column for each row of `sources_`. For a graph these are
            the weights of a row's neighbours, which fall to zero if it is far from all of them.
        """
        fit = self._model()
        features, pairing = fit.posterior, fit.pairing
        A = check_rows(A, self)
        check_fits_in_memory(
            16.0 * A.shape[0] * features.n_features,
            f"The posterior of {A.shape[0]:,} views over {features.n_features:,} sources",
            "Pass fewer views at a time.",
        )
        return to_dense(evaluate(features, pairing, A)).astype(float_dtype(A), copy=False)

    @property
    def sources_(self) -> Matrix:
        """The sources of the exact kernel."""
        return self._model().posterior.sources

    @property
    def source_components_(self) -> Array:
        """The loading of each component on each source."""
        fit = self._model()
        posterior, basis = fit.posterior, fit.basis
        if not fit.solver.blend and fit.features.family != "graph":
            return unit_rows(basis.coef.T * np.sqrt(basis.feature_mean))
        if not (fit.stream and fit.stream.moments and (sample := fit.stream.moments.sample)):
            raise AttributeError(
                "This blend was made by `compact`, which drops the rows that source_components_ is "
                "measured on. Read it from the model from before `compact`."
            )
        mass = np.bincount(sample.ends.ravel(), np.repeat(sample.mass, 2))
        P = evaluate(posterior, fit.pairing, sample.views)
        F = fit.projection(np.ones(len(basis)), None)(sample.views)
        loadings = (P.T @ (F * mass[:, None])).T / np.sqrt(np.maximum(mass @ P, 1e-300))
        return unit_rows(loadings)

    def _kernel_parts(self) -> tuple[View, str]:
        """Return a view, and the shape that the kernel has in it."""
        fit = self._model()
        features = fit.basis.features if fit.solver.blend else None
        return (features or fit.features).whitened(), LINEAR
