"""Ordered features from positive pairs, for linear models with few labels."""

from .model_selection import (
    TruncatedLogisticRegressionCV,
    TruncatedRidgeClassifierCV,
    TruncatedRidgeCV,
)

__version__ = "0.1.0"

__all__ = ["TruncatedLogisticRegressionCV", "TruncatedRidgeCV", "TruncatedRidgeClassifierCV"]
