import inspect
import re
import sys

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    NeuralContrastiveKernel,
    PositivePairEigenbasis,
    TruncatedLogisticRegressionCV,
    TruncatedRidgeCV,
    plotting,
)
from contrastive_sklearn.augment import FiniteAugmenter, GaussianNoise
from contrastive_sklearn.datasets import make_finite_chain
from contrastive_sklearn.diagnostics import PositivePairChain, diagnose
from contrastive_sklearn.model_selection import LabeledOnly
from contrastive_sklearn.plotting import (
    AlignmentDisplay,
    DiscrepancyDisplay,
    EigenfunctionDisplay,
    GramDisplay,
    LoadingsDisplay,
    PairsDisplay,
    SearchSurfaceDisplay,
    SpectrumDisplay,
    TargetExpansionDisplay,
    TrainingCurveDisplay,
    TrajectoryDisplay,
)

X, Y = (part[:240] for part in load_digits(return_X_y=True))
FROM_ARRAYS = {
    "AlignmentDisplay": [np.eye(3)],
    "DiscrepancyDisplay": [[0.9, 0.5], [0.2, 1.1]],
    "EigenfunctionDisplay": [X[:, 20:22], X[:, 30:33]],
    "GramDisplay": [np.ones((3, 3))],
    "ImportanceDisplay": [{"linear": 1.0}, [0.2, 0.8]],
    "LoadingsDisplay": [[[0.5, -0.9]]],
    "PoolDisplay": [X[:, 20:22], Y],
    "PairsDisplay": [[[0], [1]], [[2], [3]]],
    "SearchSurfaceDisplay": [[[0.5]], [1], [0.0]],
    "SpectrumDisplay": [[0.9]],
    "TargetExpansionDisplay": [[3, 4]],
    "TrainingCurveDisplay": [[3, 2, 1]],
    "TrajectoryDisplay": [X[:9, 20:23]],
}


@pytest.fixture(autouse=True)
def plt():
    matplotlib.use("Agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


@pytest.fixture(scope="module")
def basis():
    return PositivePairEigenbasis(6, n_landmarks=50, random_state=0).fit(X)


@pytest.fixture(scope="module")
def net():
    options = {"max_steps": 20, "n_landmarks": 40, "validation_fraction": 0.3, "random_state": 0}
    return NeuralContrastiveKernel(6, **options).fit(X)


@pytest.mark.parametrize("name", plotting.__all__)
def test_every_display_renders_from_arrays_in_the_given_axes(name, plt):
    figure, (ax, other) = plt.subplots(1, 2)
    display = getattr(plotting, name)(*FROM_ARRAYS[name])
    assert display.plot(ax=ax) is display
    figure.canvas.draw()
    assert display.figure_ is figure
    assert plt.get_fignums() == [figure.number]
    assert not other.has_data()
    for panel in getattr(display, "axes_", [ax]):
        assert panel.has_data()
        assert panel.get_position().x1 < other.get_position().x0


@pytest.mark.parametrize("name", plotting.__all__)
def test_a_missing_matplotlib_names_the_extra(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        getattr(plotting, name)(*FROM_ARRAYS[name]).plot()


@pytest.mark.parametrize("name", plotting.__all__)
def test_docstrings_are_filled_in_and_describe_every_parameter(name):
    kind = getattr(plotting, name)
    for part in (kind, kind.plot, kind.from_estimator):
        text = inspect.getdoc(part)
        assert "{" not in text.replace("{array-like", "")
        section = text.split("Parameters\n----------\n")[1].split("\n\n")[0]
        entries = [line.split(" : ")[0] for line in section.splitlines() if line[0] != " "]
        described = re.findall(r"\w+", " ".join(entries))
        assert sorted(described) == sorted(set(inspect.signature(part).parameters) - {"self"})
        assert ("figure_ : " if part is kind else f"Returns\n-------\ndisplay : {name}\n") in text


def test_a_subclass_keeps_its_own_constructor_and_docstring():
    class Halved(SpectrumDisplay):
        """Half of each eigenvalue."""

        def __init__(self, eigenvalues):
            super().__init__(np.divide(eigenvalues, 2))

    assert Halved.__doc__ == "Half of each eigenvalue."
    assert_allclose(Halved([1, 0.5]).plot().line_.get_ydata(), [0.5, 0.25])


@pytest.mark.parametrize("alias", ["lw", "linewidth", "linewidths"])
def test_a_pool_takes_the_width_of_its_markers_edges(alias):
    display = plotting.PoolDisplay(*FROM_ARRAYS["PoolDisplay"]).plot(**{alias: 2})
    assert_array_equal(display.scatter_.get_linewidth(), [2])


@pytest.mark.parametrize("kind", ["centres", "exact", "precomputed", "sparse pipeline", "network"])
def test_displays_take_every_kind_of_estimator(kind, net):
    rows, model = X, FrozenEstimator(net)
    if kind == "precomputed":
        rows = rbf_kernel(X, gamma=4e-4)
        model = ContrastiveKernelPCA(6, kernel=kind, n_landmarks=50, random_state=0).fit(rows)
    elif kind == "sparse pipeline":
        rows, step = sparse.csr_array(X), PositivePairEigenbasis(6, n_landmarks=50, random_state=0)
        model = make_pipeline(MaxAbsScaler(), step, TruncatedRidgeCV()).fit(rows, Y)
    elif kind != "network":
        pairs = GaussianNoise(12) if kind == "exact" else None
        model = ContrastiveKernelPCA(6, pairs=pairs, n_views=4, random_state=0).fit(X)
    assert len(SpectrumDisplay.from_estimator(model, rows, n_pairs=200).held_out) == 6
    assert len(EigenfunctionDisplay.from_estimator(model, rows, components=[5]).scatters_) == 1
    assert GramDisplay.from_estimator(model, rows[:30], Y[:30]).gram.shape == (30, 30)
    assert len(PairsDisplay.from_estimator(model, rows, n_pairs=3).lines_) == 3
    assert TrajectoryDisplay.from_estimator(model, rows, n_steps=4).features.shape == (4, 6)
    assert len(TargetExpansionDisplay.from_estimator(model, rows, Y == 0).bars_) == 6
    assert_allclose(np.diag(AlignmentDisplay.from_estimator(model, rows, other=model).alignment), 1)


def test_spectrum_and_discrepancy_show_the_diagnosis(basis):
    report = diagnose(basis, X)
    spectrum = SpectrumDisplay.from_estimator(basis, X, c="red", lw=3)
    assert_allclose(spectrum.line_.get_ydata(), basis.eigenvalues_)
    assert_allclose(spectrum.held_out_line_.get_ydata(), report.invariance)
    first = DiscrepancyDisplay.from_estimator(basis, X, ms=9)
    assert_allclose(first.points_.get_xydata().T, [basis.eigenvalues_, report.discrepancy])
    second = DiscrepancyDisplay([-0.5], [3]).plot(first.ax_)
    assert second.line_ is first.line_
    assert_allclose(first.line_.get_xydata(), [[-0.5, 3], [1, 0]])


@pytest.mark.parametrize("center", [True, False])
def test_a_complete_basis_draws_the_chain_s_kernel(center):
    task = make_finite_chain()
    chain = PositivePairChain([0.5, 0.3, 0.2], task.augmenter.transition)
    model = ContrastiveKernelPCA(3 - center, pairs=task.augmenter, center=center).fit(task.data)
    for truncated in [True, False]:
        display = GramDisplay.from_estimator(model, np.arange(4)[:, None], truncated=truncated)
        assert_allclose(display.im_.get_array(), chain.kernel, atol=1e-9)
    display = GramDisplay.from_estimator(chain, y=[10, 2, 10, 2])
    assert_array_equal(display.im_.get_array(), chain.kernel[[1, 3, 0, 2]][:, [1, 3, 0, 2]])
    assert [label.get_text() for label in display.ax_.get_xticklabels()] == ["2", "10"]
    assert_allclose(SpectrumDisplay.from_estimator(chain).eigenvalues, task.eigenvalues, atol=1e-9)
    assert len(TrajectoryDisplay.from_estimator(chain).lines_) == 4
    expansion = TargetExpansionDisplay.from_estimator(chain, None, chain.eigenfunctions[:, 2])
    assert_allclose(expansion.line_.get_ydata(), [1, 1, 0, 0], atol=1e-12)


def test_expansion_leaves_the_error_of_least_squares(basis):
    F, target = basis.transform(X), Y == 3
    r2 = [LinearRegression().fit(F[:, :d], target).score(F[:, :d], target) for d in range(1, 7)]
    display = TargetExpansionDisplay.from_estimator(basis, X, target)
    assert_allclose(1 - display.line_.get_ydata(), r2, atol=1e-9)


def test_a_component_that_is_constant_on_the_views_costs_the_later_ones_nothing():
    table = linalg.block_diag([[0.7, 0.3, 0], [0.2, 0.5, 0.3], [0, 0.4, 0.6]], [[0.6, 0.4]])
    model = ContrastiveKernelPCA(3, pairs=FiniteAugmenter(table)).fit(np.arange(4)[:, None])
    views, target = np.tile([0, 1, 2], 2)[:, None], np.tile([0, 3, 1], 2)
    r = np.corrcoef(model.transform(views)[:, 1], target)[0, 1]
    display = TargetExpansionDisplay.from_estimator(model, views, target)
    assert_allclose(display.line_.get_ydata(), [1, 1 - r**2, 0], atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        TruncatedRidgeCV(dims=[2, 4, 6], alphas=[1e4, 1.0, 100.0, 1e6]),
        TruncatedLogisticRegressionCV(dims=[2, 4, 6], Cs=[1e-5, 1e-3, 1.0, 0.1], cv=2),
    ],
)
def test_the_star_marks_the_chosen_cell(model, basis):
    pipe = make_pipeline(FrozenEstimator(basis), model).fit(X, Y)
    display = SearchSurfaceDisplay.from_estimator(pipe)
    column, row = display.marker_.get_xydata()[0].astype(int)
    assert display.mesh_.get_array()[row, column] == pytest.approx(model.best_score_)
    assert display.ax_.get_yticklabels()[row].get_text() == str(model.n_components_)


def texts(labels):
    return [label.get_text() for label in labels]


def test_the_surface_has_round_ticks_and_names_its_score():
    grid = 1.4e-4 * 10 ** (np.arange(13) / 3)
    ax = SearchSurfaceDisplay(np.eye(2, 13), [3, 9], grid[::-1]).plot().ax_
    assert texts(ax.get_xticklabels()) == ["$10^{-3}$", "$10^{-2}$", "$10^{-1}$", "$10^{0}$"]
    assert_allclose(1.4e-4 * 10 ** (ax.get_xticks() / 3), [1e-3, 1e-2, 0.1, 1])
    for options, name in [
        ({}, "negative mean squared error"),
        ({"cv": 2}, "R²"),
        ({"scoring": "neg_mean_absolute_error"}, "negative mean absolute error"),
        ({"scoring": lambda model, X, y: model.score(X, y)}, "score"),
    ]:
        model = TruncatedRidgeCV(dims=[20, 30], alphas=[1.0, 10.0], **options).fit(X, Y)
        mesh = SearchSurfaceDisplay.from_estimator(model).mesh_
        assert mesh.colorbar.ax.get_ylabel() == f"Validation {name}"


def test_fitted_and_held_out_curves_differ_in_colour():
    spectrum = SpectrumDisplay([0.9, 0.8], held_out=[0.8, 0.5]).plot()
    assert spectrum.line_.get_color() != spectrum.held_out_line_.get_color()
    curves = TrainingCurveDisplay([2, 1], valid_loss=[3, 2]).plot()
    assert curves.line_.get_color() != curves.valid_line_.get_color()


def test_panels_name_their_columns_through_a_pipeline(basis):
    table = load_digits(as_frame=True).data.iloc[:240, 20:22]
    step = PositivePairEigenbasis(2, n_landmarks=20, random_state=0)
    pipe = make_pipeline(MaxAbsScaler(), step).fit(table)
    first = EigenfunctionDisplay.from_estimator(pipe, table).axes_[0]
    assert [first.get_xlabel(), first.get_ylabel()] == list(table)
    first = EigenfunctionDisplay.from_estimator(basis, X, components=2).axes_[0]
    assert first.get_xlabel() == "Principal component 0"
    display = LoadingsDisplay.from_estimator(pipe, table, components=[1])
    names = texts(display.axes_[0].get_yticklabels())
    expected = [np.corrcoef(pipe.transform(table)[:, 1], table[name])[0, 1] for name in names]
    assert_allclose([bar.get_width() for bar in display.bars_[0]], expected, atol=1e-6)
    assert abs(expected[-1]) > abs(expected[0])


def test_a_walk_shows_the_probability_of_each_class(basis):
    posteriors = [[0.5, 0.2, 0.3], [0, 1, 0]]
    walk = TrajectoryDisplay([[1], [2]], posteriors=posteriors, source_labels=["b", "a", "b"])
    bars = walk.plot().axes_[0].containers
    assert [group.get_label() for group in bars] == ["a", "b"]
    assert_allclose([group.datavalues for group in bars], [[0.2, 1], [0.8, 0]])
    with pytest.raises(ValueError, match="source_labels need posteriors"):
        TrajectoryDisplay.from_estimator(basis, X, source_labels=Y)


def test_the_surface_of_a_model_inside_labeled_only():
    wrapped = LabeledOnly(TruncatedRidgeCV(dims=[20, 30], alphas=[1.0, 10.0])).fit(X, Y)
    assert_array_equal(
        SearchSurfaceDisplay.from_estimator(wrapped).scores, wrapped.estimator_.cv_scores_
    )


@pytest.mark.parametrize("shape", [(8, 6), (4, 4, 3)])
def test_images_stand_side_by_side_over_their_steps(shape):
    rows = np.eye(3, 48)
    display = TrajectoryDisplay(np.eye(3), views=rows, sources=rows, image_shape=shape).plot()
    assert_array_equal(display.images_[1].get_array(), np.hstack(list(rows.reshape(3, *shape))))
    assert {panel.get_xlim() for panel in display.axes_} == {(-0.5, 2.5)}
    assert len(PairsDisplay(rows, rows, image_shape=shape).plot().images_) == 2


def test_training_curve_reads_the_history(net):
    holder = ContrastiveKernelPCA(2, kernel=FrozenEstimator(net), n_landmarks=20).fit(X)
    display = TrainingCurveDisplay.from_estimator(holder)
    assert_allclose(display.line_.get_ydata(), net.history_[:, "train_loss"])
    assert_allclose(display.valid_line_.get_ydata(), net.history_[:, "valid_loss"])
    assert display.line_.get_xdata()[-1] == 20


def test_bad_input_is_refused(basis, plt):
    with pytest.raises(ValueError, match="Only NeuralContrastiveKernel"):
        TrainingCurveDisplay.from_estimator(basis)
    with pytest.raises(NotFittedError):
        TrainingCurveDisplay.from_estimator(NeuralContrastiveKernel())
    with pytest.raises(ValueError, match="TruncatedRidgeCV"):
        SearchSurfaceDisplay.from_estimator(basis)
    with pytest.raises(ValueError, match="of length 2"):
        DiscrepancyDisplay([1, 0.5], [0]).plot()
    with pytest.raises(ValueError, match="6 panels"):
        EigenfunctionDisplay.from_estimator(basis, X, ax=plt.subplots(2)[1])
    with pytest.raises(ValueError, match="image_shape"):
        PairsDisplay.from_estimator(basis, X, image_shape=(5, 5))
