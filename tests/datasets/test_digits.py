"""The sampled-digits task."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV

from contrastive_sklearn.datasets import (
    _digits,
    load_sampled_digits,
    make_sampled_digits,
    redraw_labeled_views,
)

IMAGES, LABELS = load_digits(return_X_y=True)
SMALL = {"n_sources_per_class": 20, "split_sizes": (2, 3, 4), "random_state": 0}


@pytest.fixture(scope="module")
def task():
    return load_sampled_digits("digits", n_copies=8, random_state=0)


@pytest.mark.parametrize(("classes", "n_classes", "size"), [(None, 10, 512), ((0, 1, 2), 3, 1024)])
def test_mnist_gives_the_papers_sizes(monkeypatch, tmp_path, classes, n_classes, size):
    images = np.random.default_rng(0).integers(256, size=(11_000, 784), dtype=np.uint8)
    fetch = Mock(return_value=(images, (np.arange(11_000) % 10).astype(str).astype(object)))
    monkeypatch.setattr(_digits, "fetch_openml", fetch)
    task = load_sampled_digits(classes=classes, data_home=tmp_path, random_state=0)
    assert fetch.call_args.args == ("mnist_784",)
    assert fetch.call_args.kwargs["data_home"] == tmp_path
    assert fetch.call_args.kwargs["parser"] == "liac-arff"  # The other one needs pandas.
    assert_array_equal(np.bincount(task.source_labels), [size] * n_classes)
    assert_allclose(task.sources[::50], images[task.source_indices[::50]] / 255, rtol=1e-6)
    for rows, count in [(task.train, 16), (task.validation, 16), (task.test, 170)]:
        assert_array_equal(np.bincount(task.labels[rows]), [count] * n_classes)
    jitter = task.augmenter.perturbation
    assert (jitter.rotation, jitter.translation, jitter.blur) == (20, 3, (0.5, 1.5))


def test_views_come_from_distinct_images_of_their_class(task):
    originals = task.source_indices[task.view_sources]
    assert len(set(originals)) == len(task.views) == 1720
    assert_array_equal(task.labels, LABELS[originals])
    assert_array_equal(task.views.sum(axis=1), 20)
    assert_allclose(task.targets, np.eye(10)[task.labels] - 0.1)


def test_a_clone_of_the_augmenter_is_calibrated_on_the_views(task):
    logs = clone(task.augmenter).fit(task.sources).log_likelihood(task.views)
    posterior = np.exp(logs - logs.max(axis=1, keepdims=True))
    posterior /= posterior.sum(axis=1, keepdims=True)
    by_class = posterior @ np.eye(10)[task.source_labels]
    accuracy = np.mean(by_class.argmax(axis=1) == task.labels)
    assert accuracy > 0.4
    assert accuracy == pytest.approx(by_class.max(axis=1).mean(), abs=0.04)


def test_search_never_sees_the_test_rows(task):
    views = task.views.copy()
    views[task.test] = np.nan
    search = GridSearchCV(RidgeClassifier(), {"alpha": [1]}, cv=task.cv, refit=False)
    model = RidgeClassifier().fit(views[task.train], task.labels[task.train])
    expected = model.score(views[task.validation], task.labels[task.validation])
    assert search.fit(views, task.labels).best_score_ == expected


def test_redraw_keeps_sources_and_augmenter(task):
    before = task.views.copy()
    other = redraw_labeled_views(task, random_state=1)
    assert other.sources is task.sources
    assert other.augmenter is task.augmenter
    assert_array_equal(other.test, task.test)
    assert (other.view_sources != task.view_sources).mean() > 0.9
    assert_array_equal(task.views, before)
    assert len(redraw_labeled_views(task, split_sizes=(1, 2, 3)).validation) == 20


@pytest.mark.parametrize("keys", [("X", "y"), ("images", "labels"), ("x_train", "y_train")])
def test_file_of_stacked_images_equals_flat_rows(tmp_path, keys):
    arrays = IMAGES.reshape(-1, 8, 8).astype(np.uint8), LABELS[:, None]
    np.savez(tmp_path / "digits.npz", **dict(zip(keys, arrays, strict=True)))
    loaded = load_sampled_digits(tmp_path / "digits.npz", **SMALL)
    assert_array_equal(loaded.views, make_sampled_digits(IMAGES, LABELS, **SMALL).views)


def test_sources_and_copies_do_not_depend_on_the_number_of_draws():
    few, many = (
        make_sampled_digits(IMAGES, LABELS.astype(str), n_draws=k, **SMALL) for k in (5, 50)
    )
    assert_array_equal(few.sources, many.sources)
    assert few.augmenter.random_state == many.augmenter.random_state


def test_wrong_files_are_named(tmp_path):
    path = tmp_path / "digits.npz"
    with pytest.raises(FileNotFoundError, match="'mnist', 'digits'"):
        load_sampled_digits(path)
    np.savez(path, pixels=IMAGES)
    with pytest.raises(ValueError, match=r"holds \['pixels'\]"):
        load_sampled_digits(path)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ValueError, match="incomplete"):
        load_sampled_digits(path)
    with pytest.raises(ValueError, match="make_sampled_digits"):
        load_sampled_digits(IMAGES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"images": IMAGES[:, :60]}, "Pass image_shape"),
        ({"images": IMAGES - 8}, "before any centring"),
        ({"labels": LABELS[:5]}, "each of the 1797"),
        ({"classes": 3}, "at least two"),
        ({"classes": (0, 11)}, "at least two"),
        ({"n_sources_per_class": 175}, "class 8 has 174"),
        ({"split_sizes": (16, 16, 170)}, "needs 202"),
        ({"split_sizes": 5}, "training, validation, test"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        make_sampled_digits(**{"images": IMAGES, "labels": LABELS, **SMALL, **changes})
