"""The fitted state of the transformers."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

from .._compute import device_is_present, on_device, own_threads, progress_bar, serial_if_small
from .._geometry import ColumnStep, View, graph_in
from .._input import Rows
from .._linalg import IdSample, IdSums, Moments
from .._storage import compact_within, stored_as
from .._typing import Array, Device
from .._utils import StageCache, without_underflow
from ..kernels import FeatureMap, Posterior
from ..pairs import Pairing
from . import _checks, _nuisance
from ._basis import Basis
from ._blend import BLENDED_COLUMNS, Blend
from ._drift import Coverage, Probe
from ._pool import Pool
from ._projection import Projection
from ._settings import Settings
from ._solvers import Solver


@stored_as("stream")
@dataclass(eq=False)
class Stream:
    """What `partial_fit` needs to go on. `compact` drops it."""

    #: The parameters that later chunks must keep.
    settings: Settings | None
    n_chunks: int = 0
    #: The sums over the chunks so far. A network does not keep them, since its features change.
    moments: Moments | None = None
    id_sums: IdSums | None = None
    id_sample: IdSample | None = None
    #: The column step of a blend, which is fitted to the moments' sample.
    blend_step: View | None = None
    #: Where the landmarks of each view lie, if that matters to later chunks.
    coverages: tuple[Coverage | None, ...] = ()
    #: Kept instead by a network, whose landmarks move with each chunk.
    first_chunk: Probe | None = None
    #: Kept instead by a graph: a sample of the rows and, after a chunk, an estimator with that
    #: call's parameters. It is fitted on the sample when a result is first needed.
    pool: Pool | None = None
    waiting: Any = None


@stored_as("fit")
@dataclass(eq=False)
class Fit:
    """What the stages of a fit found.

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
    stream: Stream | None
    #: The step under which held-out rows are paired. With None, one is fitted on those rows.
    column_step: View | None = None
    #: The precision of the moments, which is also enough for the output.
    dtype: str = "float64"
    #: The mean number of rows in a chunk, among which pairs were formed.
    chunk_rows: float = 0.0
    solved: Basis | None = None

    @property
    def basis(self) -> Basis:
        """The leading `n_components` columns."""
        if self.solved is None:
            self.solved = self.leading(self.solve(StageCache()))
        return self.solved

    @property
    def posterior(self) -> Any:
        """The `Posterior` of an exact kernel, or a graph's `NeighborTable`."""
        if self.features.family == "graph":
            return cast(View, graph_in(self.features)).source
        if not isinstance(self.features, Posterior):
            raise AttributeError("Only a fit with kernel='exact' has sources.")
        return self.features

    @property
    def running(self) -> Stream:
        """The stream, which a compact model lacks."""
        if self.stream is None:
            raise ValueError(
                "This model was made by `compact`, which drops what partial_fit needs to go on. "
                "Use the model from before `compact`, or start afresh with fit and no warm_start."
            )
        return self.stream

    def with_chunk(self, moments: Moments, rows: Rows) -> Self:
        """Return the unsolved fit that has the moments of a further chunk too."""
        stream, step = self.running, rows.column_step
        if stream.moments is not None:
            moments = stream.moments + moments
        blend_step = None if self.pairing.augmenters else step
        if self.solver.blend and moments.sample is not None and blend_step is None:
            blend_step = ColumnStep.fit(moments.sample.views)
        n_before = stream.n_chunks * (stream.moments is not None)
        return replace(
            self,
            stream=replace(
                stream, n_chunks=stream.n_chunks + 1, moments=moments, blend_step=blend_step
            ),
            column_step=step,
            dtype=moments.dtype,
            chunk_rows=(self.chunk_rows * n_before + len(rows)) / (n_before + 1),
            solved=None,
        )

    @without_underflow
    def solve(self, cache: StageCache) -> Basis:
        """Return every column that exists, after any blend."""
        stream, solver = self.running, self.solver
        settings = solver.method, solver.center, solver.regularization, solver.nuisance_penalty
        after = "feature map", "moments", "nuisance"
        basis = cache.stage("solve", settings, self._slow_functions, *after)
        if not solver.blend:
            return basis
        assert stream.moments is not None
        assert stream.blend_step is not None
        penalty_on = _nuisance.penalty_on(stream.id_sample, solver.nuisance_penalty)
        with (
            progress_bar("Blend", 1, solver.verbose, "stage") as bar,
            own_threads(),
            on_device(solver.device if device_is_present(solver.device) else None) as backend,
        ):
            blend = Blend(solver, stream.moments, stream.blend_step, self.seed, backend)
            basis = blend(basis, self.features, penalty_on, cache)
            bar.update()
        return basis

    def _slow_functions(self) -> Basis:
        """Solve the estimator's own eigenproblem, and say if the pairs make it useless."""
        features, moments, solver = self.features, self.running.moments, self.solver
        assert moments is not None
        _checks.check_pairs_differ(moments)
        penalty = _nuisance.penalty(self.running.id_sums, solver.nuisance_penalty)
        # A penalty rotates all columns, so it needs them all.
        n_wanted = BLENDED_COLUMNS if solver.blend and penalty is None else None
        with progress_bar("Eigenproblem", 1, solver.verbose, "stage") as bar:
            with serial_if_small(features.n_features):
                basis = solver(features, moments, penalty, n_wanted)
            bar.update()
        n_columns = features.n_features if len(basis) == n_wanted else len(basis)
        is_needed = solver.method == "slowest" and not (solver.blend or self.pairing.augmenters)
        _checks.report_weak_pairs(basis, features, moments, solver.center, is_needed, n_columns)
        can_tie = solver.can_tie(features)
        n_classes = _checks.count_classes(basis, features, moments, solver.center, can_tie)
        return replace(basis, n_classes=n_classes)

    def leading(self, basis: Basis) -> Basis:
        """Return the columns that were asked for, and warn if that cut is a poor one."""
        _checks.warn_of_cut(basis, self.solver.n_components, self.solver.center)
        return basis.select(slice(self.solver.n_components))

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
            allows_float32=self.dtype == "float32",
            # A model that was fitted on a GPU also serves on a machine that has none.
            device=device if device_is_present(device) else None,
        )

    def locate(self, rows: Rows, is_gram: bool) -> Rows:
        """Return held-out rows with what their neighbours are found in.

        A Gram matrix holds no kernel values among new rows, so their Nyström features serve.
        """
        X = self.features.whitened()(rows.X) if is_gram else rows.X
        return replace(rows, X=X, column_step=self.column_step, is_held_out=True)

    def compacted(self) -> Self:
        """Return the fit without what only `partial_fit` needs. The feature map is changed."""
        solved = self.basis
        compact_within([part.pairs for part in self.pairing.parts])
        self.features.compact()
        (solved.features or self.features).compact()
        return replace(self, stream=None, solved=solved)
