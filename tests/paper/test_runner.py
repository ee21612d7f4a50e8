"""The runner of the paper's experiments, on the bundled digits and a tiny budget."""

import importlib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import load_digits

from contrastive_sklearn import ContrastiveKernelPCA

pytest.importorskip("matplotlib")

DIGITS = load_digits(return_X_y=True)


@pytest.fixture(scope="module")
def paper():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2])
        names = ["__main__", "exact", "experiments", "learned", "settings", "store", "task"]
        yield SimpleNamespace(
            **{n.strip("_"): importlib.import_module(f"benchmarks.paper.{n}") for n in names}
        )


@pytest.fixture(scope="module")
def budget(paper):
    cpu = paper.settings.CPU
    return replace(
        cpu,
        training=replace(cpu.training, steps=12, map_steps=12, batch_size=64, pool_views=8),
        more_views=((20, 24),),
        more_steps=(),
        n_splits=2,
        draws=(20,),
        n_sources_per_class=14,
        split_sizes=(3, 3, 8),
        n_copies=4,
    )


@pytest.fixture(scope="module")
def views(paper, budget):
    return paper.task.Views(paper.task.make_task(*DIGITS, budget, 20), budget.n_splits)


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "cells").glob("*.npz")}


@pytest.mark.filterwarnings("ignore:The pairs carry no signal")  # After 12 steps that is true.
def test_a_stopped_run_resumes_to_every_table_and_figure(paper, budget, tmp_path):
    assert not paper.main.run(*DIGITS, budget, tmp_path, minutes=0)
    assert not paper.main.run(*DIGITS, budget, tmp_path, minutes=0)
    early = stamps(tmp_path)
    assert len(early) == 1

    assert paper.main.run(*DIGITS, budget, tmp_path)
    assert early.items() < stamps(tmp_path).items()
    assert {path.suffix for path in (tmp_path / "cells").iterdir()} == {".npz"}
    assert len(list(tmp_path.glob("paper_*.png"))) == 8
    tables = (tmp_path / "tables.md").read_text(encoding="utf-8")
    for classification, regression in paper.settings.PAPER_TABLE.values():
        assert f"({classification[1]:.3f})" in tables
        assert f"({regression[1]:.3f})" in tables
    assert "nan" not in tables


def test_rounds_that_are_interrupted_give_the_same_features(paper, views, tmp_path):
    whole = paper.exact.exact_cell(paper.store.Store(tmp_path / "whole"), views, 24, 0, {})
    for _ in range(3):
        with pytest.raises(paper.store.OutOfTime):
            paper.exact.exact_cell(paper.store.Store(tmp_path, minutes=0), views, 24, 0, {})
    resumed = paper.exact.exact_cell(paper.store.Store(tmp_path, minutes=0), views, 24, 0, {})
    np.testing.assert_allclose(resumed["pca"], whole["pca"], atol=1e-5)


def test_one_fit_gives_both_the_papers_columns_and_the_default_ones(paper, views, tmp_path):
    cell, task = paper.exact.exact_cell(paper.store.Store(tmp_path), views, 8, 0, {}), views.task
    model = ContrastiveKernelPCA(pairs=task.augmenter, n_views=8, random_state=0)
    default = model.fit(task.sources).transform(views.rows)
    np.testing.assert_allclose(cell["default"][:, :64], default, atol=1e-3)
    model.set_params(n_components=20, center=False, weighting="unit").fit(task.sources)
    np.testing.assert_allclose(cell["pca"][:, :20], model.transform(views.rows), atol=1e-3)
    np.testing.assert_allclose(cell["eigenvalues"][:20], model.eigenvalues_, atol=1e-6)


def test_a_cell_is_computed_once_for_each_settings_and_never_half_saved(paper, tmp_path):
    def fail():
        raise KeyboardInterrupt

    store = paper.store.Store(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        store.cell("cell", 1, fail)
    assert store.cell("cell", 1, lambda: {"value": 1})["value"] == 1
    assert store.cell("cell", 2, lambda: {"value": 2})["value"] == 2
    assert paper.store.Store(tmp_path).cell("cell", 1, fail)["value"] == 1


def test_the_pool_gives_views_of_the_right_source(paper, budget, views, tmp_path):
    task = views.task
    pool = paper.learned.training_pairs(paper.store.Store(tmp_path), task, budget.training)
    drawn = pool.fit(task.sources).sample(task.sources[::-1], random_state=0)[::-1]
    assert (drawn.sum(axis=1) == 20).all()
    likelihood = task.augmenter.log_likelihood(drawn)
    assert np.mean(likelihood.diagonal() > np.median(likelihood, axis=1)) > 0.9


@pytest.mark.parametrize(("head", "n_outputs"), [("linear", 512), ("scaled_exponential", 33)])
def test_the_full_settings_train(paper, views, head, n_outputs):
    training = replace(paper.settings.FULL.training, steps=2, batch_size=8)
    net = paper.learned.make_network(head, views.task.augmenter, views.task, training, {})
    # The pass that follows training takes up to 64 views of each row.
    net.set_params(output="projection", n_landmarks=8).fit(views.task.sources[:4])
    assert net.transform(views.rows[:3]).shape == (3, n_outputs)


def test_a_missing_file_is_named(paper, tmp_path):
    with pytest.raises(SystemExit, match=r"no .*mnist\.npz"):
        paper.main.main(["--data", str(tmp_path)])
