"""Reading a fitted transformer never changes what it later returns."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from contrastive_sklearn import PositivePairEigenbasis
from contrastive_sklearn.decomposition._solvers import Solver

X = np.random.default_rng(0).normal(size=(400, 4)) * [4, 3, 2, 1]
BASIS = PositivePairEigenbasis(3, n_landmarks=50, blend=0.5, random_state=0)


@pytest.mark.parametrize("params", [{"n_components": 1}, {"regularization": 9}, {"center": False}])
def test_parameters_take_effect_at_the_next_chunk_whether_or_not_the_stream_was_read(params):
    read, unread = (clone(BASIS).partial_fit(X[:200]) for _ in range(2))
    before = read.transform(X)
    expected = clone(BASIS).set_params(**params).partial_fit(X[:200]).partial_fit(X[200:])
    for stream in (read, unread):
        assert_array_equal(stream.set_params(**params).transform(X), before)
        assert_array_equal(stream.partial_fit(X[200:]).transform(X), expected.transform(X))


def test_a_solve_in_another_thread_loses_no_chunk(monkeypatch):
    first = clone(BASIS).partial_fit(X[:200]).transform(X)
    both = clone(BASIS).partial_fit(X[:200]).partial_fit(X[200:]).transform(X)
    solving, added, solve, served = threading.Event(), threading.Event(), Solver.__call__, []

    def slow_solve(*arguments):
        solving.set()
        assert added.wait(60)
        return solve(*arguments)

    monkeypatch.setattr(Solver, "__call__", slow_solve)
    stream = clone(BASIS).partial_fit(X[:200])
    reader = threading.Thread(target=lambda: served.append(stream.transform(X)))
    reader.start()
    assert solving.wait(60)
    stream.partial_fit(X[200:])
    added.set()
    reader.join()
    np.testing.assert_allclose(served[0], first, atol=1e-8)
    assert_array_equal(stream.transform(X), both)
