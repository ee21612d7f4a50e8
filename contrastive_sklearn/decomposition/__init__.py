"""The closed-form estimators, and the flow from pairs to ordered columns that all three share."""

from .._storage import publish
from ._accumulate import MomentPass as MomentPass
from ._accumulate import default_views as default_views
from ._base import ContrastiveTransformer as ContrastiveTransformer
from ._base import check_rows_vary as check_rows_vary
from ._basis import Basis as Basis
from ._basis import rayleigh_ritz as rayleigh_ritz
from ._docs import with_shared_docs as with_shared_docs
from ._eigenbasis import PositivePairEigenbasis
from ._features import check_basis_size as check_basis_size
from ._kernel_pca import ContrastiveKernelPCA
from ._leading import LeadingComponents
from ._model import Model as Model
from ._model import Projection as Projection

__all__ = ["ContrastiveKernelPCA", "LeadingComponents", "PositivePairEigenbasis"]

publish(globals())
