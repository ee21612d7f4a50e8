"""Which input columns each component rises and falls with."""

from __future__ import annotations

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch

from .._input import check_rows, column_names
from .._typing import Array, Matrix, MatrixLike, issparse
from ._fitted import inspect_fit, numbered_names


def component_loadings(
    estimator: BaseEstimator, X: MatrixLike, *, columns: MatrixLike | None = None
) -> Bunch:
    """Return the correlation of each component with each input column, over some rows.

    Components are not linear, so one can depend on a column and yet not correlate with it.

    Parameters
    ----------
    estimator : estimator
        One of the package's fitted estimators, or a Pipeline, FrozenEstimator or search that holds
        one. Earlier steps transform X, and name the columns that they pass on.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Rows, as for `transform`.
    columns : {array-like, sparse matrix} of shape (n_samples, n_columns), default=None
        Other numbers for the same rows to correlate with, such as X itself if an earlier step mixes
        its columns. None means the columns that reach the estimator.

    Returns
    -------
    result : Bunch
        loadings : ndarray of shape (n_components, n_columns)
            Correlations from −1 to 1. They are 0 for a constant column or component.
        feature_names : ndarray of shape (n_columns,)
            The names of the columns, or "x0", "x1" and so on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from contrastive_sklearn import PositivePairEigenbasis
    >>> from contrastive_sklearn.diagnostics import component_loadings
    >>> X = load_wine(as_frame=True).data
    >>> pipe = make_pipeline(StandardScaler(), PositivePairEigenbasis(2, random_state=0)).fit(X)
    >>> result = component_loadings(pipe, X)
    >>> result.feature_names[abs(result.loadings[0]).argmax()]
    'flavanoids'
    """
    fit, X = inspect_fit(estimator, X)
    components = fit.unit_columns(X)
    if columns is None and fit.is_gram:
        raise ValueError(
            "Under kernel='precomputed' X holds kernel values, not input columns. Pass the rows' "
            "own columns as `columns`."
        )
    table = check_rows(X, min_rows=2) if columns is None else _check_columns(columns)
    if table.shape[0] != len(components):
        raise ValueError(
            f"columns has {table.shape[0]} rows, but X has {len(components)}. Pass the same rows."
        )
    names = fit.names if columns is None else column_names(columns)
    names = numbered_names(table.shape[1]) if names is None else np.array([*map(str, names)], "O")
    return Bunch(loadings=correlations(components, table), feature_names=names)


def _check_columns(columns: MatrixLike) -> Matrix:
    try:
        return check_rows(columns, min_rows=2)
    except ValueError as error:
        raise ValueError(
            "columns must be a two-dimensional table of finite numbers, and no step transforms it. "
            "Select its numeric columns, and fill their missing values."
        ) from error


def correlations(components: Array, table: Matrix) -> Array:
    """Return the correlation of each component, of mean square near 1, with each column."""
    F = components - components.mean(axis=0, dtype=np.float64)
    spread = F.std(axis=0)
    # A smaller spread is the rounding error of a constant component, whose correlations are 0.
    F /= np.where(spread > 1e-5, spread, np.inf)
    # Sparse columns need no centring, since F is centred.
    scaler = StandardScaler(copy=False, with_mean=not issparse(table))
    scaled = scaler.set_output(transform="default").fit_transform(table.astype(np.float64))
    return np.clip(F.T @ scaled / len(F), -1, 1)
