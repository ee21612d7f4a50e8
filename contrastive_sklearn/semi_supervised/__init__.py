"""Models that weigh many kernels by a handful of labels, and the choice of rows to label next."""

from ._classifier import FewLabelClassifier
from ._pipeline import last_step as last_step
from ._regressor import FewLabelRegressor
from ._suggest import suggest_rows

__all__ = ["FewLabelClassifier", "FewLabelRegressor", "suggest_rows"]
