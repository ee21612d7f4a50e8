"""The choice of rows to label next."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from .._geometry import Coordinates, gram, mix
from .._linalg import find_copies
from .._utils import (
    Array,
    Matrix,
    MatrixLike,
    Seed,
    as_column,
    check_fits_in_memory,
    check_integer,
    draw_seed,
    sample_rows,
    to_dense,
    warn,
)
from ..exceptions import LabelWarning, ScoreWarning
from ._average import EXACT_LABELS
from ._pipeline import last_step
from ._pool import Pool
from ._selection import by_coverage, by_variance

#: The most rows among which suggestions are made, unless more than half as many are asked for.
SUGGESTION_ROWS = 3000


def suggest_rows(
    estimator: BaseEstimator,
    X: MatrixLike,
    y: ArrayLike | None = None,
    *,
    n_rows: int = 10,
    random_state: Seed = None,
    **metadata: ArrayLike,
) -> Array:
    """Return the positions of the unlabelled rows that are most worth labelling, best first.

    For classes, the rows are typical of the parts of the pool that are far from any label or, given
    `y`, that the model is unsure of. So that a diffuse class is not missed, some are distant rows,
    and some make the labelled rows more like the pool. For regression, each row is the one that
    most lowers the pool's mean posterior variance. Such labels are no random sample, so
    `estimated_score_` is then biased.

    Parameters
    ----------
    estimator : FewLabelClassifier, FewLabelRegressor or a Pipeline that ends in one
        It is left unchanged. If it is fitted, what it learned without labels is used again.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The pool, as `estimator` takes it. Past 3,000 distinct rows, a random sample is searched.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        The labels so far, with the estimator's marker where there is none.
    n_rows : int, default=10
        How many rows to suggest. If fewer different ones are left, all come, with a warning.
    random_state : int, RandomState or Generator, default=None
        Seeds the choice, and the estimator if it has no seed of its own.
    **metadata : array-like of shape (n_samples,)
        `groups`, `times`, `node_ids` or `nuisance`, as `fit` takes them.

    Returns
    -------
    rows : ndarray of shape (n_rows,)
        Positions in X, to be used with `iloc` on a pandas frame. No two of the rows are equal.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from contrastive_sklearn import FewLabelClassifier, suggest_rows
    >>> X, y = load_wine(return_X_y=True)
    >>> rows = suggest_rows(FewLabelClassifier(), X, n_rows=3, random_state=0)
    >>> sorted(y[rows].tolist())
    [0, 1, 2]
    """
    n_rows, seed = check_integer(n_rows, "n_rows"), draw_seed(random_state)
    if unknown := metadata.keys() - {"groups", "times", "node_ids", "nuisance"}:
        raise TypeError(f"suggest_rows got an unexpected keyword argument {unknown.pop()!r}.")
    given, received = last_step(estimator, X, y)
    model = clone(given)
    rows, columns = model._rows(received, metadata)
    is_labeled = model._is_labeled(y, rows.shape[0])
    if is_labeled.all():
        raise ValueError(
            f"Every row has a label under unlabeled={model.unlabeled!r}, so there is none to "
            "suggest. Mark the rows that have none with NaN."
        )
    if (geometry := getattr(given, "_geometry", None)) is not None:
        given._check(received)
        pool = Pool(geometry, Coordinates(rows), Coordinates(geometry.probe), seed, columns, [])
    else:
        if model.random_state is None and model.memory is None:
            model.set_params(random_state=seed)
        pool = model._pool(rows, columns, received)

    rng = np.random.default_rng([seed, 9])
    options, masses = _options(rows, is_labeled, n_rows, rng)
    labeled = np.flatnonzero(is_labeled)
    labeled = labeled[sample_rows(len(labeled), EXACT_LABELS, rng)]
    places = pool.rows.take(np.r_[options, labeled])
    check_fits_in_memory(64.0 * len(places) ** 2, f"Choosing {n_rows:,} rows", "Lower n_rows.")

    mixture, doubt = pool.geometry.first_guess(model._IS_CLASSES), np.ones(len(options))
    if y is not None and len(np.unique(as_column(y)[is_labeled].astype(str), axis=0)) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ScoreWarning)  # No score is reported.
            model._fit_labels(pool, *model._labels(rows, y, columns))
        # The first guess stays in, since it shows what the labels have not met yet.
        mixture = mix([mixture, model._function.kernels.mixture], [1, 1])
        doubt = model._doubt(places.take(slice(len(options))))
    K = gram(mixture, places, places)
    n_rows = min(n_rows, len(options))
    if model._IS_CLASSES:
        Z = places[pool.geometry.standard]
        return options[by_coverage(K, to_dense(Z @ Z.T), masses * doubt, n_rows)]
    return options[by_variance(K, masses, n_rows)]


def _options(
    X: Matrix, is_labeled: Array, n_rows: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return different unlabelled rows to choose from, and how many rows are equal to each.

    Copies of labelled rows are among them only if there are too few others.
    """
    sets, unlabeled = find_copies(X)[1], np.flatnonzero(~is_labeled)
    kinds, first, counts = np.unique(sets[unlabeled], return_index=True, return_counts=True)
    new = np.flatnonzero(~np.isin(kinds, sets[is_labeled]))
    if len(new) >= n_rows:
        first, counts = first[new], counts[new]
    elif len(first) < n_rows:
        warn(
            f"n_rows={n_rows} was asked for, but only {len(first)} different rows have no label, "
            "and those are returned.",
            LabelWarning,
        )
    some = sample_rows(len(first), max(SUGGESTION_ROWS, 2 * n_rows), rng)
    return unlabeled[first[some]], counts[some].astype(float)
