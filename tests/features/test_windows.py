import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.neighbors import KNeighborsClassifier

from contrastive_sklearn.features import WindowFeatures

NOISE = np.random.default_rng(0).gamma(2, size=(300, 3, 64))
ANGLES = 2 * np.pi * np.arange(64) / 64


def flat(windows):
    return windows.reshape(len(windows), -1)


@pytest.fixture
def described(tune):
    """Return a function from windows to their unscaled features by name, without the floors."""
    tune("QUIET_VARIANCE", 1e-14)

    def describe(windows):
        model = WindowFeatures(windows.shape[1])
        features = model.fit_transform(flat(windows)) * model.scale_ + model.mean_
        return dict(zip(model.get_feature_names_out(), features.T, strict=True))

    return describe


def test_moments_match_scipy(described):
    features = described(NOISE)
    assert_allclose(features["skewness_1"], stats.skew(NOISE[:, 1], axis=1))
    assert_allclose(
        features["correlation_0_2"], stats.pearsonr(NOISE[:, 0], NOISE[:, 2], axis=1)[0]
    )
    assert_allclose(features["mean_2"], NOISE[:, 2].mean(axis=1) / NOISE[:, 2].std(), rtol=0.02)


def test_a_tone_falls_in_its_band_and_the_lead_is_the_sine_of_its_phase(described):
    cycles, phases = np.array([[4], [8], [16]]), np.array([[0.5], [-1], [2]])
    features = described(np.sin(np.stack([cycles * ANGLES + phases, cycles * ANGLES], axis=1)))
    energies = [features[f"energy_0_band{band}"] for band in range(6)]
    assert np.argmax(energies, axis=0).tolist() == [2, 3, 4]
    expected = np.sin(phases) * np.cos(np.pi * cycles / 64)
    assert_allclose(features["lead_0_1"], expected.ravel(), atol=0.03)


def test_units_and_origins_do_not_matter():
    moved = (NOISE + np.array([[1e6], [0], [-3]])) * [[1], [1e-9], [1e9]]
    expected = WindowFeatures(3).fit_transform(flat(NOISE))
    assert_allclose(WindowFeatures(3).fit_transform(flat(moved)), expected, atol=1e-6)


def test_rhythms_are_told_apart_at_any_phase():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 3
    tones = np.sin(np.array([3, 7, 15])[y, None] * ANGLES + rng.uniform(0, 7, (300, 1)))
    F = WindowFeatures(1).fit_transform(tones + 0.1 * rng.normal(size=tones.shape))
    assert KNeighborsClassifier(1).fit(F[:3], y[:3]).score(F, y) > 0.97


def test_a_faulty_reading_does_not_set_the_scales():
    faulty = flat(NOISE).copy()
    faulty[0, 5] = -1e9
    expected = WindowFeatures(3).fit_transform(flat(NOISE))
    assert_allclose(WindowFeatures(3).fit_transform(faulty)[1:], expected[1:], atol=0.02)


@pytest.mark.parametrize("code", [9999, -1e9, 1e29])
def test_a_wild_reading_is_pulled_in_whether_or_not_fit_saw_one(code):
    clean, faulty, new = flat(NOISE)[2:], flat(NOISE)[1:].copy(), flat(NOISE)[:1].copy()
    faulty[0, 5], new[0, 5] = -1e9, code
    first, second = (WindowFeatures(3).fit(X).transform(new) for X in (clean, faulty))
    assert 8 < np.abs(first).max() < 15
    assert_allclose(first, second, atol=0.02)


def test_channels_that_are_always_or_nearly_always_constant():
    windows = NOISE.copy()
    windows[:, 0], windows[1:, 1] = 0.1, 0
    features = WindowFeatures(3).set_output(transform="pandas").fit_transform(flat(windows))
    assert_allclose([features["mean_0"], features["correlation_0_2"]], 0, atol=1e-9)
    assert features["energy_1_band3"][0] > 1


@pytest.mark.parametrize(("n_channels", "length", "width"), [(1, 1, 2), (2, 3, 8), (33, 4, 132)])
def test_short_windows_and_many_channels(n_channels, length, width):
    model = WindowFeatures(n_channels)
    features = model.fit_transform(flat(NOISE)[:, : n_channels * length])
    assert np.isfinite(features).all()
    assert features.shape[1] == len(model.get_feature_names_out()) == width
