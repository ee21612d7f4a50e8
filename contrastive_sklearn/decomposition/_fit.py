"""The fitted state of the three transformers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from .._linalg import Moments
from .._storage import compact_within, stored_as
from .._utils import (
    Array,
    Device,
    Rows,
    StageCache,
    device_is_present,
    own_threads,
    progress_bar,
    serial_if_small,
    tuning,
)
from ..kernels import FeatureMap, Posterior
from ..pairs import Pairing
from . import _checks
from ._basis import Basis
from ._blend import Blend
from ._drift import Coverage, Probe, note_drift
from ._nuisance import Nuisance
from ._projection import Projection
from ._settings import Settings, refuse_changes
from ._solvers import Solver


@stored_as("fit")
@dataclass(eq=False)
class Fit:
    """What the stages of a fit found, and the settings under which they found it.

    A transformer holds one `Fit`, and `fit` and `partial_fit` replace it by another. So a reader
    in another thread sees either the old one or the new one, and cannot undo the change.

    A `Fit` is never changed, with one exception. After `partial_fit` the eigenproblem is solved on
    first use, and `solved` keeps the result. That depends only on the other fields, so it does not
    matter when it is computed.
    """

    pairing: Pairing
    features: FeatureMap
    seed: int
    solver: Solver
    n_components: int
    #: Kept for `partial_fit` to add to, except by networks and by `compact`.
    moments: Moments | None = None
    #: The precision of the moments, which is also enough for the output.
    dtype: str = "float64"
    n_chunks: int = 0
    #: The mean number of rows in a chunk, among which pairs were formed.
    chunk_rows: float = 0.0
    blend: Blend | None = None
    verbose: bool = False
    is_compact: bool = False
    solved: Basis | None = None
    #: Kept as long as the moments are, if some chunk was fitted with a `nuisance_penalty`.
    nuisance: Nuisance | None = None
    nuisance_penalty: float = 0.0
    #: The parameters that later chunks must keep.
    settings: Settings | None = None
    #: Where the landmarks of each view lie, if that matters to later chunks.
    coverages: tuple[Coverage | None, ...] = ()
    #: Kept instead by a network, whose landmarks move with each chunk.
    first_chunk: Probe | None = None
    #: The largest share of a chunk that lay outside the landmarks, if more than chance explains.
    drift: float = 0.0

    @property
    def basis(self) -> Basis:
        """The leading `n_components` columns."""
        if self.solved is None:
            self.solved = self.leading(self.blended(self.solve(), StageCache()))
        return self.solved

    @property
    def posterior(self) -> Posterior:
        """The feature map, which must be that of an exact kernel."""
        if not isinstance(self.features, Posterior):
            raise AttributeError("Only a fit with kernel='exact' has sources.")
        return self.features

    def continued(self, owner: str, settings: Settings) -> Self:
        """Return the fit for `partial_fit` to go on from, if it is whole and has these settings."""
        if self.is_compact:
            raise ValueError(
                f"This {owner} was made by `compact`, which drops what partial_fit "
                "needs to go on. Use the model from before `compact`, or start afresh with fit "
                "and no warm_start."
            )
        refuse_changes(self.settings, settings)
        return self

    def watching(self, *views: Probe) -> Self:
        """Return the fit after comparing each view of a later chunk with its landmarks."""
        found = [
            (None, 0.0) if coverage is None else coverage.after(probe)
            for coverage, probe in zip(self.coverages, views, strict=True)
        ]
        coverages, shares = zip(*found, strict=True)
        what = f"chunk {self.n_chunks + 1} lies outside the landmarks, which the first chunk fixed"
        return replace(self, coverages=coverages, drift=note_drift(self.drift, max(shares), what))

    def succeeding(self, earlier: "Fit | None", chunk: Probe, settings: Settings) -> Self:
        """Return a fit on one chunk alone, after comparing the first chunk with its landmarks."""
        if earlier is None or earlier.first_chunk is None:
            return replace(self, settings=settings, first_chunk=chunk)
        share = Coverage.of(chunk).after(earlier.first_chunk)[1]
        what = "the first chunk lies outside the landmarks, which come from the latest chunk alone"
        drift = note_drift(earlier.drift, share, what, "Make each chunk a fair sample of the rows.")
        return replace(self, settings=settings, first_chunk=earlier.first_chunk, drift=drift)

    def with_chunk(self, moments: Moments, n_rows: int) -> Self:
        """Return the unsolved fit that has the moments of a further chunk too."""
        moments = moments if self.moments is None else self.moments + moments
        n_chunks = self.n_chunks + 1
        chunk_rows = (self.chunk_rows * self.n_chunks + n_rows) / n_chunks
        return replace(
            self,
            moments=moments,
            dtype=moments.dtype,
            n_chunks=n_chunks,
            chunk_rows=chunk_rows,
            solved=None,
        )

    def solve(self) -> Basis:
        """Return every column that exists, and warn if the pairs make them useless."""
        features, moments, solver = self.features, self.moments, self.solver
        assert moments is not None
        _checks.check_pairs_differ(moments)
        strength = self.nuisance_penalty
        penalty = self.nuisance.penalty(strength) if self.nuisance and strength else None
        if self.blend and penalty is None:  # A penalty rotates all columns.
            solver = replace(solver, n_wanted=tuning.BLENDED_COLUMNS)
        with progress_bar("Eigenproblem", 1, self.verbose, "stage") as bar:
            with serial_if_small(features.n_features):
                basis = solver(features, moments, penalty)
            bar.update()
        _checks.warn_of_weak_pairs(basis, features, moments, solver)
        can_tie = solver.can_tie(features)
        n_classes = _checks.count_classes(basis, features, moments, solver.center, can_tie)
        return replace(basis, n_classes=n_classes)

    def blended(self, slow: Basis, cache: StageCache) -> Basis:
        """Return every column of the blend of these functions with the plain geometry."""
        if self.blend is None:
            return slow
        assert self.moments is not None
        penalty_on = None
        if self.nuisance and self.nuisance_penalty:
            penalty_on = partial(self.nuisance.penalty_on, strength=self.nuisance_penalty)
        with (
            progress_bar("Blend", 1, self.verbose, "stage") as bar,
            own_threads(self.blend.n_landmarks),
        ):
            basis = self.blend(slow, self.features, self.moments, self.solver, cache, penalty_on)
            bar.update()
        return basis

    def leading(self, basis: Basis) -> Basis:
        """Return the columns that were asked for, and warn if that cut is a poor one."""
        _checks.warn_of_cut(basis, self.n_components, self.solver.center)
        if self.features.is_linear and self.blend is None:
            _checks.warn_of_loud_noise(basis, self.n_components)
        return basis.select(slice(self.n_components))

    def projection(self, weights: Array, device: Device, centred: bool = False) -> Projection:
        """Return the map from views to the columns times `weights`."""
        basis = self.basis
        offset = basis.offset + basis.mean if centred else basis.offset
        return Projection(
            self.pairing,
            basis.features or self.features,
            basis.coef * weights,
            offset * weights,
            self.seed,
            allows_float32=self.dtype == "float32" and not self.blend,
            # A model that was fitted on a GPU also serves on a machine that has none.
            device=device if device_is_present(device) else None,
        )

    def locate(self, rows: Rows) -> Rows:
        """Return new rows in the coordinates in which their neighbours are found."""
        return replace(rows, X=self.features.coordinates(rows.X), is_held_out=True)

    def compacted(self) -> Self:
        """Return the fit without what only `partial_fit` needs. The feature map is changed."""
        solved = self.basis
        compact_within([part.pairs for part in self.pairing.parts])
        self.features.compact()
        (solved.features or self.features).compact()
        small = replace(self, moments=None, nuisance=None, is_compact=True, solved=solved)
        return replace(small, settings=None, coverages=(), first_chunk=None)
