"""Ways to see, mostly without labels, whether the features are good and how many are needed."""

from ._alignment import alignment_matrix, subspace_score
from ._bounds import (
    chain_spectrum,
    risk_bound,
    suggest_dimension,
    worst_case_discrepancy,
    worst_case_error,
)
from ._chain import PositivePairChain
from ._diagnose import diagnose
from ._discrepancy import estimate_epsilon, pair_discrepancy
from ._few_labels import FewLabelDiagnosis
from ._fitted import inspect_fit as inspect_fit
from ._fitted import steps_of as steps_of
from ._held_out import PairedRows as PairedRows
from ._loadings import component_loadings
from ._predictor import NormBoundedRegressor
from ._report import Diagnosis, Finding
from ._trajectory import sample_trajectory

__all__ = [
    "Diagnosis",
    "FewLabelDiagnosis",
    "Finding",
    "NormBoundedRegressor",
    "PositivePairChain",
    "alignment_matrix",
    "chain_spectrum",
    "component_loadings",
    "diagnose",
    "estimate_epsilon",
    "pair_discrepancy",
    "risk_bound",
    "sample_trajectory",
    "subspace_score",
    "suggest_dimension",
    "worst_case_discrepancy",
    "worst_case_error",
]
