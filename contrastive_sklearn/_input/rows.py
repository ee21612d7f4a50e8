"""X together with everything that is aligned with its rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._compute import sample_rows
from .._typing import Array, Matrix
from .frames import column_names, frame_library
from .labels import as_column
from .validation import check_weights

#: Rows with less than this share of the largest weight count as absent.
NEGLIGIBLE_WEIGHT = 1e-8
#: Between this size and its inverse, products of two weights and their sums stay in range.
_HEAVIEST = 1e60


@dataclass(frozen=True)
class Rows:
    """Validated rows with what came with them, as a pair source receives them.

    `len(rows)` is their number.

    Attributes
    ----------
    X : {ndarray, sparse matrix} of shape (n_samples, n_features)
        The rows. It is a Dask array in a fit on one, and must not be written to.
    metadata : dict
        Those of `y`, `groups`, `times`, `node_ids` and `nuisance` that were given, as arrays.
    names : ndarray of shape (n_features,) or None
        The names of the columns.
    is_kernel : bool
        Whether X is a Gram matrix between the rows.
    weights : ndarray of shape (n_samples,) or None
        The `sample_weight`, or None if every row weighs 1.
    is_held_out : bool
        Whether the rows only measure a fit, as in `score`. Many may then lack their partners.
    library : {"pandas", "polars"} or None
        The library of the data frame in which X came.
    column_step : callable or None
        The estimator's fitted map that drops constant columns of X and pulls in wild values.
    device : str or None
        The estimator's torch device.
    """

    X: Matrix
    metadata: dict[str, Array] = field(default_factory=dict)
    names: Array | None = None
    is_kernel: bool = False
    weights: Array | None = None
    is_held_out: bool = False
    library: str | None = None
    column_step: Any = None
    device: str | None = None

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def require(self, name: str, pairs: object) -> Array:
        """Return metadata that a pair source needs, or raise an error that says how to pass it.

        Parameters
        ----------
        name : {"y", "groups", "times", "node_ids", "nuisance"}
            What is needed.
        pairs : pair source
            Who needs it.

        Returns
        -------
        values : ndarray of shape (n_samples,)
            One entry for each row.
        """
        if name in self.metadata:
            return self.metadata[name]
        needs = f"{type(pairs).__name__} needs `{name}`, but received none."
        if name == "y":
            raise ValueError(f"{needs} Pass the labels as `fit(X, y)`.")
        raise ValueError(
            f"{needs} Call `fit(X, {name}=...)`. Inside a Pipeline or a search pass "
            f"`<step>__{name}=...`, or enable metadata routing with "
            f"`sklearn.set_config(enable_metadata_routing=True)` and pass `{name}=...`. A search "
            "passes it on to `score` only under routing."
        )

    @property
    def _mass(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    def _with_weight(self) -> Self:
        """Return the rows of positive weight. If that is not all of them, they are a copy."""
        if self.weights is None or self.weights.all():
            return self
        kept = np.flatnonzero(self.weights)
        X = self.X[kept][:, kept] if self.is_kernel else self.X[kept]
        return self._part(X, kept, self.weights[kept])

    def _part(self, X: Matrix, chosen: Array, weights: Array | None) -> Self:
        """Return the `chosen` rows, which X holds, with their metadata and these weights."""
        metadata = {name: values[chosen] for name, values in self.metadata.items()}
        return replace(self, X=X, metadata=metadata, weights=weights)

    def _sample(self, size: int, rng: np.random.Generator) -> tuple[Array, Array | None]:
        """Return up to `size` sorted row numbers, drawn by weight, and the weights they stand for.

        This is priority sampling (Duffield, Lund and Thorup, 2007). Rows of negligible weight are
        never drawn, even if there is room, since they would then count as much as the others.
        """
        if self.weights is None:
            return sample_rows(len(self), size, rng), None
        rows = np.flatnonzero(self.weights > NEGLIGIBLE_WEIGHT * self.weights.max())
        if len(rows) <= size:
            return rows, self.weights[rows]
        priority = self.weights[rows] / (1 - rng.random(len(rows)))
        order = np.argpartition(-priority, size)
        rows = np.sort(rows[order[:size]])
        return rows, np.maximum(self.weights[rows], priority[order[size]])

    def _spread(self, size: int, rng: np.random.Generator) -> Array:
        """Return exactly `size` row numbers, in which a row occurs in proportion to its weight."""
        if self.weights is None:
            return np.resize(sample_rows(len(self), size, rng), size)
        return rng.choice(len(self), size, p=self.weights / self.weights.sum())

    def _check_columns(self, width: int, names: Iterable[str] | None, owner: str) -> None:
        """Refuse something made for other columns than these; its `names` may be None."""
        advice = "It must see rows as this step receives them, after any earlier steps."
        if width != self.X.shape[1]:
            raise ValueError(f"{owner} has {width} columns, but X has {self.X.shape[1]}. {advice}")
        if names is None or self.names is None:
            return
        for position, (name, own) in enumerate(zip(names, self.names, strict=True)):
            if name != own:
                raise ValueError(
                    f"{owner} has {name!r} as column {position}, but X has {own!r}. {advice}"
                )


def gather_rows(
    X: Matrix,
    original: object = None,
    sample_weight: ArrayLike | None = None,
    **metadata: ArrayLike | None,
) -> Rows:
    """Attach weights and metadata to a validated X, checking that each has one entry a row.

    The `original` is X as the user gave it, which may be a data frame.
    """
    columns = {}
    for name, values in metadata.items():
        if values is None:
            continue
        if name in ("groups", "node_ids") and isinstance(values, list) and _are_tuples(values):
            values = np.fromiter(values, dtype=object)  # Each tuple is one id.
        column = as_column(values)
        if column.ndim == 2 and column.shape[1] == 1:
            column = column[:, 0]
        if column.shape != (X.shape[0],):
            raise ValueError(
                f"`{name}` must have one entry for each of the {X.shape[0]} rows of X; "
                f"got shape {column.shape}."
            )
        columns[name] = column
    names = column_names(original)
    is_named = names is not None and all(isinstance(name, str) for name in names)
    rows = Rows(X, columns, names if is_named else None, library=frame_library(original))
    if sample_weight is None:
        return rows
    weights = check_weights(sample_weight, X.shape[0])
    if not weights.any():
        raise ValueError(
            "sample_weight is zero everywhere. Give some rows a positive weight, "
            "or leave out this chunk of a stream."
        )
    if not 1 / _HEAVIEST < weights.max() < _HEAVIEST:
        raise ValueError(
            f"The largest sample_weight, {weights.max():g}, is too far from 1 for weights to be "
            "multiplied and summed. Divide the weights by it."
        )
    return replace(rows, weights=None if (weights == 1).all() else weights)


def _are_tuples(values: list[object]) -> bool:
    return any(isinstance(value, tuple) and len(value) > 1 for value in values)
