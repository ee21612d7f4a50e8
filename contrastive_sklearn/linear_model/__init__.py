"""Linear models that choose the number of leading columns and the penalty by validation."""

from ._base import TruncatedSearch
from ._folds import CrossValidation, Split, deal_folds, split_labeled
from ._logistic import TruncatedLogisticRegressionCV
from ._mixins import LogitClassifier, PartlyLabeled
from ._ridge import TruncatedRidgeClassifierCV, TruncatedRidgeCV, fit_temperature
from ._targets import (
    ClassWeight,
    check_classes,
    check_numbers,
    check_two_classes,
    class_factors,
    group_codes,
    labeled_targets,
    labeled_weights,
    wild_rows,
)

__all__ = ["TruncatedLogisticRegressionCV", "TruncatedRidgeCV", "TruncatedRidgeClassifierCV"]
