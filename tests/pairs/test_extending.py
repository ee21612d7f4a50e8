"""A user's own pair source, written with public names."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

from contrastive_sklearn import PositivePairEigenbasis
from contrastive_sklearn.pairs import GraphPairs, Links, PairSource, sample_pairs

rng = np.random.default_rng(0)
X = np.sort(rng.normal(size=(60, 2)), axis=0)
MEMBERS = np.arange(57)[:, None] + np.arange(4)
FIXED = {"landmarks": X[::6], "random_state": 0}


class Given(PairSource):
    def __init__(self, links):
        self.links = links

    def _links(self, rows, rng):
        yield self.links


@pytest.mark.parametrize("rows", [X, da.from_array(X, chunks=25)], ids=["memory", "dask"])
@pytest.mark.parametrize("affinity", [None, rng.random((57, 4)) * (rng.random((57, 4)) > 0.1)])
def test_overlapping_sets_of_any_weight_equal_their_edges(rows, affinity):
    weight, A = np.arange(57.0), np.zeros((60, 60))
    shares = np.ones((57, 4)) if affinity is None else affinity
    for members, total, a in zip(MEMBERS, weight, shares, strict=True):
        products = np.outer(a, a) * (1 - np.eye(4))
        A[np.ix_(members, members)] += total * products / max(products.sum(), 1e-300)
    expected = PositivePairEigenbasis(2, pairs=GraphPairs(A), **FIXED).fit_transform(X)
    basis = PositivePairEigenbasis(2, pairs=Given(Links(MEMBERS, weight, affinity)), **FIXED)
    assert_allclose(basis.fit(rows).transform(X), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [1]), "a row for each set"),
        (([[0.0, 1.0]], [1]), "whole row numbers"),
        (([[0, 1]], [1, 1]), r"weight of Links.*shape \(1,\)"),
        (([[0, 1]], [np.nan]), "finite, non-negative"),
        (([[0, 1]], [1], [[1, -1]]), "affinity of Links"),
        (([[0, 60]], [1]), "numbered from 0 to 59"),
        (([[-1, 3]], [1]), "numbered from 0 to 59"),
        (([[0, 1]], [0]), "Given found no pairs"),
    ],
)
def test_faulty_links_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        sample_pairs(Given(Links(*arguments)), X)


def test_the_paths_of_the_first_released_recipe_still_import():
    from contrastive_sklearn.pairs import _base, _links

    assert (_base.PairSource, _links.Links) == (PairSource, Links)
