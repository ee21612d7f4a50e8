"""Models that weigh many kernels by a handful of labels, and the choice of rows to label next."""

from ._classifier import FewLabelClassifier
from ._pipeline import last_input as last_input
from ._pipeline import last_model as last_model
from ._regressor import FewLabelRegressor
from ._suggest import suggest_rows

__all__ = ["FewLabelClassifier", "FewLabelRegressor", "suggest_rows"]
