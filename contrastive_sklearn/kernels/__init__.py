"""Feature maps φ, in whose span the estimators look for eigenfunctions. All of it is private."""

from ._base import FeatureMap
from ._builder import Builder, KernelLike
from ._landmarks import BLENDED_LANDMARKS, check_basis_size, gaussian, small_fit_size
from ._posterior import ExactPosterior, ImpossibleView, Posterior
from ._spans import Joined, Nystrom, Span
