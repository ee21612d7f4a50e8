import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

from contrastive_sklearn.features import ImageGradients

DIGITS, LABELS = (part[:400] for part in load_digits(return_X_y=True))


def flat(images):
    return images.reshape(len(images), -1)


@pytest.mark.parametrize("degrees", [0, 10, 90, 135, 180, 260, 355])
def test_a_ramp_votes_for_the_two_nearest_directions(degrees):
    model = ImageGradients((28, 28)).fit(np.random.default_rng(0).random((5, 784)))
    down, right = np.mgrid[:28, :28]
    ramp = np.cos(np.radians(degrees)) * right + np.sin(np.radians(degrees)) * down
    centre = model._histograms(ramp.reshape(1, -1)).reshape(7, 7, 12)[3, 3] ** 2
    gaps = np.abs((30 * np.arange(12) - degrees + 180) % 360 - 180)
    assert_allclose(centre / centre.sum(), np.maximum(1 - gaps / 30, 0), atol=1e-5)


def test_votes_fall_in_the_channel_and_at_the_place_of_an_edge():
    model = ImageGradients((70, 140, 3)).fit(np.random.default_rng(0).random((3, 29400)))
    image = np.zeros((70, 140, 3))
    image[12:18, 106:114, 2] = 1
    votes = (model._histograms(image.reshape(1, -1)).reshape(3, 7, 7, 12) ** 2).sum(axis=3)
    assert np.unravel_index(votes.argmax(), votes.shape) == (2, 1, 5)
    assert votes[2].sum() == pytest.approx(1)


def test_brightness_and_contrast_do_not_matter():
    model = ImageGradients((8, 8)).fit(DIGITS)
    features = model.transform(DIGITS)
    assert_allclose(np.linalg.norm(features, axis=1), 1)
    gains = np.geomspace(1e-6, 1e6, len(DIGITS))[:, None]
    assert_allclose(model.transform(gains * (DIGITS + 100)), features, atol=1e-5)
    blank = model.transform([[0] * 64, [0.7] * 64])
    assert_allclose(blank[0], blank[1])


def test_grey_in_three_channels_and_repeated_rows_keep_the_geometry():
    grey = ImageGradients((8, 8), grid_size=3).fit_transform(DIGITS)
    colour = np.repeat(DIGITS, 3, axis=1)
    other = ImageGradients((8, 8, 3), grid_size=3).fit(np.tile(colour, (7, 1))).transform(colour)
    assert_allclose(other @ other.T, grey @ grey.T, atol=1e-3)


def test_shifted_images_find_their_class_better_than_by_pixels():
    large = np.pad(np.kron(DIGITS.reshape(-1, 8, 8), np.ones((8, 12))), [(0, 0), (8, 8), (12, 12)])
    shifts = np.random.default_rng(0).integers([-8, -12], [9, 13], size=(len(large), 2))
    X = flat(np.array([np.roll(*each, axis=(0, 1)) for each in zip(large, shifts, strict=True)]))
    pixels, gradients = (
        KNeighborsClassifier(1).fit(Z[:300], LABELS[:300]).score(Z[300:], LABELS[300:])
        for Z in (X, ImageGradients((80, 120)).fit_transform(X))
    )
    assert gradients > max(pixels + 0.1, 0.85)


def test_few_images_give_few_columns():
    model = ImageGradients((8, 8)).fit(DIGITS[:4])
    assert model.transform(DIGITS).shape == (400, 3)
    assert len(model.get_feature_names_out()) == 3


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (ImageGradients((8, 8)), np.ones((9, 64)), "differ only in brightness"),
        (ImageGradients(64), DIGITS, r"image_shape must be \(height, width\)"),
        (ImageGradients((8, 8), n_orientations=1), DIGITS, "n_orientations must be"),
        (ImageGradients((8, 8), grid_size=0), DIGITS, "grid_size must be"),
    ],
)
def test_errors_name_the_cause(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X)
