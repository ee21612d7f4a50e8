import datetime
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from contrastive_sklearn import PositivePairEigenbasis
from contrastive_sklearn.exceptions import PairsWarning
from contrastive_sklearn.pairs import GraphPairs, Rows, TemporalPairs, sample_pairs

STEPS = np.arange(600)
START = np.datetime64("2024-03-30", "us")
WALK = np.random.default_rng(0).normal(size=(600, 2)).cumsum(axis=0)


def dates(seconds, unit="us"):
    return (START + np.round(np.asarray(seconds) * 1e6).astype("m8[us]")).astype(f"M8[{unit}]")


def jitter(size):
    return np.random.default_rng(1).uniform(-size, size, 600)


def found(pairs, times, **metadata):
    """Return every pair, as (earlier row, later row)."""
    metadata = {name: np.asarray(values) for name, values in (metadata | {"times": times}).items()}
    links = pairs._links(Rows(np.zeros((len(times), 1)), metadata), np.random.default_rng(0))
    return {tuple(pair) for some in links for pair in some.members.tolist()}


def apart(steps, *lags):
    return set(map(tuple, np.argwhere(np.isin(steps - steps[:, None], lags)).tolist()))


@pytest.mark.parametrize("lag", [1, 2, 90, [1, 5, 30]])
@pytest.mark.parametrize(
    "times",
    [
        dates(STEPS / 30),
        dates(STEPS / 30, "ms"),
        dates(np.round(STEPS / 30, 2)),
        dates(STEPS / 2 + jitter(0.003)),
        dates(STEPS + jitter(0.2), "ns") - START,
        dates(STEPS - 0.4 * (STEPS == 100)),
        STEPS + jitter(0.1) + 1.7e9,
    ],
    ids=["30Hz", "30Hz-ms", "30Hz-10ms", "jitter", "durations", "early", "epoch"],
)
def test_logged_times_pair_like_their_step_numbers(times, lag):
    assert found(TemporalPairs(lag), times) == apart(STEPS, *np.atleast_1d(lag))


@pytest.mark.parametrize("tolerance", ["auto", 0])
def test_a_stray_reading_does_not_change_the_step(tolerance):
    steps = np.r_[STEPS, 100.5]
    assert found(TemporalPairs(2, tolerance=tolerance), dates(steps)) == apart(steps, 2)


@pytest.mark.filterwarnings("ignore:Only")
@pytest.mark.parametrize("share", [0.9, 0.5, 0.3, 0.2, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_rows_that_were_left_out_are_not_bridged(share, seed):
    kept = np.random.default_rng(seed).permutation(600)[: int(600 * share)]
    steps = np.where(STEPS < 300, STEPS, STEPS + 10**6)
    times = dates(steps / 30 + jitter(0.001), "ms")
    assert found(TemporalPairs([1, 3]), times[kept]) == apart(steps[kept], 1, 3)


def test_durations_mix_with_steps_and_stay_within_groups():
    times, groups = dates(STEPS % 300 / 2 + jitter(0.003)), STEPS // 300
    lags = [1, datetime.timedelta(seconds=1), pd.Timedelta("2s"), np.timedelta64(2500, "ms")]
    expected = apart(STEPS + 1000 * groups, 1, 2, 4, 5)
    assert found(TemporalPairs(lags), times, groups=groups) == expected


def test_tolerance_bounds_the_miss():
    seconds = np.array([0, 1, 2.1, 3, 4, 5.3, 6, 7, 8])
    exact = {(0, 1), (3, 4), (6, 7), (7, 8)}
    assert found(TemporalPairs(tolerance=0), seconds) == exact
    for tolerance in (0.1, datetime.timedelta(milliseconds=100)):
        assert found(TemporalPairs(tolerance=tolerance), dates(seconds)) == exact | {(1, 2), (2, 3)}
    assert found(TemporalPairs(tolerance=5), [0, 1, 4]) == {(0, 1), (1, 2)}


@pytest.mark.parametrize(
    ("frequency", "lag", "n_steps"),
    [
        ("h", 1, 1),
        ("h", datetime.timedelta(1), 24),
        ("D", 7, 7),
        ("D", datetime.timedelta(1), 1),
        ("MS", 12, 12),
        ("ME", 1, 1),
    ],
)
def test_time_zones_are_alike_in_every_container(frequency, lag, n_steps):
    times = pd.Series(pd.date_range("2020-10-23", periods=200, freq=frequency, tz="Europe/Paris"))
    text = [time.isoformat() for time in times]
    for column in (times, pl.from_pandas(times), pl.from_pandas(times).to_list(), text):
        assert found(TemporalPairs(lag), column) == apart(STEPS[:200], n_steps)


def test_several_lags_pool_their_pairs():
    def eigenvalues(pairs):
        return PositivePairEigenbasis(2, pairs=pairs, kernel="linear").fit(WALK).eigenvalues_

    graph = GraphPairs(np.eye(600, k=1) + np.eye(600, k=50), symmetrize=True)
    assert_allclose(eigenvalues(TemporalPairs(np.array([1, 50]))), eigenvalues(graph))


@pytest.mark.parametrize(
    ("pairs", "times", "message"),
    [
        (TemporalPairs(tolerance=0.001), dates(STEPS + jitter(0.01)), "no partner.*typical gap"),
        (
            TemporalPairs(),
            dates(np.random.default_rng(0).exponential(size=600).cumsum()),
            "irregular",
        ),
        (TemporalPairs(), np.r_[STEPS[:300], 2 * STEPS[300:]], "Only 299 of 600.*50% have no"),
        (TemporalPairs(7), 10 * STEPS, "miss the lag 7 by 3"),
        (TemporalPairs([1, 700]), STEPS, "700 apart, so only the other lags"),
    ],
)
def test_times_that_suit_the_lag_badly_are_noticed(pairs, times, message):
    with pytest.warns(PairsWarning, match=message):
        sample_pairs(pairs, WALK, times=times)


def test_a_held_out_fifth_is_scored_without_a_warning():
    test, train = np.split(np.random.default_rng(0).permutation(600), [120])
    times, basis = (
        dates(STEPS / 30),
        PositivePairEigenbasis(2, pairs=TemporalPairs(), kernel="linear"),
    )
    with warnings.catch_warnings(action="error"):
        score = basis.fit(WALK[train], times=times[train]).score(WALK[test], times=times[test])
    assert score == basis.score(WALK[test], times=test)


@pytest.mark.parametrize(
    ("pairs", "times", "message"),
    [
        (TemporalPairs([]), None, "lag must be"),
        (TemporalPairs("1s"), dates([0, 1, 2]), "lag must be a number, a timedelta"),
        (TemporalPairs([1, -1]), [0, 1, 2], "lag must be"),
        (TemporalPairs(1.5), [0, 1, 2], "found no pairs"),
        (TemporalPairs(tolerance="1s"), None, "tolerance must be"),
        (TemporalPairs(tolerance=-1), None, "tolerance must be"),
        (TemporalPairs(tolerance=datetime.timedelta(1)), [0, 1, 2], "tolerance=.*needs dates"),
        (TemporalPairs(), ["2024-01-01T00:00Z", "2024-01-02", "2024-01-03"], "others have none"),
        (TemporalPairs(), [None] * 3, "found no pairs"),
    ],
)
def test_bad_lags_and_times_are_named(pairs, times, message):
    with pytest.raises(ValueError, match=message):
        sample_pairs(pairs, [[0], [1], [2]], times=times)


@pytest.mark.parametrize(
    "series",
    [
        [WALK[:80], WALK[80:]],
        (WALK[:300], WALK[300:]),
        [pd.DataFrame(WALK[:300]), pd.DataFrame(WALK[300:])],
        [WALK[:80, 0], WALK[80:, 0]],
        np.array([WALK[:80], WALK[80:]], dtype=object),
        {"a": WALK[:80], "b": WALK[80:]},
        WALK.reshape(3, 200, 2),
        WALK.reshape(3, 200, 2).tolist(),
        da.from_array(WALK.reshape(3, 200, 2)),
    ],
)
def test_several_series_get_an_error_that_shows_how_to_stack_them(series):
    with pytest.raises(ValueError, match=r"numpy.concatenate\(X\), groups=numpy.repeat"):
        PositivePairEigenbasis(1, pairs=TemporalPairs()).fit(series)
