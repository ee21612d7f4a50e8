"""How much features, predictions or labels differ across positive pairs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from .._compute import as_generator, check_fits_in_memory, to_dense
from .._input import (
    as_column,
    as_frame,
    check_choice,
    column_names,
    find_marker,
    frame_library,
    is_unlabeled,
)
from .._typing import Array, Matrix, MatrixLike, Seed
from ..pairs import Links, PairsLike
from ._fitted import holds_transformer, inspect_fit
from ._held_out import OnViews, PairAverager, PairedRows, squares


def pair_discrepancy(
    features: Any,
    X: MatrixLike,
    y: ArrayLike | None = None,
    *,
    pairs: PairsLike = None,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    node_ids: ArrayLike | None = None,
    normalize: bool = False,
    n_pairs: int | None = None,
    random_state: Seed = None,
) -> Bunch:
    """Measure E(f(a) − f(b))² over positive pairs, for each column of any features or target.

    An eigenfunction with E f² = 1 gives 2 − 2λ. The standard errors allow for pairs that share a
    row, a group or a stretch of time.

    Parameters
    ----------
    features : estimator, callable or array-like of shape (n_samples,) or (n_samples, n_columns)
        One of the package's fitted estimators, or a pipeline that holds one, stands for its
        unweighted columns. Any other fitted transformer stands for `transform`, and a callable
        such as `model.predict` is given views. An array holds the values on the rows of X, so it
        cannot go with an augmenter.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows among which pairs are formed.
    y, groups, times, node_ids, n_pairs
        As in `diagnose`.
    pairs : pair source or augmenter, default=None
        None means the estimator's own pairs, formed as in `diagnose`, or else `NeighborPairs()`.
    normalize : bool, default=False
        Whether to divide by each column's variance, so that unrelated pairs give 2 whatever the
        scale. A constant column gives 0.
    random_state : int, RandomState or Generator, default=None
        Seeds the draw.

    Returns
    -------
    result : Bunch
        discrepancy, standard_error, variance : ndarray of shape (n_columns,)
            The estimate, its standard error, and the column's variance over the pairs' members.
        n_pairs : int
            How many pairs were drawn.

    Examples
    --------
    >>> from contrastive_sklearn.diagnostics import pair_discrepancy
    >>> from contrastive_sklearn.pairs import GroupPairs
    >>> X = [[0], [3], [10], [13]]
    >>> pair_discrepancy(X, X, pairs=GroupPairs(), groups=[0, 0, 1, 1]).discrepancy
    array([9.])
    """
    check_choice(normalize, "normalize", [True, False])
    metadata = {"y": y, "groups": groups, "times": times, "node_ids": node_ids}
    rng, width = as_generator(random_state), 0
    function: OnViews | None = None
    if holds_transformer(features):
        fit, X = inspect_fit(features, X)
        project = fit.unit_projection()
        function, width = project.of_views, project.features.n_features
        if pairs is None:
            paired = PairedRows.like_fit(fit, X, **metadata)
        else:
            paired = PairedRows.of(pairs, X, **metadata)
            paired.located = fit.locate(fit.rows(X, paired.pairing, 1, **metadata))
    else:
        paired = PairedRows.of(pairs, X, **metadata)
        if callable(features) or hasattr(features, "fit"):
            function = _on_views(features, X)
    n_pairs = paired.count_pairs(n_pairs)
    if function is not None:
        first, second, ends = paired.evaluate(function, n_pairs, rng, width)
    elif paired.pairing.augmenters:
        raise ValueError(
            "`pairs` draws new views, on which an array of values is not known. Pass the function "
            "or the fitted transformer that computes them."
        )
    else:
        values = _as_columns(features, len(paired.rows))
        ends = paired.sampler(rng).choose(n_pairs, rng)[0]
        first, second = values[ends[:, 0]], values[ends[:, 1]]
    gaps, spread = squares(first, second)
    mean, error = PairAverager(ends, paired).ratio(gaps, spread if normalize else np.ones(1))
    return Bunch(
        discrepancy=mean, standard_error=error, variance=spread.mean(axis=0), n_pairs=n_pairs
    )


def estimate_epsilon(
    X: MatrixLike,
    y: ArrayLike,
    *,
    pairs: PairsLike = None,
    unlabeled: object = "auto",
    categorical: bool | None = None,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    node_ids: ArrayLike | None = None,
    random_state: Seed = None,
) -> Bunch:
    """Estimate ε = E(g(a) − g(b))² of a target g from the pairs whose rows both have labels.

    Pairs are found among all rows, labelled or not. Labels with independent noise of variance σ²
    give ε + 2σ², so the estimate errs on the safe side for the bounds.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Targets. Missing values count as unlabelled.
    pairs : pair source, default=None
        None means `NeighborPairs()`. Two views of one row, and `LabelPairs`, are refused, since
        their labels agree by construction.
    unlabeled : "auto", scalar or None, default="auto"
        Rows whose target is missing or this value have no label. "auto" adds -1 where it clearly
        marks rows among classes, and refuses what may be another marker.
    categorical : bool, default=None
        Whether y holds classes, whose 0/1 indicators are then the targets. None means that floats
        are numbers and anything else is a class.
    groups, times, node_ids : array-like of shape (n_samples,), default=None
        What the pair source needs to know about each row. `groups` also enter the errors.
    random_state : int, RandomState or Generator, default=None
        Seeds the neighbour search, and the choice of pairs in groups of over 33 labelled rows.

    Returns
    -------
    result : Bunch
        epsilon, standard_error : float, or ndarray of shape (n_classes,)
            The estimate and its standard error. An estimate of 0 has an error of 0, and shows
            only that no disagreement was seen in `n_pairs` pairs.
        classes : ndarray of shape (n_classes,) or None
            The classes, if there are any.
        n_pairs : int
            How many distinct labelled pairs there were.
    """
    if categorical is not None:
        check_choice(categorical, "categorical", [True, False])
    paired = PairedRows.of(pairs, X, y=y, groups=groups, times=times, node_ids=node_ids)
    if paired.pairing.uses_labels or paired.pairing.joins("views"):
        raise ValueError(
            "These pairs join two views of one row, or two rows of one class, so their labels "
            "always agree and say nothing about ε. Pass a function that labels views to "
            "pair_discrepancy, or pairs of different rows."
        )
    y = as_column(y)
    if y.shape != (len(paired.rows),):
        raise ValueError(f"y must hold one label for each of the {len(paired.rows)} rows of X.")
    known = ~is_unlabeled(y, find_marker(unlabeled, paired.rows.X, y, categorical))
    rng = as_generator(random_state)
    found = [
        edges
        for _, links in paired.pairing.links(paired.rows, rng)
        for edges in _labeled_edges(links, known, rng)
    ]
    ends = np.vstack([np.empty((0, 2), dtype=np.intp), *(edges.members for edges in found)])
    n_pairs = len(np.unique(np.sort(ends, axis=1), axis=0))
    if n_pairs < 2:
        raise ValueError(
            f"Only {n_pairs} pairs have labels on both rows, and at least 2 are needed. Label "
            "both members of some pairs, which sample_pairs can draw."
        )
    weight = np.concatenate([edges.weight for edges in found])[:, None]
    first, second = np.cumsum(known)[ends].T - 1  # Positions among the labelled rows.
    if y.dtype.kind != "f" if categorical is None else categorical:
        classes, codes = np.unique(y[known], return_inverse=True)
        check_fits_in_memory(
            48.0 * len(ends) * len(classes),
            f"The indicators of {len(classes):,} classes",
            "If y holds numbers, pass categorical=False.",
        )
        each = np.arange(len(classes))
        gaps = (codes[first, None] == each) ^ (codes[second, None] == each)
    else:
        classes, values = None, _as_columns(y[known], int(known.sum()))
        gaps = (values[first] - values[second]) ** 2
    epsilon, error = PairAverager(ends, paired).ratio(weight * gaps, weight)
    if classes is None:
        epsilon, error = epsilon.item(), error.item()
    return Bunch(epsilon=epsilon, standard_error=error, classes=classes, n_pairs=n_pairs)


def _labeled_edges(links: Links, known: Array, rng: np.random.Generator) -> Iterator[Links]:
    """Yield the pairs of labelled rows as edges, with the weight that they have among all pairs."""
    if links.size == 2:
        both = known[links.members].all(axis=1)
        yield Links(links.members[both], links.weight[both])
        return
    # The labelled members of each set are put first, in random order. Each is paired with the next
    # 32 at most, cyclically, so that a large set costs time linear in its size.
    members = rng.permuted(links.members, axis=1)
    members = np.take_along_axis(members, np.argsort(~known[members], axis=1, kind="stable"), 1)
    counts = known[members].sum(axis=1)
    for count in np.unique(counts[counts > 1]):
        sets, n_shifts = members[counts == count, :count], min(count - 1, 32)
        share = (count - 1) / n_shifts / (links.size * (links.size - 1))
        weight = np.repeat(links.weight[counts == count] * share, count)
        for shift in range(1, n_shifts + 1):
            yield Links(np.column_stack([sets.ravel(), np.roll(sets, shift, 1).ravel()]), weight)


def _on_views(features: Any, X: Any) -> OnViews:
    """Return the user's function or transformer as a checked function of arrays of views."""
    if not callable(features) and not hasattr(features, "transform"):
        raise ValueError(
            f"{type(features).__name__} has no transform. Pass the method to measure, such as "
            "`model.predict` or `model.predict_proba`."
        )
    function = features if callable(features) else features.transform

    def evaluate(views: Matrix) -> Array:
        # A model that was fitted on a data frame expects its column names.
        names = column_names(X) if (library := frame_library(X)) else None
        return _as_columns(function(as_frame(views, names, library)), views.shape[0])

    return evaluate


def _as_columns(values: ArrayLike, n_rows: int) -> Array:
    try:
        values = np.asarray(to_dense(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The values to compare must be numbers ({error}). Encode classes as indicators."
        ) from None
    if values.ndim not in (1, 2) or len(values) != n_rows:
        raise ValueError(
            f"Expected a value or a row of values for each of {n_rows} rows; got shape "
            f"{values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError(
            "The values to compare contain NaN or infinity. For a target that is known on only "
            "some rows, use estimate_epsilon."
        )
    return values.reshape(n_rows, -1)
