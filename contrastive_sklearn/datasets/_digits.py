"""The sampled-digits task of Johnson, El Hanchi and Maddison (2022)."""

from __future__ import annotations

import math
import os
import zipfile
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.datasets import fetch_openml, load_digits
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import Bunch

from .._compute import as_generator, draw_seed
from .._input import as_column, check_integer, check_rows, is_missing
from .._typing import Array, Seed
from ..augment import ImageJitter, MultinomialSampling, check_image_shape

_FLOOR = 0.002
_SPLIT_FIELDS = ("train", "validation", "test")


def make_sampled_digits(
    images: ArrayLike,
    labels: ArrayLike,
    *,
    n_draws: int = 20,
    classes: ArrayLike | None = None,
    n_sources_per_class: int | None = None,
    split_sizes: tuple[int, int, int] = (16, 16, 170),
    image_shape: tuple[int, ...] | None = None,
    n_copies: int = 64,
    random_state: Seed = None,
) -> Bunch:
    """Make a few-label task in which a view is a handful of pixels drawn from an image.

    The sources are a class-balanced subset of the images, scaled so that the brightest pixel is
    1. Each has fixed copies: rotated by up to 20°, shifted by up to 3 pixels, blurred with σ from
    0.5 to 1.5 pixels, and raised by 0.002. The lengths are for 28 × 28 images and scale with the
    side. A view counts `n_draws` pixels drawn from one copy.

    Parameters
    ----------
    images : array-like of shape (n_images, height, width[, channels]) or (n_images, n_pixels)
        Non-negative intensities on a black background.
    labels : array-like of shape (n_images,)
        The class of each image.
    n_draws : int, default=20
        Pixels drawn for a view. The paper uses 10, 20 and 50.
    classes : array-like, default=None
        The classes to keep; None keeps all. The paper's three-class form is `(0, 1, 2)`.
    n_sources_per_class : int, default=None
        None follows the paper, with 1,024 for up to three classes and 512 for more, or takes as
        many as the smallest class has if that is fewer.
    split_sizes : (int, int, int), default=(16, 16, 170)
        Labelled views of each class for training, validation and test. Every view comes from a
        different source.
    image_shape : tuple of int, default=None
        The shape of a flat row. None takes it from `images`, and flat rows to be square.
    n_copies : int, default=64
        Perturbed copies of each source.
    random_state : int, RandomState or Generator, default=None
        Seeds the sources, their copies and the labelled views. An integer gives the same sources
        and copies for every `n_draws`.

    Returns
    -------
    task : Bunch
        sources : float32 ndarray of shape (n_sources, n_pixels)
            The images to fit a basis on, sorted by class.
        source_labels, source_indices : ndarray of shape (n_sources,)
            Their classes, and their rows in `images`.
        image_shape : tuple of int
            The shape of a source or a view.
        augmenter : MultinomialSampling
            Fitted on the sources. Pass it as `pairs`.
        views : float32 ndarray of shape (n_views, n_pixels)
            The labelled views: training, then validation, then test.
        labels, view_sources : ndarray of shape (n_views,)
            Their classes, and the rows of `sources` that they were drawn from.
        classes : ndarray of shape (n_classes,)
            The sorted classes.
        targets : ndarray of shape (n_views, n_classes)
            One-hot labels minus 1/n_classes, for regression.
        train, validation, test : ndarray of int
            Rows of `views`.
        cv : PredefinedSplit
            The split of training from validation rows. Test rows are on neither side, so a search
            may be given all the views, with `refit=False`.
    """
    images, image_shape = _flat_images(images, image_shape)
    labels = as_column(labels).squeeze()
    if labels.shape != (images.shape[0],) or is_missing(labels).any():
        raise ValueError(
            f"labels must hold one class for each of the {images.shape[0]} images, with none "
            f"missing; got shape {labels.shape} and {is_missing(labels).sum()} missing."
        )
    rng = as_generator(random_state)
    chosen = _choose_sources(labels, classes, n_sources_per_class, rng)
    sources = images[chosen].astype(np.float32)
    if sources.min() < 0 or sources.max() == 0:
        raise ValueError(
            f"images must be intensities from 0 upwards, but they span {sources.min():g} to "
            f"{sources.max():g}. Pass them before any centring."
        )
    sources /= sources.max()

    unit = min(image_shape[:2]) / 28
    jitter = ImageJitter(
        image_shape, rotation=20, translation=3 * unit, scale=0, blur=(0.5 * unit, 1.5 * unit)
    )
    augmenter = MultinomialSampling(n_draws, jitter, n_copies, _FLOOR, random_state=draw_seed(rng))
    task = Bunch(
        sources=sources,
        source_labels=labels[chosen],
        source_indices=chosen,
        classes=np.unique(labels[chosen]),
        image_shape=image_shape,
        augmenter=augmenter.fit(sources),
    )
    return redraw_labeled_views(task, split_sizes=split_sizes, random_state=rng)


def load_sampled_digits(
    source: str | os.PathLike[str] = "mnist",
    *,
    data_home: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Bunch:
    """Load digit images and make the sampled-digits task of them.

    Parameters
    ----------
    source : {"mnist", "digits"} or path, default="mnist"
        "mnist" downloads MNIST from OpenML, once. "digits" is scikit-learn's bundled set of 8 × 8
        digits, which is too small for the paper's test set: `split_sizes` defaults to
        (16, 16, 140) there. A path names an .npz file with the arrays `X` and `y`, `images` and
        `labels`, or `x_train` and `y_train`.
    data_home : path, default=None
        Where `sklearn.datasets.fetch_openml` keeps its download.
    **options : dict
        Passed to `make_sampled_digits`.

    Returns
    -------
    task : Bunch
        As from `make_sampled_digits`.
    """
    if not isinstance(source, str | os.PathLike):
        raise ValueError(
            f"source must be 'mnist', 'digits' or a path; got {type(source).__name__}. Pass arrays "
            "to make_sampled_digits."
        )
    if source == "mnist":
        images, labels = fetch_openml(
            "mnist_784",
            version=1,
            return_X_y=True,
            as_frame=False,
            parser="liac-arff",  # The default parser needs pandas.
            data_home=data_home,
        )
        labels = labels.astype(int)
    elif source == "digits":
        images, labels = load_digits(return_X_y=True)
        options.setdefault("split_sizes", (16, 16, 140))
    else:
        images, labels = _read_npz(os.path.expanduser(source))
    return make_sampled_digits(images, labels, **options)


def redraw_labeled_views(
    task: Bunch, *, split_sizes: tuple[int, int, int] | None = None, random_state: Seed = None
) -> Bunch:
    """Return a sampled-digits task with new labelled views and a new split.

    The sources and the augmenter are shared with `task`, so a basis need not be fitted again.

    Parameters
    ----------
    task : Bunch
        From `make_sampled_digits` or `load_sampled_digits`. It is not changed.
    split_sizes : (int, int, int), default=None
        Views of each class for training, validation and test. None keeps those of `task`.
    random_state : int, RandomState or Generator, default=None
        Seeds the choice of sources and their views.

    Returns
    -------
    task : Bunch
        As from `make_sampled_digits`.
    """
    n_classes = len(task.classes)
    if split_sizes is None and "train" in task:
        sizes = [len(task[field]) // n_classes for field in _SPLIT_FIELDS]
    elif isinstance(split_sizes, tuple | list) and len(split_sizes) == 3:
        sizes = [check_integer(size, "Each entry of split_sizes") for size in split_sizes]
    else:
        raise ValueError(
            "split_sizes must be the views of each class for (training, validation, test); "
            f"got {split_sizes!r}."
        )
    members = np.array([np.flatnonzero(task.source_labels == label) for label in task.classes])
    if sum(sizes) > members.shape[1]:
        raise ValueError(
            f"split_sizes={tuple(sizes)} needs {sum(sizes)} different sources of each class, but "
            f"there are {members.shape[1]}. Lower split_sizes, or use more sources."
        )
    rng = as_generator(random_state)
    # Each row of the transpose holds one source of each class. Every split takes whole rows, so
    # its classes are balanced.
    view_sources = rng.permuted(members, axis=1).T[: sum(sizes)].ravel()
    splits = np.split(np.arange(len(view_sources)), n_classes * np.cumsum(sizes[:2]))
    labels = task.source_labels[view_sources]
    drawn = {
        "views": task.augmenter.sample(task.sources[view_sources], random_state=rng),
        "labels": labels,
        "view_sources": view_sources,
        "targets": (labels[:, None] == task.classes) - 1 / n_classes,
        "cv": PredefinedSplit(np.repeat([-1, 0], [len(splits[0]), len(splits[1])])),
        **dict(zip(_SPLIT_FIELDS, splits, strict=True)),
    }
    return Bunch(**{**task, **drawn})


def _flat_images(
    images: ArrayLike, image_shape: tuple[int, ...] | None
) -> tuple[Array, tuple[int, ...]]:
    """Return the images as checked rows, and the shape of one."""
    if np.ndim(images) in (3, 4):
        images = np.asarray(images)
        image_shape = images.shape[1:] if image_shape is None else image_shape
        images = images.reshape(len(images), math.prod(images.shape[1:]))
    images = check_rows(images, accept_sparse=False)
    if image_shape is None:
        image_shape = (math.isqrt(images.shape[1]),) * 2
        if math.prod(image_shape) != images.shape[1]:
            raise ValueError(
                f"Rows of {images.shape[1]} values are not square images. Pass image_shape."
            )
    check_image_shape(image_shape, images.shape[1])
    return images, tuple(image_shape)


def _choose_sources(
    labels: Array, classes: ArrayLike | None, size: int | None, rng: np.random.Generator
) -> Array:
    """Return the row numbers of equally many images of each class."""
    present = np.unique(labels).tolist()
    wanted = present if classes is None else np.unique(classes).tolist()
    if len(wanted) < 2 or not set(wanted) <= set(present):
        raise ValueError(
            f"classes must list at least two of the labels {present}, such as "
            f"{tuple(present[:3])}; got {classes!r}."
        )
    members = [np.flatnonzero(labels == label) for label in wanted]
    fewest, rarest = min(zip(map(len, members), wanted, strict=True))
    if size is None:
        size = min(1024 if len(wanted) <= 3 else 512, fewest)
    if check_integer(size, "n_sources_per_class") > fewest:
        raise ValueError(
            f"n_sources_per_class={size}, but class {rarest!r} has {fewest} images. Lower it, or "
            "leave that class out of `classes`."
        )
    return np.concatenate([np.sort(rng.choice(rows, size, replace=False)) for rows in members])


def _read_npz(path: str) -> tuple[Array, Array]:
    if not os.path.isfile(path):
        raise FileNotFoundError(
            f"There is no file {path!r}. source must be 'mnist', 'digits' or an .npz file."
        )
    remedy = "Save the images and labels with numpy.savez(path, X=images, y=labels)."
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path!r} is not an .npz file, or is incomplete. {remedy}")
    with np.load(path) as archive:
        for images, labels in (("X", "y"), ("images", "labels"), ("x_train", "y_train")):
            if images in archive and labels in archive:
                return archive[images], archive[labels]
        raise ValueError(f"{path!r} holds {archive.files}, not images and labels. {remedy}")
