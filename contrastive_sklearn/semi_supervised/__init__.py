"""Models that weigh many kernels by a handful of labels, and the choice of rows to label next."""

from ._base import FewLabelModel as FewLabelModel
from ._classifier import FewLabelClassifier
from ._pipeline import last_input as last_input
from ._pipeline import last_model as last_model
from ._regressor import FewLabelRegressor
from ._suggest import suggest_rows
from ._support import FAMILIAR_QUANTILE as FAMILIAR_QUANTILE

__all__ = ["FewLabelClassifier", "FewLabelRegressor", "suggest_rows"]
