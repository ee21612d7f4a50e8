"""Linear models that choose the number of leading columns and the penalty by validation."""

from ._base import TruncatedSearch as TruncatedSearch
from ._folds import CrossValidation as CrossValidation
from ._folds import Split as Split
from ._folds import deal_folds as deal_folds
from ._folds import split_labeled as split_labeled
from ._logistic import TruncatedLogisticRegressionCV
from ._mixins import LogitClassifier as LogitClassifier
from ._mixins import PartlyLabeled as PartlyLabeled
from ._ridge import TruncatedRidgeClassifierCV, TruncatedRidgeCV
from ._targets import ClassWeight as ClassWeight
from ._targets import check_classes as check_classes
from ._targets import check_numbers as check_numbers
from ._targets import check_two_classes as check_two_classes
from ._targets import class_factors as class_factors
from ._targets import group_codes as group_codes
from ._targets import labeled_targets as labeled_targets
from ._targets import labeled_weights as labeled_weights
from ._targets import wild_rows as wild_rows
from ._temperature import fit_temperature as fit_temperature

__all__ = ["TruncatedLogisticRegressionCV", "TruncatedRidgeCV", "TruncatedRidgeClassifierCV"]
