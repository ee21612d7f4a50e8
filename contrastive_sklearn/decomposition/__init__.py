"""The closed-form estimators, and the stages from pairs to ordered columns that all three share."""

from ._base import ContrastiveTransformer as ContrastiveTransformer
from ._basis import Basis as Basis
from ._checks import LARGEST as LARGEST
from ._checks import check_rows_vary as check_rows_vary
from ._docs import with_docs as with_docs
from ._docs import with_shared_docs as with_shared_docs
from ._drift import Probe as Probe
from ._eigenbasis import PositivePairEigenbasis
from ._fit import Fit as Fit
from ._inspection import Inspection as Inspection
from ._kernel_pca import ContrastiveKernelPCA
from ._leading import LeadingComponents
from ._links import LinkSearch as LinkSearch
from ._moment_pass import MomentPass as MomentPass
from ._nuisance import Penalty as Penalty
from ._projection import Projection as Projection
from ._settings import Settings as Settings
from ._settings import settings_of as settings_of
from ._solvers import RayleighRitz as RayleighRitz
from ._two_views import TwoViewEigenbasis

__all__ = [
    "ContrastiveKernelPCA",
    "LeadingComponents",
    "PositivePairEigenbasis",
    "TwoViewEigenbasis",
]
