"""Models that weigh many kernels by a handful of labels, and the choice of rows to label next."""

from ._base import FewLabelModel
from ._classifier import FewLabelClassifier
from ._pipeline import last_input, last_model
from ._regressor import FewLabelRegressor
from ._suggest import suggest_rows
from ._support import FAMILIAR_QUANTILE

__all__ = ["FewLabelClassifier", "FewLabelRegressor", "suggest_rows"]
