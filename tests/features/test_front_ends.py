"""What ImageGradients and WindowFeatures have in common."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import estimator_checks

from contrastive_sklearn.features import ImageGradients, WindowFeatures

X = np.random.default_rng(0).integers(256, size=(40, 48)).astype(np.uint8)
BOTH = [ImageGradients((4, 4, 3), n_components=5), WindowFeatures(3)]


class StripGradients(ImageGradients):
    """The checks use many widths of X, so each row is read as an image one pixel high."""

    def _fit_sample(self, X, sample, rng):
        given, self.image_shape = self.image_shape, (1, X.shape[1])
        try:
            super()._fit_sample(X, sample, rng)
        finally:
            self.image_shape = given


ANY_WIDTH = [StripGradients(None), WindowFeatures(1)]


@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@estimator_checks.parametrize_with_checks(ANY_WIDTH)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names", "ignore:X has feature")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
@pytest.mark.parametrize("estimator", ANY_WIDTH, ids=repr)
def test_feature_names_and_output_containers(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


@pytest.mark.parametrize("model", BOTH, ids=repr)
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_array, da.from_array])
def test_any_form_in_any_chunks_gives_the_same_features(model, form):
    expected = clone(model).fit_transform(X.astype(float))
    with config_context(working_memory=0.03):
        assert_allclose(clone(model).fit_transform(form(X)), expected, atol=1e-8)


@pytest.mark.parametrize("model", BOTH, ids=repr)
@pytest.mark.parametrize("form", [np.asarray, list])
def test_rows_that_are_not_flat_are_told_how(model, form):
    with pytest.raises(ValueError, match=r"has 3 axes.*reshape"):
        clone(model).fit(form(X.reshape(40, 3, 16)))


@pytest.mark.parametrize("model", BOTH, ids=repr)
def test_a_refused_fit_leaves_the_earlier_one(model):
    model = clone(model)
    expected = model.fit_transform(X)
    with pytest.raises(ValueError, match="47 columns"):
        model.fit(X[:, 1:])
    assert_allclose(model.transform(X), expected)
