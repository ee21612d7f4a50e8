"""The few-label model at the end of a Pipeline, and the rows as that model receives them."""

from typing import overload

from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._utils import MatrixLike
from ._base import FewLabelModel


@overload
def last_step(estimator: BaseEstimator) -> tuple[FewLabelModel, None]: ...
@overload
def last_step(
    estimator: BaseEstimator, X: MatrixLike, y: object = None
) -> tuple[FewLabelModel, MatrixLike]: ...
def last_step(
    estimator: BaseEstimator, X: MatrixLike | None = None, y: object = None
) -> tuple[FewLabelModel, MatrixLike | None]:
    """Return the model, and X after the earlier steps. If those are unfitted, copies are fitted."""
    if isinstance(estimator, FewLabelModel):
        return estimator, X
    if not isinstance(estimator, Pipeline):
        raise ValueError(
            "Expected a FewLabelClassifier or FewLabelRegressor, or a Pipeline that ends in one; "
            f"got {type(estimator).__name__}. For a search, pass its best_estimator_."
        )
    if X is not None and len(estimator) > 1:
        steps = estimator[:-1]
        try:
            check_is_fitted(last_step(estimator)[0])
        except NotFittedError:
            X = clone(steps).fit_transform(X, y)
        else:
            # The sliced Pipeline would count as unfitted if its last step keeps no state.
            for _, step in steps.steps:
                X = X if step in (None, "passthrough") else step.transform(X)
    return last_step(estimator[-1], X, y)
