import pytest
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from contrastive_sklearn import NeuralContrastiveKernel
from contrastive_sklearn.augment import GaussianNoise
from contrastive_sklearn.neural import MLP, LinearHead

# The checks' tiny random data sets earn these warnings.
pytestmark = pytest.mark.filterwarnings(
    "ignore:n_components=.* was asked for",
    "ignore:The pairs carry no signal",
    "ignore:Can't check dok sparse matrix",
)

QUICK = {"max_steps": 2, "batch_size": 16, "n_landmarks": 20}
ESTIMATORS = [
    NeuralContrastiveKernel(encoder=MLP(width=16), **QUICK),
    NeuralContrastiveKernel(
        pairs=GaussianNoise(0.1),
        encoder=MLP(width=8),
        head=LinearHead(hidden_sizes=()),
        projection_dim=4,
        output="embedding",
        **QUICK,
    ),
]


def ruled_out_by_random_batches(estimator):
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, "repeated and shuffled rows give other random batches")


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=ruled_out_by_random_batches)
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
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=["components", "embedding"])
def test_names_and_containers(estimator, check):
    getattr(estimator_checks, check)("NeuralContrastiveKernel", estimator)
