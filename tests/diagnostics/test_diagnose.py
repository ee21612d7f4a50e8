import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    NeuralContrastiveKernel,
    PositivePairEigenbasis,
)
from contrastive_sklearn.augment import GaussianNoise, MultinomialSampling
from contrastive_sklearn.datasets import make_noisy_cycle
from contrastive_sklearn.diagnostics import diagnose, pair_discrepancy
from contrastive_sklearn.pairs import GraphPairs, GroupPairs, LabelPairs, MixedPairs, TemporalPairs

DIGITS, LABELS = load_digits(return_X_y=True)
TRAIN, TEST = DIGITS[:1200:2], DIGITS[1:1200:4]


def fit(model, X, *args, **metadata):
    """Fit a model that may be planted to go wrong, and to say so."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return model.fit(X, *args, **metadata)


def replicates(rng, n_groups, apart=0):
    """Return pairs of rows that share four of their twelve columns, up to noise."""
    shared = rng.normal(size=(n_groups, 4))
    shared[:, :2] += apart * np.eye(3, 2)[rng.integers(3, size=n_groups)]
    X = rng.normal(size=(2 * n_groups, 12))
    X[:, :4] = np.repeat(shared, 2, axis=0) + 0.5 * X[:, :4]
    return X, np.repeat(np.arange(n_groups), 2)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("case", ["good", "no_signal", "overfitting", "disconnected"])
def test_four_planted_cases_are_told_apart(case, seed):
    rng = np.random.default_rng(seed)
    apart = 60 * (case == "disconnected")
    X, groups = replicates(rng, 100 if case == "overfitting" else 600, apart)
    X_new, new_groups = replicates(rng, 300, apart)
    model = PositivePairEigenbasis(8, pairs=GroupPairs(), n_landmarks=200, random_state=seed)
    if case == "no_signal":  # `fit` would refuse more pairs than these, and by default hedge them.
        X, groups = X[:380], rng.permutation(groups[:380])
        new_groups = rng.permutation(new_groups)
        model.set_params(n_landmarks=60, blend=0)
    report = diagnose(fit(model, X, groups=groups), X_new, groups=new_groups)
    assert set(report.findings) == {case} - {"good"}
    assert report.ok == (case in ["good", "disconnected"])
    if case == "good":
        assert report.trusted[:4].all()
        assert_allclose(report.invariance[:4], 1 / 1.25, atol=0.15)
    elif case == "no_signal":
        assert not report.trusted.any()
    elif case == "disconnected":
        assert "into 3 classes" in report.findings[case].message
    else:
        assert "n_landmarks (now 200)" in report.findings[case].remedy
        fit(model.set_params(n_landmarks=20), X, groups=groups)
        assert diagnose(model, X_new, groups=new_groups).ok


def test_complete_memorisation_is_neither_shuffled_pairs_nor_classes():
    rng = np.random.default_rng(0)
    (X, groups), (X_new, new_groups) = replicates(rng, 60), replicates(rng, 300)
    model = PositivePairEigenbasis(8, pairs=GroupPairs(), regularization=0, random_state=0)
    report = diagnose(fit(model, X, groups=groups), X_new, groups=new_groups)
    assert_allclose(report.eigenvalues, 1)
    assert list(report.findings) == ["overfitting"]


def test_too_few_components_for_the_classes_is_a_problem():
    X = make_blobs(600, n_features=10, centers=5, center_box=(-20, 20), random_state=0)[0]
    report = diagnose(fit(PositivePairEigenbasis(2, blend=0, random_state=0), X[:400]), X[400:])
    assert not report.ok
    assert "Raise n_components" in report.findings["disconnected"].remedy


@pytest.mark.parametrize(
    ("kind", "scale", "code"),
    [
        (PositivePairEigenbasis, 0.05, "pairs_too_weak"),
        (ContrastiveKernelPCA, 3, "pairs_too_weak"),
        (PositivePairEigenbasis, 4, None),
        (ContrastiveKernelPCA, 12, None),
        (PositivePairEigenbasis, 30, "pairs_too_strong"),
        (ContrastiveKernelPCA, 300, "no_signal"),
    ],
)
def test_strength_of_the_augmenter(kind, scale, code):
    model = kind(16, pairs=GaussianNoise(scale), n_landmarks=200, n_views=16, random_state=0)
    assert list(diagnose(fit(model, TRAIN[:200]), TEST).findings) == [code] * bool(code)


def test_collapse():
    model = PositivePairEigenbasis(8, n_landmarks=100, random_state=0).fit(TRAIN)
    report = diagnose(model, 255 * TEST)
    assert list(report.findings) == ["collapse"]
    assert set(report.verdicts) == {"collapsed"}
    net = NeuralContrastiveKernel(16, head="linear", projection_dim=2, max_steps=20, random_state=0)
    assert "projection_dim" in diagnose(fit(net, TRAIN), TEST).findings["collapse"].remedy


def test_a_handful_of_rows_proves_nothing():
    rng = np.random.default_rng(0)
    X, groups = replicates(rng, 300)
    model = PositivePairEigenbasis(4, pairs=GroupPairs(), kernel="linear").fit(X, groups=groups)
    assert list(diagnose(model, X[:4], groups=groups[:4]).findings) == ["too_few_rows"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "model",
    [
        PositivePairEigenbasis(),
        PositivePairEigenbasis(16, center=False, n_landmarks=100),
        PositivePairEigenbasis(16, kernel="linear"),
        PositivePairEigenbasis(16, kernel=Matern(50), n_landmarks=100),
        ContrastiveKernelPCA(blend=0),
        ContrastiveKernelPCA(),
        ContrastiveKernelPCA(16, kernel="rbf", n_landmarks=100),
        NeuralContrastiveKernel(16, max_steps=20, n_landmarks=100, output="embedding"),
    ],
    ids=["default", "uncentred", "linear", "callable", "graph", "blend", "kernel PCA", "network"],
)
def test_ordinary_fits_raise_no_alarm(model, seed):
    X = np.random.default_rng(seed).permutation(DIGITS)
    report = diagnose(model.set_params(random_state=seed).fit(X[:600]), X[600:800])
    assert not report.findings
    assert report.trusted[:8].all()
    assert report.caveat is None
    assert_allclose(report.discrepancy[:8], report.expected_discrepancy[:8], atol=0.35)


def test_a_precomputed_kernel_and_sparse_rows():
    gram = rbf_kernel(np.vstack([TRAIN, TEST]), TRAIN, gamma=4e-4)
    model = PositivePairEigenbasis(8, kernel="precomputed", n_landmarks=150, random_state=0)
    assert diagnose(model.fit(gram[:600]), gram[600:]).trusted.all()
    model.set_params(kernel="rbf").fit(sparse.csr_array(TRAIN))
    assert diagnose(model, sparse.csr_array(TEST)).trusted.all()


def test_discrete_states_give_their_known_eigenvalues():
    task = make_noisy_cycle(8)
    model = PositivePairEigenbasis(5, pairs=task.augmenter, kernel="discrete", center=False)
    report = diagnose(model.fit(task.data), np.tile(task.data, (50, 1)))
    assert not report.findings
    assert report.verdicts[0] == "constant"
    gap = np.abs(report.invariance - task.eigenvalues[:5])
    assert (gap <= 2 * report.standard_error + 1e-9).all()


def test_labels_times_and_node_ids_reach_the_pairs():
    rng, ids = np.random.default_rng(0), np.arange(600)
    X = np.column_stack([np.sin(ids / 9), np.cos(ids / 9)]) + 0.3 * rng.normal(size=(600, 2))
    path = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(600, 600))
    train, test = rng.permutation(400), 400 + rng.permutation(200)
    for pairs, name, values in [
        (LabelPairs(), "y", (ids / 9 % (2 * np.pi)).astype(int)),
        (TemporalPairs(), "times", ids),
        (GraphPairs(path), "node_ids", ids),
        (MixedPairs([TemporalPairs(), GaussianNoise(0.5)], [1, 1]), "times", ids),
    ]:
        model = PositivePairEigenbasis(2, pairs=pairs, kernel="linear", random_state=0)
        model.fit(X[train], **{name: values[train]})
        assert diagnose(model, X[test], **{name: values[test]}).trusted.all()
        if name != "times":
            with pytest.raises(ValueError, match=f"needs `{name}`"):
                diagnose(model, X[test])


def test_wrappers_give_the_same_report_and_change_nothing():
    scale = StandardScaler().fit(TRAIN)
    model = PositivePairEigenbasis(6, n_landmarks=60, random_state=0).fit(scale.transform(TRAIN))
    before, expected = pickle.dumps(model), diagnose(model, scale.transform(TEST))
    inner = FrozenEstimator(make_pipeline(scale, "passthrough", FrozenEstimator(model)))
    search = GridSearchCV(make_pipeline(inner, Ridge()), {"ridge__alpha": [1]}, cv=2)
    for wrapped in [inner, search.fit(TRAIN, LABELS[:1200:2])]:
        assert_array_equal(diagnose(wrapped, TEST).discrepancy, expected.discrepancy)
    measured = pair_discrepancy(inner, TEST, normalize=True)
    assert (np.abs(measured.discrepancy - expected.discrepancy) < 3 * expected.standard_error).all()
    assert pickle.dumps(model) == before


def test_the_report_prints_and_escapes_column_names():
    X, groups = replicates(np.random.default_rng(0), 300)
    X = pd.DataFrame(X[:, 3:6], columns=["<script>alert(1)</script>", "a\nb", "R&D"])
    model = PositivePairEigenbasis(3, pairs=GroupPairs(), kernel="linear")
    report = diagnose(fit(model, X[:400], groups=groups[:400]), X[400:], groups=groups[400:])
    assert report.closest_columns[0] == X.columns[0]
    assert report.n_reliable == 1
    html, text = report._repr_html_(), str(report)
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    assert "R&amp;D" in html
    assert "1 of 3 components hold up" in text
    assert len(text.split("\n\n")[-1].splitlines()) == 4
    assert pd.DataFrame(report.to_dict()).shape == (3, 7)


def test_what_cannot_be_diagnosed_is_refused():
    with pytest.raises(NotFittedError):
        diagnose(PositivePairEigenbasis(), TEST)
    with pytest.raises(ValueError, match="got StandardScaler"):
        diagnose(StandardScaler().fit(TEST), TEST)
    model = PositivePairEigenbasis(2, kernel="linear").fit(TRAIN)
    with pytest.raises(ValueError, match="64 features"):
        diagnose(model, TEST[:, :5])
    with pytest.raises(ValueError, match="n_pairs"):
        diagnose(model, TEST, n_pairs=0)
    counts = MultinomialSampling(2, floor=0)
    model = ContrastiveKernelPCA(1, pairs=counts, random_state=0).fit([[2, 1, 0], [1, 2, 0]])
    with pytest.raises(ValueError, match="floor > 0"):
        diagnose(model, [[1, 1, 1], [0, 1, 2]])
