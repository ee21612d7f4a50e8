"""The label-free stages of a fit, each of which `memory=` can keep."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from .._compute import ProgressBar
from .._geometry import Coordinates, Transformed, View
from .._typing import Array, Matrix
from .._utils import StageCache, reads_labels, warn
from ..exceptions import PairsWarning
from ..pairs import NoSignalError, Pairing, PairsLike
from ._bases import Unfitted, slow_functions
from ._geometry import POOL_ROWS, POOL_VALUES, Geometry

#: The `nuisance_penalty` of the slow functions, when `nuisance` is given.
NUISANCE_PENALTY = 20.0

#: The column names and the library of the user's data frame, on which a basis may rely.
Frame: TypeAlias = tuple[Array | None, str | None]


@dataclass
class Pool:
    """The rows of a fit, with all that is known of them before the labels are read."""

    geometry: Geometry
    rows: Coordinates
    #: The geometry's probe rows.
    probe: Coordinates
    seed: int
    metadata: dict[str, Array]
    device: str | None
    #: The bases that wait for labels.
    supervised: list[Unfitted] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        X: Matrix,
        metadata: dict[str, Array],
        seed: int,
        cache: StageCache,
        bar: ProgressBar,
        device: str | None,
    ) -> Self:
        """Return the pool with the views that every model has."""
        weights = metadata.get("sample_weight")
        present = None if weights is None or weights.all() else np.flatnonzero(weights)

        def learn() -> tuple[Geometry, dict[View, Matrix], dict[View, Matrix]]:
            geometry = Geometry.fit(X, present, seed, bar, device)
            views = [geometry.leading, *(k.view for m in geometry.mixtures for k in m)]
            rows = Coordinates(X).only(views if _is_held(X) else [])
            return geometry, rows.known, Coordinates(geometry.probe).only(views).known

        geometry, of_rows, of_probe = cache.stage("geometry", (present, seed), learn)
        rows, probe = Coordinates(X, of_rows), Coordinates(geometry.probe, of_probe)
        return cls(geometry, rows, probe, seed, metadata, device)

    def add_pairs(self, pairs: PairsLike, frame: Frame, cache: StageCache) -> None:
        """Add the slow functions of the user's pairs, kept from telling the nuisance ids apart."""
        penalty = NUISANCE_PENALTY if "nuisance" in self.metadata else None
        if pairs is None and penalty is None:
            return
        geometry, pairing = self.geometry, Pairing.of(pairs)
        name = "slow functions of the pairs"
        basis = slow_functions("rbf", pairs=pairs, nuisance_penalty=penalty, device=self.device)
        self._add(Unfitted(name, Transformed(basis, geometry.filled, *frame), True), cache)
        # Augmenters and a user's neighbours are defined on the columns as they were given.
        if pairs is None or not (pairing.augmenters or pairing.joins("neighbors")):
            view = Transformed(basis, geometry.standard)
            self._add(Unfitted(f"{name}, standardised", view, True), cache)

    def add_bases(self, bases: Sequence[BaseEstimator], frame: Frame, cache: StageCache) -> None:
        """Add the output of each of the user's transformers."""
        for number, transformer in enumerate(bases):
            view = Transformed(transformer, self.geometry.filled, *frame)
            self._add(Unfitted(f"bases[{number}]", view), cache)

    def _add(self, unfitted: Unfitted, cache: StageCache) -> None:
        if reads_labels(unfitted.view.transformer):
            self.supervised.append(unfitted)
            return

        def fit() -> tuple[BaseEstimator, Matrix, Matrix | None]:
            """Return the transformer, its values on the probe, and those on a small pool."""
            rows = self.rows.copy()
            fitted = unfitted.fit(rows[unfitted.view.source], None, self.metadata, self.seed)
            view = unfitted.with_fitted(fitted)
            return fitted, self.probe.copy()[view], rows[view] if _is_held(rows.X) else None

        settings = replace(unfitted.view, source=None), self.metadata, self.seed
        try:
            fitted, on_probe, on_rows = cache.stage(unfitted.name, settings, fit, "geometry")
        except NoSignalError as error:
            warn(f"The {unfitted.name} are left out. {error}", PairsWarning)
            return
        view = unfitted.with_fitted(fitted)
        self.probe.known[view] = on_probe
        if on_rows is not None:
            self.rows.known[view] = on_rows
        self.geometry.mixtures += self.geometry.around(view, self.probe)


def _is_held(X: Matrix) -> bool:
    """Tell whether the pool is small enough for its views to be kept, and not found in chunks."""
    return X.shape[0] <= POOL_ROWS and X.size <= POOL_VALUES
