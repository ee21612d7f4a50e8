import pytest
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    LeadingComponents,
    PositivePairEigenbasis,
    TwoViewEigenbasis,
)
from contrastive_sklearn.augment import GaussianNoise

# The checks' tiny random data sets earn these warnings.
pytestmark = pytest.mark.filterwarnings(
    "ignore:n_components=.* was asked for",
    "ignore:The pairs carry no signal",
    "ignore:The pairs form",
    "ignore:Views identify their source",
    "ignore:Can't check dok sparse matrix",
)

ESTIMATORS = [
    PositivePairEigenbasis(),
    PositivePairEigenbasis(2, kernel="linear", regularization=0),
    PositivePairEigenbasis(2, kernel="precomputed"),
    PositivePairEigenbasis(2, pairs=GaussianNoise(0.5), n_landmarks=30, n_views=4),
    ContrastiveKernelPCA(),
    ContrastiveKernelPCA(2, pairs=GaussianNoise(0.5), n_views=4),
    ContrastiveKernelPCA(2, kernel="rbf"),
    TwoViewEigenbasis(),
    LeadingComponents(1),
]


EQUIVALENCE = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]


def ruled_out_by_input_type(estimator):
    if isinstance(getattr(estimator, "pairs", None), GaussianNoise):
        return dict.fromkeys(EQUIVALENCE, "repeated and shuffled rows get other random views")
    if getattr(estimator, "kernel", None) != "precomputed":
        return {}
    return {
        "check_estimators_dtypes": "truncating a Gram matrix to integers makes it indefinite",
        "check_positive_only_tag_during_fit": "shifting a Gram matrix makes it indefinite",
        "check_estimators_nan_inf": "it transforms rows that are not rows of a Gram matrix",
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=ruled_out_by_input_type)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names", "ignore:X has feature")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_set_output_transform_polars",
    ],
)
@pytest.mark.parametrize("estimator", [ESTIMATORS[0], ESTIMATORS[4], *ESTIMATORS[-2:]], ids=repr)
def test_feature_names_and_output_containers(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)
