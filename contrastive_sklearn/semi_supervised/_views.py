"""Views of the rows, each a fitted map of X or of another view, and their values on some rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from .._storage import stored_as
from .._utils import Array, Matrix


@stored_as("few_label_view")
@dataclass(eq=False)
class View:
    """`function` of the `source` view, or of X if there is none. Users see the `name`."""

    name: str
    function: Callable[[Matrix], Matrix]
    source: View | None = None


@dataclass
class Coordinates:
    """Some rows of X in any view. A view is computed when it is first asked for, and kept."""

    X: Matrix
    known: dict[View, Matrix] = field(default_factory=dict)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getitem__(self, view: View) -> Matrix:
        if view not in self.known:
            self.known[view] = view.function(self.X if view.source is None else self[view.source])
        return self.known[view]

    def take(self, rows: Array | slice) -> Coordinates:
        """Return some of the rows, with the views that are known."""
        return Coordinates(self.X[rows], {view: Z[rows] for view, Z in self.known.items()})

    def copy(self) -> Coordinates:
        """Return the same rows. Views that are computed for the copy are not kept here."""
        return Coordinates(self.X, dict(self.known))

    def only(self, views: Iterable[View]) -> Coordinates:
        """Return the rows with these views known, and no others."""
        return Coordinates(self.X, {view: self[view] for view in views})
