"""Linear heads that choose the dimension and the penalty, and validation with few labels."""

from .._storage import publish
from ._base import TruncatedSearch as TruncatedSearch
from ._labeled_only import LabeledOnly
from ._logistic import TruncatedLogisticRegressionCV
from ._ridge import TruncatedRidgeClassifierCV, TruncatedRidgeCV
from ._split import SemiSupervisedSplit

__all__ = [
    "LabeledOnly",
    "SemiSupervisedSplit",
    "TruncatedLogisticRegressionCV",
    "TruncatedRidgeCV",
    "TruncatedRidgeClassifierCV",
]

publish(globals())
