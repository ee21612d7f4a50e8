"""Categorical draws from many distributions at once."""

import numpy as np

from .._utils import Array


def draw_entries(
    cumulative: Array, starts: Array, stops: Array, n_draws: int, rng: np.random.Generator
) -> Array:
    """Draw positions from each range [start, stop) of a flat list of probabilities.

    `cumulative` is their running sum with a zero in front. The result has shape
    (n_ranges, n_draws) and never holds a position of probability zero.
    """
    low, high = cumulative[starts][:, None], cumulative[stops][:, None]
    points = low + rng.random((len(starts), n_draws)) * (high - low)
    # Rounding can put a point at `high`, which belongs to the next range.
    np.minimum(points, np.nextafter(high, 0), out=points)
    return np.searchsorted(cumulative, points, side="right") - 1


def running_sum(probabilities: Array) -> Array:
    """Return the float64 running sum of all entries, with a zero in front."""
    cumulative = np.zeros(probabilities.size + 1)
    cumulative[1:] = probabilities.ravel()
    return np.cumsum(cumulative, out=cumulative)
