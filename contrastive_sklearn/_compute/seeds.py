"""Random generators that never touch the global state."""

import hashlib
from itertools import pairwise
from numbers import Integral

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix, Seed
from .chunks import canonical


def as_generator(random_state: Seed) -> np.random.Generator:
    """Return a generator for any form of `random_state`; a Generator passes through."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(draw_seed(random_state))


def draw_seed(random_state: Seed) -> int:
    """Return an integer below 2**32 that scikit-learn and torch accept as a seed."""
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, Integral) and 0 <= random_state < 2**32:
        return int(random_state)
    raise ValueError(
        "random_state must be None, an integer in [0, 2**32) or a NumPy random generator; "
        f"got {random_state!r}."
    )


def sample_rows(n_rows: int, size: int, rng: np.random.Generator) -> Array:
    """Return `size` sorted row numbers without repeats, or all if there are no more."""
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(rng.choice(n_rows, size, replace=False))


def hash_rows(X: Matrix) -> Array:
    """Return a 64-bit hash of each row's values, whatever their dtype or sparse format."""
    X = canonical(sparse.csr_array(X, dtype=np.float64))
    hashes = np.empty(X.shape[0], dtype=np.uint64)
    for i, ends in enumerate(pairwise(X.indptr)):
        columns, values = X.indices[slice(*ends)], X.data[slice(*ends)]
        content = columns.astype("<i8").tobytes() + values.astype("<f8").tobytes()
        hashes[i] = int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little")
    return hashes
