"""Whatever the input, the result is finite and nested, or the error is one of ours."""

import traceback
import warnings
from pathlib import Path

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import kernel_metrics

import contrastive_sklearn
from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.augment import CategoricalNoise, FeatureSwap, GaussianNoise
from contrastive_sklearn.pairs import (
    GroupPairs,
    LabelPairs,
    MixedPairs,
    NeighborPairs,
    TemporalPairs,
)

PACKAGE = Path(contrastive_sklearn.__file__).parent
SOURCES = [
    None,
    NeighborPairs(1, metric="cosine"),
    GroupPairs(),
    LabelPairs(),
    TemporalPairs(),
    GaussianNoise(1.0),
    CategoricalNoise(0.3),
    GroupPairs(augmenter=FeatureSwap(0.3)),
    MixedPairs([GroupPairs(), GaussianNoise(0.1)]),
]


@st.composite
def tables(draw):
    """Rows of any rank, with repeats, ties, uneven columns and an offset, in any dtype."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    n, width = draw(st.sampled_from([40, 23, 12, 5, 2])), draw(st.sampled_from([3, 1, 2, 60]))
    rank = draw(st.sampled_from([width, 2, 1]))
    X = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, width))
    X = X[rng.integers(n // 2 + 1, size=n)] if draw(st.booleans()) else X
    dtype = np.dtype(draw(st.sampled_from(["f8", "f4", "f2", "i8", "u1", "bool"])))
    if dtype.kind == "f" and dtype.itemsize > 2:
        X = X * draw(st.sampled_from([1, 1e-4])) ** rng.random(width)
        X = (X + draw(st.sampled_from([0, 1e4]))) * 10.0 ** draw(st.sampled_from([0, -20, -4, 9]))
    X = (X > 0 if dtype.kind == "b" else np.abs(3 * X) if dtype.kind == "u" else X).astype(dtype)
    if dtype != "f2" and draw(st.booleans()):
        X = draw(st.sampled_from([sparse.csr_matrix, sparse.csc_array, np.asfortranarray]))(X)
    ids = rng.integers(-1, draw(st.sampled_from([n // 3 + 1, 1, 2, n])), size=n)
    return X, {"y": ids, "groups": np.where(ids < 0, np.nan, ids)}


@st.composite
def estimators(draw):
    pairs = draw(st.sampled_from(SOURCES))
    usual = ["exact", "rbf"] if pairs is None or hasattr(pairs, "log_likelihood") else ["rbf"]
    params = {
        "pairs": pairs,
        "kernel": draw(st.sampled_from(usual) | st.sampled_from([*kernel_metrics(), "discrete"])),
        "center": draw(st.booleans()),
        "weighting": draw(st.sampled_from(["auto", "unit", "sqrt_eigenvalue"])),
        "n_landmarks": draw(st.sampled_from([30, 8, 2])),
        "n_views": draw(st.sampled_from([4, 1])),
        "random_state": 0,
    }
    if draw(st.booleans()):
        return ContrastiveKernelPCA(6, **params)
    return PositivePairEigenbasis(6, regularization=draw(st.sampled_from([0.05, 0, 100])), **params)


def is_ours(error):
    """Tell a `raise` in this package from a failure of the code that it calls."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return Path(frame.filename).is_relative_to(PACKAGE) and frame.line.startswith("raise ")


def check_or_refuse(estimator, X, metadata):
    """Check a fit's features, and return None; or return the text of a refusal that is ours."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            Z = estimator.fit_transform(X, **metadata)
            score = estimator.score(X, **metadata)
        except ValueError as error:
            if is_ours(error):
                return str(error)
            raise
        fewer = clone(estimator).set_params(n_components=2).fit_transform(X, **metadata)
    assert Z.shape == (X.shape[0], estimator.n_components_)
    assert Z.dtype == (np.float32 if X.dtype == np.float32 else np.float64)
    assert np.isfinite([*Z.ravel(), *estimator.eigenvalues_, score]).all()
    assert_allclose(fewer, Z[:, :2], atol=1e-6 * max(np.abs(Z).max(), 1))
    return None


def test_features_are_finite_and_nested_or_the_error_is_ours():
    refusals = []

    @settings(max_examples=200)
    @given(estimators(), tables())
    def run(estimator, table):
        refusals.append(check_or_refuse(estimator, *table))

    run()
    assert refusals.count(None) > 0.4 * len(refusals)


@settings(max_examples=100)
@given(st.sampled_from([PositivePairEigenbasis, ContrastiveKernelPCA]), tables())
def test_the_defaults_refuse_no_table_with_several_distinct_rows(cls, table):
    X = table[0]
    assume(
        len(np.unique(X.toarray() if sparse.issparse(X) else X, axis=0)) >= max(5, X.shape[0] / 4)
    )
    assert check_or_refuse(cls(6, random_state=0), X, {}) is None
