"""The slowest functions of the positive-pair chain within the span of a kernel."""

from __future__ import annotations

from typing import Any

from .._typing import Device, MatrixLike, MemoryLike, Seed, Weighting
from ..kernels import KernelLike
from ..pairs import PairsLike
from ._closed_form import ClosedFormTransformer
from ._docs import with_shared_docs


@with_shared_docs
class PositivePairEigenbasis(ClosedFormTransformer):
    """Ordered features that change least across positive pairs, found in the span of a kernel.

    With C the covariance of the kernel's features and L half the mean of
    (φ(a) − φ(b))(φ(a) − φ(b))' over pairs, the columns solve C v = ν (L + penalty) v, largest ν
    first. This is the Rayleigh–Ritz approximation of the positive-pair chain's eigenfunctions.
    It takes any pairs, by default `NeighborPairs()`, and costs time linear in the rows.

    Parameters
    ----------
    {shared_parameters}
    kernel : str, callable or estimator, default="auto"
        "graph" has one basis function for each distinct row, and other rows take a mean of their
        neighbours' values. "auto" is "graph" for neighbours without a `space`, and otherwise "rbf".
        It is also "rbf" if there are `kernel_params`, and no blend to use them.
        The others are: a name from `sklearn.metrics.pairwise`; a function of two matrices; an
        estimator with `gram(A, B)`, which is cloned and fitted unless frozen; "precomputed";
        "discrete" for one column of state ids; or "exact" for an augmenter's own contrastive
        kernel. Two names are not positive definite: "additive_chi2" is taken as Σ 4ab / (a + b),
        which has the same distances, and "sigmoid" is cut to its positive eigenvalues on the
        landmarks. "rbf" acts after constant columns are dropped and wild values are pulled in.
        Other named kernels change only far values.
    {kernel_parameters}
    regularization : float, default=0.05
        The penalty on a function's kernel norm, relative to the mean of L's diagonal. Without a
        blend, zero orders the columns by invariance alone, and large values tend to kernel PCA.
        Under "linear", that mean leaves out the excess of noise columns in large units. Under
        "graph", it only lowers the weight of functions that mark a few rows.
    {blend}
    {nuisance_penalty}
    {subsample}

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (`n_components_`,)
        Each column's signed λ, for which E(f(a) − f(b))² = 2 − 2λ at unit variance. They are
        sorted only at `regularization=0`, without a blend or a `nuisance_penalty`.
    {shared_attributes}

    See Also
    --------
    ContrastiveKernelPCA : The same functions by PCA of an exact or learned contrastive kernel.
    TwoViewEigenbasis : For two matrices on the same items. Here, `fit(A, B)` ignores B.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from contrastive_sklearn import PositivePairEigenbasis
    >>> X, _ = load_digits(return_X_y=True)
    >>> PositivePairEigenbasis(16, random_state=0).fit_transform(X).shape
    (1797, 16)
    """

    _METHOD = "slowest"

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
        kernel: KernelLike = "auto",
        kernel_params: dict[str, Any] | None = None,
        n_landmarks: int | None = None,
        landmarks: MatrixLike | None = None,
        n_views: int | None = None,
        regularization: float = 0.05,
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
        self.regularization = regularization
        self.blend = blend
        self.nuisance_penalty = nuisance_penalty
        self.subsample = subsample
