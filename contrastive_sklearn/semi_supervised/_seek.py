"""The search for further cases of one class."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._compute import on_device, sample_rows
from .._geometry import in_blocks
from .._input import as_column, has_value, labeled_rows
from .._typing import Array
from ._average import Averaging
from ._base import FewLabelModel
from ._labels import MOST_NEAR_COPIES, Column, near_copies
from ._pool import Pool

#: This many unlabelled rows stand for the other classes, whose few labels miss their tails.
BACKGROUND_ROWS = 300


def cases_of(seek: Hashable, parts: Sequence[ArrayLike], model: FewLabelModel) -> Array:
    """Return 1 for each row that is labelled as the class, 0 for other labels, and else NaN."""
    own = [part for j, part in enumerate(parts) if len(parts) == 1 or j == seek]
    if own and model._IS_CLASSES:
        y = as_column(own[0]).ravel()
        known, value = labeled_rows(y, model.unlabeled, len(y)), seek if len(parts) == 1 else 1
        cases = np.full(len(y), np.nan)
        cases[known] = has_value(np.array(y[known].tolist()), value)
        if (cases == 1).any():
            return cases
    raise ValueError(
        f"seek={seek!r} must name a classifier's class that has a label in y. To find a class "
        "that has none, leave `seek` out, or label the rows of lowest `score_samples`."
    )


def likeliest(pool: Pool, cases: Array, options: Array, taken: Array, n_rows: int) -> Array:
    """Return the `options` that are most like the cases. Near copies of earlier rows come last.

    Cases are told from the other labels and from random rows (Elkan and Noto, 2008). Those random
    rows are judged by their held-out values.
    """
    rng, X = np.random.default_rng(pool.seed), pool.rows.X
    background = sample_rows(len(options), BACKGROUND_ROWS, rng)
    rows = np.r_[options[background], np.flatnonzero(~np.isnan(cases))]
    y = np.nan_to_num(cases[rows])
    column = Column.of(X, rows, y, y.astype(np.intp), np.ones(len(y)), None)
    with on_device(pool.device):
        function, held_out = Averaging(pool, is_classes=False)(column.labels)
    blocks = in_blocks(function.of, pool.rows, options, function.kernels.centres, None)
    promise = np.concatenate([*blocks])[:, 0]
    promise[background] = held_out[column.places[: len(background)], 0]
    best = options[np.argsort(-promise, kind="stable")[: n_rows * MOST_NEAR_COPIES]]
    leading = pool.geometry.leading
    Z = leading.of_rows(pool.rows, np.r_[taken, best])
    sets = near_copies(Z, leading(pool.geometry.sample))
    is_first = np.isin(np.arange(len(best)) + len(taken), np.unique(sets, return_index=True)[1])
    return best[np.argsort(~is_first, kind="stable")[:n_rows]]
