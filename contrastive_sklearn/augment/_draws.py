"""Categorical draws in bulk, and random numbers fixed by a row's values."""

import numpy as np

from .._typing import Array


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


def row_keys(X: Array, columns: Array | None = None) -> Array:
    """Return a 64-bit key of each dense row, the same in any dtype, batch and process.

    If X holds only these `columns` of rows that are zero elsewhere, the keys are the whole rows'.
    """
    with np.errstate(over="ignore"):
        bits = np.add(X, 0, dtype=np.float32, casting="unsafe").view(np.uint32)  # −0 becomes 0.
    numbers = np.arange(X.shape[1]) if columns is None else columns
    weights = mix(numbers.astype(np.uint64)) | np.uint64(1)
    return mix(np.einsum("ij,j->i", bits, weights))


def keyed_uniform(keys: Array, numbers: Array) -> Array:
    """Return a uniform value in [0, 1) for each key and number, as a function of the two alone."""
    bits = mix(keys + mix(numbers.astype(np.uint64)))
    return (bits >> np.uint64(11)) * 2.0**-53


def mix(values: Array) -> Array:
    """Scramble 64-bit integers with SplitMix64 (Steele, Lea and Flood, 2014)."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
