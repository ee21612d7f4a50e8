"""The small routines that both back ends share, against NumPy's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from contrastive_sklearn._compute import Backend, to_numpy
from contrastive_sklearn._linalg import interpolate, invert_factor, smallest, solve_factored

pytestmark = pytest.mark.parametrize("backend", [Backend(), Backend("cpu")], ids=["numpy", "torch"])


@pytest.mark.parametrize("n_knots", [2, 3, 34, 65])
def test_interpolation_is_numpys_for_each_row_of_knots(backend, n_knots):
    rng = np.random.default_rng(n_knots)
    knots = np.sort(rng.normal(size=(5, n_knots)).round(1))  # Some are repeated.
    values = np.tanh(knots) * np.arange(1, 6)[:, None]
    x = np.vstack([2 * rng.normal(size=(200, 5)), knots.T])
    found = interpolate(backend.asarray(x), backend.asarray(np.arange(5)), knots, values)
    expected = [np.interp(*own) for own in zip(x.T, knots, values, strict=True)]
    assert_allclose(to_numpy(found).T, expected, atol=1e-12)


@pytest.mark.parametrize(("width", "k"), [(5, 5), (40, 3), (16, 16), (17, 9), (333, 16), (999, 32)])
@pytest.mark.parametrize("digits", [0, 9])
def test_the_smallest_entries_are_those_of_a_sort(backend, width, k, digits):
    values = np.random.default_rng(0).normal(size=(50, width)).round(digits)
    index, least = map(to_numpy, smallest(backend.asarray(values.copy()), k))
    assert_array_equal(least, np.sort(values)[:, :k])
    assert_array_equal(np.take_along_axis(values, index, 1), least)
    assert (np.diff(np.sort(index)) > 0).all()


@pytest.mark.parametrize("n", [1, 64, 201])
def test_a_cholesky_factor_is_inverted_and_solved_with(backend, n):
    B = np.random.default_rng(0).normal(size=(n, n + 3))
    L = np.linalg.cholesky(A := B @ B.T)
    assert_allclose(A @ to_numpy(solve_factored(*map(backend.asarray, (L, B)))), B, atol=1e-9)
    assert_allclose(to_numpy(invert_factor(backend.asarray(L.copy()))) @ L, np.eye(n), atol=1e-10)
