"""The closed-form estimators, and the stages from pairs to ordered columns that all share."""

from ._base import Metadata, StagedTransformer
from ._basis import Basis
from ._blend import BLENDED_COLUMNS
from ._checks import LARGEST, check_rows_vary
from ._docs import with_docs, with_shared_docs
from ._drift import Coverage, probe_of
from ._eigenbasis import PositivePairEigenbasis
from ._fit import Fit, Stream
from ._inspection import Inspection
from ._kernel_pca import ContrastiveKernelPCA
from ._leading import LeadingComponents
from ._moment_pass import LinkSearch, MomentPass
from ._paired import ContrastiveTransformer, with_column_step
from ._projection import Projection
from ._settings import Settings, settings_of
from ._two_views import TwoViewEigenbasis

__all__ = [
    "ContrastiveKernelPCA",
    "LeadingComponents",
    "PositivePairEigenbasis",
    "TwoViewEigenbasis",
]
