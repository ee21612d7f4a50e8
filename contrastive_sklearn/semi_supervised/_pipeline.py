"""The few-label model in which a Pipeline ends, and the rows that reach it."""

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from .._typing import MatrixLike
from ._base import FewLabelModel


def last_model(estimator: BaseEstimator) -> FewLabelModel:
    """Return the model itself, or the one in which a Pipeline ends."""
    if isinstance(estimator, Pipeline):
        return last_model(estimator[-1])
    if not isinstance(estimator, FewLabelModel):
        raise ValueError(
            "Expected a FewLabelClassifier or FewLabelRegressor, or a Pipeline that ends in one; "
            f"got {type(estimator).__name__}. For a search, pass its best_estimator_."
        )
    return estimator


def last_input(estimator: BaseEstimator, X: MatrixLike, y: object = None) -> MatrixLike:
    """Return X after the steps before the model. If that is unfitted, their copies are fitted."""
    is_fitted = last_model(estimator).__sklearn_is_fitted__()
    while isinstance(estimator, Pipeline):
        *steps, estimator = (step for _, step in estimator.steps)
        # A sliced Pipeline would count as unfitted if its last step keeps no state.
        for step in (step for step in steps if step not in (None, "passthrough")):
            X = step.transform(X) if is_fitted else clone(step).fit_transform(X, y)
    return X
