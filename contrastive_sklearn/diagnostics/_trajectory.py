"""Walks along the positive-pair chain of a fitted estimator."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

from .._compute import as_generator, check_fits_in_memory, stack, to_dense
from .._input import Rows, check_ids, check_integer
from .._typing import Array, Matrix, MatrixLike, Seed
from ..kernels import ExactPosterior, Posterior
from ..pairs import Pairing
from ._fitted import inspect_fit

#: An endless walk. A step is a view, its posterior if it has one, and a source's or row's number.
Walk: TypeAlias = Iterator[tuple[Matrix, Array | None, int]]


def sample_trajectory(
    estimator: BaseEstimator,
    X: MatrixLike | None = None,
    y: ArrayLike | None = None,
    *,
    n_steps: int = 20,
    start: int | None = None,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    node_ids: ArrayLike | None = None,
    random_state: Seed = None,
) -> Bunch:
    """Walk the chain of a fitted estimator, so that each two views in a row are a positive pair.

    Under an augmenter with a likelihood a step is: view, posterior, source, next view. Under a
    pair source, such as the default neighbours, it goes from a row of X to one of its partners.

    Parameters
    ----------
    estimator : estimator
        One of the package's fitted estimators, or a pipeline that holds one.
    X : {array-like, sparse matrix} of shape (n_samples, n_features), default=None
        The sources, or the rows to walk among. By default, the sources of an exact kernel.
    y : array-like of shape (n_samples,), default=None
        Labels, read only by `LabelPairs`.
    n_steps : int, default=20
        The number of views.
    start : int, default=None
        The number of the source or row that gives the first view; by default a random one.
    groups, times, node_ids : array-like of shape (n_samples,), default=None
        What the pair source needs to know about each row.
    random_state : int, RandomState or Generator, default=None
        Seeds the walk.

    Returns
    -------
    trajectory : Bunch
        views : ndarray of shape (n_steps, n_features)
            The views, as the estimator sees them after any earlier steps.
        features : ndarray of shape (n_steps, n_components)
            Their unweighted columns.
        posteriors : ndarray of shape (n_steps, n_sources) or None
            p(x|a) of each view; None under a pair source.
        source_ids : ndarray of shape (n_steps,)
            The source drawn from that posterior, which makes the next view. Under a pair source,
            the row of X that the view shows.
        sources : ndarray of shape (n_steps, n_features) or None
            Those sources; None under a pair source.
    """
    (fit, X), rng = inspect_fit(estimator, X), as_generator(random_state)
    features, pairing = fit.features, fit.pairing
    if fit.has_two_views:
        raise ValueError(
            "The pairs of two views only lead from an item to itself, so there is no walk to show. "
            "Walk an estimator that was fitted on one of the views."
        )
    n_steps = check_integer(n_steps, "n_steps")
    if X is None and features.family != "sources":
        raise ValueError(
            "Only an exact kernel fitted with an augmenter keeps its sources. Pass the rows to "
            "walk among as X."
        )
    n_rows = features.n_features if X is None else fit.check(X).shape[0]
    if start is not None:
        check_ids(check_integer(start, "start", 0), n_rows, "start", remedy="")
    check_fits_in_memory(
        16.0 * n_steps * (n_rows + fit.n_inputs), "This trajectory", "Lower n_steps."
    )
    exact: Posterior | None = None
    if X is None:
        walk = _through_sources(exact := fit.posterior, pairing, start, rng)
    else:
        rows = fit.rows(X, pairing, y=y, groups=groups, times=times, node_ids=node_ids)
        if pairing.exact_augmenter is not None:
            exact = ExactPosterior(deepcopy(pairing.exact_augmenter), rows.X, np.ones(n_rows))
            walk = _through_sources(exact, pairing, start, rng)
        else:
            walk = _along_pairs(pairing, rows.X, fit.locate(rows), start, rng)
    blocks, posteriors, ids = map(list, zip(*islice(walk, n_steps), strict=True))
    views = to_dense(stack(blocks)).astype(np.float64)
    return Bunch(
        views=views,
        posteriors=None if posteriors[0] is None else np.array(posteriors),
        source_ids=np.array(ids),
        sources=None if exact is None else to_dense(exact.sources[ids]),
        features=fit.unit_projection()(views),
    )


def _draw(weights: Array, rng: np.random.Generator) -> int:
    return int(rng.choice(len(weights), p=weights / weights.sum()))


def _through_sources(
    exact: Posterior, pairing: Pairing, start: int | None, rng: np.random.Generator
) -> Walk:
    """Draw a view of a source, and the next source from that view's posterior."""
    source = _draw(exact.prior, rng) if start is None else start
    while True:
        view = pairing.view(exact.sources[[source]].astype(np.float64), rng)
        posterior = exact(view)[0]
        source = _draw(posterior, rng)
        yield view, posterior, source


def _along_pairs(
    pairing: Pairing, X: Matrix, located: Rows, start: int | None, rng: np.random.Generator
) -> Walk:
    """Draw one of the sets that hold a row, by weight, and then another member of that set."""
    if all(part.pairs._joins == "views" for part in pairing.parts):
        raise ValueError(
            f"{type(pairing.augmenters[0]).__name__} has no likelihood, so there is no way back "
            "from a view to its possible sources. Look at single pairs with sample_pairs, or use "
            "an augmenter with a likelihood, such as GaussianNoise."
        )
    found = [links for _, links in pairing.links(located, rng)]
    members = np.concatenate([links.members.ravel() for links in found])
    weights = np.concatenate([links._masses().ravel() for links in found])
    sizes = np.concatenate([np.full(links.members.size, links.size) for links in found])
    places = np.concatenate([np.arange(links.members.size) % links.size for links in found])
    row = members[_draw(weights, rng)] if start is None else start
    if row not in members:
        raise ValueError(f"Row {start} has no partner, so no walk can start there.")
    while True:
        yield pairing.view(X[[row]], rng), None, row
        entries = np.flatnonzero(members == row)
        entry = entries[_draw(weights[entries], rng)]
        other = (places[entry] + rng.integers(1, max(sizes[entry], 2))) % sizes[entry]
        row = members[entry - places[entry] + other]
