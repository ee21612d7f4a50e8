"""The label-free stages of a fit, each of which `memory=` can keep."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from .._utils import Array, Matrix, ProgressBar, StageCache, reads_labels, tuning
from ..pairs import Pairing, PairsLike
from ._bases import Basis, Frame, slow_functions
from ._geometry import Geometry
from ._views import Coordinates, View

#: The `nuisance_penalty` of the slow functions, when `nuisance` is given.
NUISANCE_PENALTY = 20.0


@dataclass
class Pool:
    """The rows of a fit, with all that is known of them before the labels are read."""

    geometry: Geometry
    rows: Coordinates
    #: The geometry's probe rows.
    probe: Coordinates
    seed: int
    metadata: dict[str, Array]
    #: The bases that wait for labels, each with a view that gives its name and its source.
    supervised: list[tuple[View, Basis]]

    @classmethod
    def fit(
        cls, X: Matrix, metadata: dict[str, Array], seed: int, cache: StageCache, bar: ProgressBar
    ) -> Self:
        """Return the pool with the views that every model has."""
        weights = metadata.get("sample_weight")
        present = None if weights is None or weights.all() else np.flatnonzero(weights)

        def learn() -> tuple[Geometry, dict[View, Matrix], dict[View, Matrix]]:
            geometry = Geometry.fit(X, present, seed, bar)
            views = [geometry.leading, *(k.view for m in geometry.mixtures for k in m)]
            rows = Coordinates(X).only(views if _is_held(X) else [])
            return geometry, rows.known, Coordinates(geometry.probe).only(views).known

        geometry, of_rows, of_probe = cache.stage("geometry", (present, seed), learn)
        rows, probe = Coordinates(X, of_rows), Coordinates(geometry.probe, of_probe)
        return cls(geometry, rows, probe, seed, metadata, [])

    def add_pairs(self, pairs: PairsLike, frame: Frame | None, cache: StageCache) -> None:
        """Add the slow functions of the user's pairs, kept from telling the nuisance ids apart."""
        penalty = NUISANCE_PENALTY if "nuisance" in self.metadata else None
        if pairs is None and penalty is None:
            return
        geometry, pairing = self.geometry, Pairing.of(pairs)
        basis = Basis(slow_functions(pairs=pairs, nuisance_penalty=penalty), by_direction=True)
        name = "slow functions of the pairs"
        self._add(View(name, basis, geometry.filled), replace(basis, frame=frame), cache)
        # Augmenters and a user's neighbours are defined on the columns as they were given.
        if pairs is None or not (pairing.augmenters or pairing.traces_neighbors):
            self._add(View(f"{name}, standardised", basis, geometry.standard), basis, cache)

    def add_bases(
        self, bases: Sequence[BaseEstimator], frame: Frame | None, cache: StageCache
    ) -> None:
        """Add the output of each of the user's transformers."""
        for number, transformer in enumerate(bases):
            basis = Basis(transformer, frame)
            self._add(View(f"bases[{number}]", basis, self.geometry.filled), basis, cache)

    def _add(self, view: View, basis: Basis, cache: StageCache) -> None:
        if reads_labels(basis.transformer):
            self.supervised.append((view, basis))
            return
        settings = basis, self.metadata, self.seed
        fit = partial(self._fitted, view, basis)
        view.function, self.probe.known[view], values = cache.stage(
            view.name, settings, fit, "geometry"
        )
        if values is not None:
            self.rows.known[view] = values
        self.geometry.mixtures += self.geometry.fitted(self.geometry.around(view), self.probe)

    def _fitted(self, view: View, basis: Basis) -> tuple[Basis, Matrix, Matrix | None]:
        """Return the fitted basis, its values on the probe, and those on a small pool."""
        assert view.source is not None
        X = self.rows.copy()[view.source]
        basis = basis.fitted(X, None, self.metadata, self.seed)
        return basis, basis(self.probe[view.source]), basis(X) if _is_held(X) else None


def _is_held(X: Matrix) -> bool:
    """Tell whether the pool is small enough for its views to be kept, and not found in chunks."""
    return X.shape[0] <= tuning.POOL_ROWS and X.size <= tuning.POOL_VALUES
