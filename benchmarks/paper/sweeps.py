"""The linear models of appendix D.5, and the package's default ones, on one label split."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from contrastive_sklearn import TruncatedLogisticRegressionCV, TruncatedRidgeCV

from .settings import EMBEDDING_STRENGTHS, PCA_STRENGTHS


def split_errors(features: Any, split: Bunch, form: str, every_dimension: bool = False) -> Any:
    """Return the test error of classification, and that of regression summed over the outputs.

    `form` is "pca" or "embedding" for the paper's two sweeps, and any other gets the models' own
    grids. All train on the training views alone, and choose on the validation views.

    A strength s weighs the penalty against the mean loss on n views: C = 1/(ns), and alpha = ns.
    """
    cv = [(split.train, split.validation)]
    logistic = TruncatedLogisticRegressionCV(cv=cv, refit=False)
    ridge = TruncatedRidgeCV(cv=cv, refit=False)
    if form in ("pca", "embedding"):
        is_pca, width = form == "pca", features.shape[1]
        alphas = len(split.train) * (PCA_STRENGTHS if is_pca else EMBEDDING_STRENGTHS)
        dims = range(1, width + 1) if is_pca else [width]
        logistic.set_params(Cs=1 / alphas, dims=dims if every_dimension or not is_pca else None)
        # Uncentred PCA brings its own constant.
        ridge.set_params(
            alphas=alphas, dims=dims, fit_intercept=not is_pca, scoring="neg_mean_squared_error"
        )
    test = features[split.test]
    wrong = logistic.fit(features, split.labels).predict(test) != split.labels[split.test]
    residuals = ridge.fit(features, split.targets).predict(test) - split.targets[split.test]
    return np.array([wrong.mean(), np.square(residuals).sum(axis=1).mean()])
