"""Validation with few labels. The models of `linear_model` can be imported from here too."""

from .._storage import publish
from ..linear_model import (
    TruncatedLogisticRegressionCV,
    TruncatedRidgeClassifierCV,
    TruncatedRidgeCV,
)
from ._labeled_only import LabeledOnly
from ._split import SemiSupervisedSplit

__all__ = [
    "LabeledOnly",
    "SemiSupervisedSplit",
    "TruncatedLogisticRegressionCV",
    "TruncatedRidgeCV",
    "TruncatedRidgeClassifierCV",
]

publish(globals())
