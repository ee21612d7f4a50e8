"""What every augmenter promises."""

import copy
import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from contrastive_sklearn import augment
from contrastive_sklearn._compute.backend import Backend
from contrastive_sklearn._compute.chunks import to_dense
from contrastive_sklearn.augment import (
    CategoricalNoise,
    ColumnAugmenter,
    Compose,
    FeatureMasking,
    FeatureSwap,
    FiniteAugmenter,
    FunctionAugmenter,
    GaussianNoise,
    ImageJitter,
    MultinomialSampling,
)


def scale_in_place(X, rng):
    X *= rng.uniform(1, 2)
    return X


class NamedScaling:
    """The same with no address in its repr, since test ids must agree between processes."""

    __call__ = staticmethod(scale_in_place)

    def __repr__(self):
        return "scale_in_place"


TABLE = np.random.default_rng(0).dirichlet(np.ones(5), 4)
WITH_LIKELIHOOD = [
    GaussianNoise([0.5, 0, 1, 1, 1, 2]),
    CategoricalNoise(),
    MultinomialSampling(5),
    MultinomialSampling(5, ImageJitter((2, 3)), 4, 0.1),
    ColumnAugmenter(
        [
            ("noise", GaussianNoise(), [4, 0]),
            ("table", FiniteAugmenter(TABLE), 1),
            ("codes", CategoricalNoise(), slice(2, 4)),
        ]
    ),
]
ALL = [
    *WITH_LIKELIHOOD,
    FeatureMasking(),
    FeatureSwap(max_donors=64),
    ImageJitter((2, 3), blur=1),
    FunctionAugmenter(scale_in_place),
    Compose([FeatureMasking(), GaussianNoise()]),
]


def each(augmenters):
    return pytest.mark.parametrize("augmenter", augmenters, ids=lambda a: type(a).__name__)


@pytest.fixture
def X():
    X = np.random.default_rng(0).integers(4, size=(30, 6))
    X[:, 0] = np.maximum(X[:, 0], 1)
    return X


# The other augmenters need codes, ids or images, which scikit-learn's checks do not supply.
@parametrize_with_checks(
    [
        GaussianNoise(),
        FeatureMasking(),
        FeatureSwap(),
        MultinomialSampling(floor=0.1),
        FunctionAugmenter(NamedScaling()),
        Compose([GaussianNoise()]),
        ColumnAugmenter([("noise", GaussianNoise(), 0)]),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each(ALL)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_array, sparse.csc_matrix])
def test_sample_is_seeded_and_leaves_its_input_alone(augmenter, X, dtype, form):
    data = form(X.astype(dtype))
    (data.data if sparse.issparse(data) else data).flags.writeable = False
    augmenter = clone(augmenter).fit(data)
    views = to_dense(augmenter.sample(data, 0))
    assert views.shape == X.shape
    assert views.dtype == (np.float32 if dtype == np.float32 else np.float64)
    assert_array_equal(views, to_dense(augmenter.sample(data, 0)))
    assert (views != to_dense(augmenter.sample(data, 1))).any()
    assert_array_equal(to_dense(data), X)


@each(WITH_LIKELIHOOD)
def test_likelihood_is_the_same_on_every_path(augmenter, X):
    augmenter = clone(augmenter).fit(X)
    views = augmenter.sample(X, 0)
    expected = augmenter.log_likelihood(views)
    assert np.isfinite(np.diag(expected)).all()
    assert_allclose(augmenter._log_likelihood(views, Backend("cpu")).numpy(), expected)
    assert_allclose(pickle.loads(pickle.dumps(augmenter)).log_likelihood(views), expected)
    with config_context(working_memory=0.002):
        assert_allclose(clone(augmenter).fit(X).log_likelihood(views), expected)
    on_sparse = clone(augmenter).fit(sparse.csr_array(X))
    assert_allclose(on_sparse.log_likelihood(sparse.csr_array(views)), expected)
    single = augmenter.log_likelihood(views.astype(np.float32))
    assert single.dtype == np.float32
    assert_allclose(single, expected, atol=1e-4)
    augmenter._set_sources(X[::-2])
    assert_allclose(augmenter.log_likelihood(views), expected[:, ::-2])


@each(ALL)
def test_large_data_are_neither_copied_nor_pickled(augmenter, X, tmp_path):
    np.save(tmp_path / "X.npy", np.tile(X, (2000, 1)))
    data = np.load(tmp_path / "X.npy", mmap_mode="r")
    augmenter = clone(augmenter)
    tracemalloc.start()
    with config_context(working_memory=0.25):
        augmenter.fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 4

    views = augmenter.sample(X, 0)
    augmenter._set_sources(None)
    stored = pickle.dumps(augmenter)
    assert len(stored) < 10_000
    assert_array_equal(pickle.loads(stored).sample(X, 0), views)
    if hasattr(augmenter, "log_likelihood"):
        with pytest.raises(ValueError, match="keeps no training rows"):
            augmenter.log_likelihood(views)


class Still:
    """A user's augmenter without a base class."""

    def fit(self, X):
        pass

    def sample(self, X, random_state=None):
        return X


class StillWithLikelihood(Still):
    def log_likelihood(self, views):
        raise NotImplementedError


@each([*ALL, Compose([Still()]), ColumnAugmenter([("mine", StillWithLikelihood(), [0])])])
def test_a_pickle_names_no_private_class(augmenter, X):
    augmenter, paths = clone(augmenter).fit(X), set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            paths.add(f"{module}.{name}")
            return super().find_class(module, name)

    loaded = Recorder(io.BytesIO(pickle.dumps(augmenter))).load()
    ours = {path.rpartition(".")[2] for path in paths if path.startswith("contrastive_sklearn")}
    assert ours <= {*augment.__all__, "load"}
    assert_array_equal(loaded.sample(X, 0), augmenter.sample(X, 0))


def test_copies_leave_out_the_table_of_a_mixture(X):
    augmenter = MultinomialSampling(5).fit(X)
    views = augmenter.sample(X, 0)
    expected = augmenter.log_likelihood(views)
    assert augmenter._table["cpu"]
    assert not copy.copy(augmenter)._table
    for other in (copy.deepcopy(augmenter), pickle.loads(pickle.dumps(augmenter))):
        assert not other._table
        assert_array_equal(other.log_likelihood(views), expected)


@each(ALL)
def test_misuse_is_named_and_loses_nothing(augmenter, X):
    assert hasattr(augmenter, "log_likelihood") == (augmenter in WITH_LIKELIHOOD)
    with pytest.raises(NotFittedError):
        augmenter.sample(X)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    augmenter = clone(augmenter).fit(frame)
    views = augmenter.sample(frame, 0)
    with pytest.raises(ValueError, match="same order"):
        augmenter.sample(frame[list("fedcba")])
    with pytest.raises(ValueError, match="NaN"):
        augmenter.fit(np.full((3, 2), np.nan))
    assert_array_equal(augmenter.sample(frame, 0), views)


@pytest.mark.parametrize(
    ("augmenter", "message"),
    [
        (GaussianNoise(-1), "at least 0"),
        (GaussianNoise("auto"), "must be a number"),
        (GaussianNoise([1, 2]), "each of the 6 columns"),
        (CategoricalNoise(1.5), r"in \[0, 1\]"),
        (FeatureMasking(20), "rate must be"),
        (FeatureMasking(feature_groups=[0, 1]), "a label for each"),
        (FeatureSwap(feature_groups=[[0, 1], [1, 2]]), "column 1 twice"),
        (FiniteAugmenter([[0.5, 0.6]]), "row 0 sums to 1.1"),
        (FiniteAugmenter([[-1, 2]]), "probabilities"),
        (FiniteAugmenter(TABLE), "one column"),
        (ImageJitter((3, 3)), "9 values, but X has 6"),
        (ImageJitter(6), "height, width"),
        (ImageJitter((2, 3), rotation=(5, 1)), "low, high"),
        (ImageJitter((2, 3), scale=1.2), "scale must be"),
        (ImageJitter((2, 3), blur=(-1, 1)), "end of blur"),
        (ImageJitter((2, 3), padding="wrap"), "padding must be"),
        (MultinomialSampling(0), "n_draws"),
        (MultinomialSampling(perturbation=scale_in_place), "FunctionAugmenter"),
        (FunctionAugmenter(3), "must be a function"),
        (Compose([]), "non-empty"),
        (Compose([GaussianNoise]), "not a class"),
        (Compose([("a", GaussianNoise())] * 2), "distinct"),
        (ColumnAugmenter([GaussianNoise()]), "name, augmenter, columns"),
        (ColumnAugmenter([("a", GaussianNoise(), "age")]), "no column names"),
        (ColumnAugmenter([("a", GaussianNoise(), [6])]), "does not fit"),
        (ColumnAugmenter([("a", GaussianNoise(), [True])]), "does not fit"),
        (ColumnAugmenter([("a", GaussianNoise(), 5), ("b", GaussianNoise(), -1)]), "taken"),
    ],
)
def test_bad_parameters_are_named(augmenter, message, X):
    with pytest.raises(ValueError, match=message):
        augmenter.fit(X)
