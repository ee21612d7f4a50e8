"""The choice of rows to label next."""

from __future__ import annotations

from collections.abc import Hashable, Set

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from .._compute import device_is_present, draw_seed, sample_rows, slices, to_dense
from .._geometry import Coordinates, gram, mix
from .._input import as_column, check_integer, count_rows, find_marker, labeled_rows, take_rows
from .._linalg import find_copies
from .._typing import Array, Matrix, MatrixLike, Seed, issparse
from .._utils import warn, without_underflow
from ..exceptions import LabelWarning
from ._average import EXACT_LABELS
from ._pipeline import last_input, last_model
from ._pool import Pool
from ._seek import cases_of, likeliest
from ._selection import by_coverage, by_variance

#: The most rows among which suggestions are made, unless more than half as many are asked for.
SUGGESTION_ROWS = 3000
#: More than those are divided into rounds of this many.
ROUND_ROWS = 2000
#: The most rows that are searched for a class.
SOUGHT_ROWS = 100_000
#: More excluded rows than this are a part of the pool, and no batch that will soon have labels.
PENDING_ROWS = 200


@without_underflow
def suggest_rows(
    estimator: BaseEstimator,
    X: MatrixLike,
    y: ArrayLike | None = None,
    *,
    n_rows: int = 10,
    exclude: ArrayLike | Set[int] | None = None,
    seek: Hashable = None,
    random_state: Seed = None,
    **metadata: ArrayLike,
) -> Array:
    """Return the positions of the unlabelled rows that are most worth labelling, best first.

    For classes, most are typical of parts of the pool that are far from any label or that the model
    is unsure of. For regression, each most lowers the pool's mean posterior variance.

    Parameters
    ----------
    estimator : FewLabelClassifier, FewLabelRegressor or a Pipeline that ends in one
        It is left unchanged. If it is fitted, what it learned without labels is used again.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The pool, as `estimator` takes it. Past 3,000 distinct rows, or 100,000 under `seek`, a
        random sample is searched.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        The labels so far, with the estimator's marker where there is none.
    n_rows : int, default=10
        How many rows to suggest. If fewer different ones are left, all come, with a warning.
    exclude : array-like of positions or of booleans, default=None
        Rows never to suggest, such as those skipped or sent out already. If there are at most 200,
        the suggestions also keep away from them, as from labelled rows.
    seek : class, default=None
        Suggest the rows most likely to be new cases of this class, without near copies. It needs
        a label. With several labels a row, it is the number of a column of `y`.
    random_state : int, RandomState or Generator, default=None
        Seeds the choice, and the estimator if it has no seed of its own.
    **metadata : array-like of shape (n_samples,)
        `groups`, `times`, `node_ids` or `nuisance`, as `fit` takes them.

    Returns
    -------
    rows : ndarray of shape (n_rows,)
        Positions in X, to be used with `iloc` on a pandas frame. The rows differ, and none is
        empty.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from contrastive_sklearn import FewLabelClassifier, suggest_rows
    >>> X, y = load_wine(return_X_y=True)
    >>> rows = suggest_rows(FewLabelClassifier(), X, n_rows=4, random_state=0)
    >>> set(y[rows].tolist())
    {0, 1, 2}
    """
    n_rows, seed = check_integer(n_rows, "n_rows"), draw_seed(random_state)
    if unknown := metadata.keys() - {"groups", "times", "node_ids", "nuisance"}:
        raise TypeError(f"suggest_rows got an unexpected keyword argument {unknown.pop()!r}.")
    given, received = last_model(estimator), last_input(estimator, X, y)
    model = clone(given)
    rows, columns = model._rows(received, metadata)
    y = np.full(rows.shape[0], np.nan) if y is None else to_dense(y)
    model.unlabeled = find_marker(given.unlabeled, rows, y, model._IS_CLASSES, is_start=True)
    outputs = model._columns(y)
    known = [labeled_rows(part, model.unlabeled, rows.shape[0]) for part in outputs]
    cases = None if seek is None else cases_of(seek, outputs, model)
    # Rows that have only some of their outputs are suggested once no other is left.
    is_labeled = np.all(known, axis=0) if np.any(known, axis=0).all() else np.any(known, axis=0)
    is_labeled = is_labeled if cases is None else ~np.isnan(cases)
    is_excluded = _as_mask([] if exclude is None else exclude, rows.shape[0])
    if (is_taken := is_labeled | is_excluded).all():
        raise ValueError(
            f"Every row has a label under unlabeled={given.unlabeled!r} or is excluded, so there "
            "is none to suggest. Mark the rows that have none with NaN."
        )
    if (geometry := getattr(given, "_geometry", None)) is not None:
        given._check(received)
        device = str(model.device) if device_is_present(model.device) else None
        pool = Pool(geometry, Coordinates(rows), Coordinates(geometry.probe), seed, columns, device)
    else:
        if model.random_state is None and model.memory is None:
            model.set_params(random_state=seed)
        pool = model._pool(rows, columns, received)

    rng = np.random.default_rng([seed, 9])
    size = max(SUGGESTION_ROWS if seek is None else SOUGHT_ROWS, 2 * n_rows)
    options, masses = _options(X, rows, is_taken, n_rows, size, rng)
    labeled = np.flatnonzero(is_taken if is_excluded.sum() <= PENDING_ROWS else is_labeled)
    labeled = labeled[sample_rows(len(labeled), EXACT_LABELS, rng)]
    if cases is not None:
        return likeliest(pool, cases, options, labeled, n_rows)

    mixture = pool.geometry.first_guess(model._IS_CLASSES)
    both = zip(outputs, known, strict=True)
    if parts := [p for p, own in both if len(np.unique(as_column(p)[own].astype(str))) > 1]:
        model._fit_columns(pool, model._read(rows, parts, columns))
        # The first guess stays in, since it shows what the labels have not met yet.
        mixture = mix([mixture, model._mixture], [1, 1])
        masses = masses * model._map(pool.rows.take(options), model._doubt)
    # Many rows are chosen in rounds, each among other options, so that the cost is linear.
    n_rounds = 1 if len(options) <= SUGGESTION_ROWS else -(-len(options) // ROUND_ROWS)
    chosen = np.empty(0, np.intp)
    for i, share in enumerate(np.array_split(range(min(n_rows, len(options))), n_rounds)):
        own, taken = slice(i, None, n_rounds), np.r_[labeled, chosen]
        taken = taken[sample_rows(len(taken), EXACT_LABELS, rng)]
        places = pool.rows.take(np.r_[options[own], taken]).only(k.view for k in mixture)
        K = np.empty((len(places),) * 2)
        for some in slices(len(places), 512):
            K[some] = gram(mixture, places.take(some), places)
        if model._IS_CLASSES:
            found = by_coverage(K, places[pool.geometry.standard], masses[own], len(share))
        else:
            found = by_variance(K, masses[own], len(share))
        chosen = np.r_[chosen, options[own][found]]
    return chosen


def _as_mask(exclude: ArrayLike | Set[int], n_rows: int) -> Array:
    given = np.ravel(list(exclude) if isinstance(exclude, Set) else exclude)
    is_mask, every = given.dtype == bool, np.arange(n_rows)
    if len(given) != n_rows if is_mask else not np.isin(given, every).all():
        raise ValueError(
            f"exclude must hold positions from 0 to {n_rows - 1}, or a boolean for each row. For "
            "labels of an index, pass `X.index.isin(labels)`."
        )
    return given if is_mask else np.isin(every, given)


def _options(
    given: MatrixLike, X: Matrix, is_taken: Array, n_rows: int, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return different unlabelled rows to choose from, and how many rows each stands for.

    Copies of labelled rows are among them only if there are too few others. Rows that are empty as
    they were `given` never are.
    """
    sets, unlabeled = find_copies(X)[1], np.flatnonzero(~is_taken)
    kinds, first, counts = np.unique(sets[unlabeled], return_index=True, return_counts=True)
    # This is priority sampling, under which a row that has many copies is always kept.
    priority = counts / (1 - rng.random(len(counts)))
    is_new = ~np.isin(kinds, sets[is_taken])
    order = np.lexsort((-priority, ~is_new))
    least = priority[order[size]] if is_new.sum() > size else 0
    some = order[:size][np.argsort(first[order[:size]])]
    some = some[~_are_empty(take_rows(given, unlabeled[first[some]]))]
    if is_new[some].sum() >= n_rows:
        some = some[is_new[some]]
    elif not len(some):
        raise ValueError("Every row without a label is empty, so there is none to suggest.")
    elif len(some) < n_rows:
        warn(
            f"n_rows={n_rows} was asked for, but only {len(some)} different rows have no label, "
            "and those are returned.",
            LabelWarning,
        )
    some = np.sort(some)  # They are then ordered by value, whatever the order of the rows.
    return unlabeled[first[some]], np.maximum(counts[some], least).astype(float)


def _are_empty(X: MatrixLike) -> Array:
    """Mark the rows in which every value is missing or blank, or in sparse rows absent."""
    if issparse(X):
        return np.ravel((X != 0).sum(axis=1) == 0)
    return ~labeled_rows(X, None, count_rows(X))
