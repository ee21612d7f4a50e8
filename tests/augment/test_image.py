"""ImageJitter against SciPy's image operations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from contrastive_sklearn.augment import ImageJitter

OFF = {"rotation": 0, "translation": 0, "scale": 0}
LINEAR = {"order": 1, "mode": "grid-constant"}


def jitter(image, n_views=1, **options):
    rows = np.tile(image.ravel(), (n_views, 1))
    augmenter = ImageJitter(image.shape, **{**OFF, **options}).fit(rows)
    return augmenter.sample(rows, 0).reshape(n_views, *image.shape)


@pytest.fixture(params=[(7, 10), (8, 8), (9, 6, 3)])
def image(request):
    return np.random.default_rng(0).random(request.param)


def test_nothing_changes_when_all_is_off(image):
    assert_array_equal(jitter(image)[0], image)


def test_rotation_matches_scipy(image):
    expected = ndimage.rotate(image, 25, reshape=False, **LINEAR)
    assert_allclose(jitter(image, rotation=(25, 25))[0], expected, atol=1e-9)


def test_whole_warp_matches_scipy():
    image = np.random.default_rng(0).random((9, 12))
    cos, sin, tan = np.cos(np.pi / 6), np.sin(np.pi / 6), np.tan(np.radians(10))
    forward = 1.2 * np.array([[cos, -sin], [sin, cos]]) @ [[1, 0], [-tan, 1]]  # On (row, column).
    inverse, centre = np.linalg.inv(forward), np.array([4, 5.5])
    offset = centre - inverse @ (centre + 1.5)
    expected = ndimage.affine_transform(image, inverse, offset, **LINEAR)
    amounts = {"rotation": 30, "translation": 1.5, "scale": 1.2, "shear": 10}
    result = jitter(image, **{name: (value, value) for name, value in amounts.items()})
    assert_allclose(result[0], expected, atol=1e-9)


@pytest.mark.parametrize("sigma", [0.3, 1.1, 5])
def test_blur_matches_scipy(image, sigma):
    expected = ndimage.gaussian_filter(image, sigma, mode="constant", axes=(0, 1))
    assert_allclose(jitter(image, blur=(sigma, sigma))[0], expected, atol=1e-9)


@pytest.mark.parametrize("padding", ["border", "reflection"])
def test_other_paddings_keep_a_flat_image_flat(padding):
    assert_allclose(jitter(np.ones((5, 8)), 9, rotation=40, blur=2, padding=padding), 1)


@pytest.mark.parametrize(("translation", "bounds"), [(3, [3, 3]), (None, [1.2, 2])])
def test_each_image_gets_its_own_uniform_shift(translation, bounds):
    image = np.zeros((15, 25))
    image[7, 12] = 1
    views = jitter(image, 1500, translation=translation)
    shifts = np.einsum("nij,kij->nk", views, np.indices(image.shape)) - [7, 12]
    assert_allclose([-shifts.min(axis=0), shifts.max(axis=0)], [bounds] * 2, rtol=0.02)
    assert_allclose(np.cov((shifts / bounds).T), np.eye(2) / 3, atol=0.03)
