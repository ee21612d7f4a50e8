"""X together with everything that is aligned with its rows."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._utils import Array, Matrix, as_column


@dataclass
class Rows:
    """Validated rows, and the `y`, `groups`, `times` and `node_ids` that came with them.

    `names` are the column names, if any. With `is_kernel`, X is a Gram matrix between the rows.
    """

    X: Matrix
    metadata: dict[str, Array] = field(default_factory=dict)
    names: Array | None = None
    is_kernel: bool = False

    @classmethod
    def of(cls, X: Matrix, names: Array | None = None, **metadata: Any) -> Self:
        """Attach metadata to a validated X, checking that each has one entry a row."""
        columns = {}
        for name, values in metadata.items():
            if values is None:
                continue
            column = as_column(values)
            if column.ndim == 2 and column.shape[1] == 1:
                column = column[:, 0]
            if column.shape != (X.shape[0],):
                raise ValueError(
                    f"`{name}` must have one entry for each of the {X.shape[0]} rows of X; "
                    f"got shape {column.shape}."
                )
            columns[name] = column
        return cls(X, columns, names)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, rows: Array) -> Self:
        """Return a subset of the rows, keeping as metadata what their positions stood for."""
        implied = ["node_ids"] if "groups" in self.metadata else ["node_ids", "times"]
        metadata = dict.fromkeys(implied, np.arange(len(self))) | self.metadata
        X = self.X[rows][:, rows] if self.is_kernel else self.X[rows]
        return replace(self, X=X, metadata={name: v[rows] for name, v in metadata.items()})

    def check_columns(self, width: int, names: Any, owner: str) -> None:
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

    def require(self, name: str, source: object) -> Array:
        """Return metadata that a pair source cannot do without."""
        if name in self.metadata:
            return self.metadata[name]
        needs = f"{type(source).__name__} needs `{name}`, but received none."
        if name == "y":
            raise ValueError(f"{needs} Pass the labels as `fit(X, y)`.")
        raise ValueError(
            f"{needs} Call `fit(X, {name}=...)`. Inside a Pipeline or a search pass "
            f"`<step>__{name}=...`, or enable metadata routing with "
            f"`sklearn.set_config(enable_metadata_routing=True)` and pass `{name}=...`. A search "
            "passes it on to `score` only under routing."
        )
