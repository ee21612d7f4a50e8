"""The methods of the three transformers whose pairs join rows of one matrix."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.metaestimators import available_if

from .._geometry import ColumnStep
from .._input import Rows, check_number, check_weights, gather_rows, is_dask
from .._typing import Array, MatrixLike
from .._utils import StageCache
from ..pairs import NeighborPairs, Pairing, PairsLike
from . import _dask
from ._base import F, Metadata, StagedTransformer
from ._blend import PLAIN_LANDMARKS
from ._checks import check_rows_vary
from ._projection import Projection
from ._solvers import Solver
from ._weighting import column_weights

#: The share of the plain geometry under blend="auto", if all pairs are a guess.
#: A graph measures its own.
AUTO_BLEND = 0.72

_METADATA = {"groups": True, "times": True, "node_ids": True}
_FIT_METADATA = _METADATA | {"sample_weight": False, "nuisance": True}


def _takes_chunks(estimator: ContrastiveTransformer) -> bool:
    if estimator.__sklearn_tags__().input_tags.pairwise:
        raise AttributeError(
            "kernel='precomputed' cannot be fitted in chunks, since a chunk holds no kernel values "
            "among its own rows. Use fit, or a named or callable kernel."
        )
    return True


class ContrastiveTransformer(StagedTransformer[F]):
    """A transformer that takes `pairs`, and hedges them by a `blend`."""

    __metadata_request__fit: ClassVar = _FIT_METADATA
    __metadata_request__partial_fit: ClassVar = _FIT_METADATA
    __metadata_request__score: ClassVar = _METADATA

    pairs: PairsLike
    #: A model that was stored without this parameter has no blend.
    blend: float | str = 0

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        node_ids: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        nuisance: ArrayLike | None = None,
    ) -> Self:
        """Find the ordered features.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, labelled or not.
        y : array-like of shape (n_samples,), default=None
            Labels, read only by `LabelPairs`. For a second view, use `TwoViewEigenbasis`.
        groups, times, node_ids : array-like of shape (n_samples,), default=None
            What the pair source needs to know about each row. They never change the method.
        sample_weight : array-like of shape (n_samples,), default=None
            The mass of each row: a weight of w counts as w copies, and 0 leaves the row out. The
            manual's page on pairs gives the weight of a pair under each source.
        nuisance : array-like of shape (n_samples,), default=None
            Ids of any type, such as subjects, batches or devices, that the features should not tell
            apart. They are read only under a `nuisance_penalty`, and may be missing for some rows.

        Returns
        -------
        self : object
            The fitted estimator. If the fit fails or is interrupted, it is left as it was.
        """
        given = {"y": y, "groups": groups, "times": times, "node_ids": node_ids}
        return self._run(X, given | {"nuisance": nuisance}, sample_weight, is_chunk=False)

    @available_if(_takes_chunks)
    def partial_fit(
        self,
        X: MatrixLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        node_ids: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        nuisance: ArrayLike | None = None,
    ) -> Self:
        """Add a chunk of rows.

        The graph of neighbours keeps a fair sample of all chunks, so their order does not matter.
        Under other kernels, the first chunk fixes the landmarks, the bandwidth and the exact
        kernel's sources, and a later chunk that lies outside them is refused. A change of
        `pairs`, the kernel, the landmarks, the blend or `random_state` is refused. The eigenproblem
        is solved when a result is next needed, with the parameters as they are during this call.

        A network trains for `max_steps` more steps. Its weights, optimizer and history carry on, as
        does an `LRScheduler`; the built-in schedules start again. Training changes every feature,
        so the components and the `nuisance` ids are taken from this chunk alone, which should be a
        fair sample. Neither kind uses `memory` here.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            A chunk of rows.
        y, groups, times, node_ids : array-like of shape (n_samples,), default=None
            As in `fit`.
        sample_weight : array-like of shape (n_samples,), default=None
            As in `fit`, and in the same unit for every chunk.
        nuisance : array-like of shape (n_samples,), default=None
            As in `fit`. In a closed form an id may span chunks, and a chunk may hold a single id.

        Returns
        -------
        self : object
            The estimator. A chunk that is refused leaves it as it was.
        """
        given = {"y": y, "groups": groups, "times": times, "node_ids": node_ids}
        return self._run(X, given | {"nuisance": nuisance}, sample_weight, is_chunk=True)

    def transform(self, X: MatrixLike) -> Array:
        """Return the ordered features of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Views, or clean rows if `n_transform_views` is set. A Dask array gives a lazy result.

        Returns
        -------
        features : ndarray of shape (n_samples, `n_components_`)
            Float32 for float32 input, otherwise float64.
        """
        fit = self._model()
        project = replace(self._output_map(fit), n_views=self._transform_views(fit.pairing))
        return self._project(project, self._checked(X))

    def score(
        self,
        X: MatrixLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        node_ids: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Measure on held-out pairs, without labels, how much of the pairs' structure is captured.

        The score is 2 E₊[k] − E[k²] for k = Σ max(λ, 0) f f' over the unweighted, centred columns.
        True eigenfunctions give Σ λ², and useless ones 0 or less. It always prefers weaker
        augmentation, so search the parameters of `pairs` with a supervised scorer only. The same
        holds for `nuisance_penalty`, since it rewards columns that identify the ids.

        E[k²] is taken between different rows. Under `GroupPairs` it is taken between different
        groups, so hold out whole groups, and several at a time.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Held-out rows, among which pairs are formed as in `fit`.
        y, groups, times, node_ids : array-like of shape (n_samples,), default=None
            As in `fit`.
        sample_weight : array-like of shape (n_samples,), default=None
            A pair weighs the geometric mean of its rows' weights.

        Returns
        -------
        score : float
            Higher is better.
        """
        fit = self._model()
        if is_dask(X):
            raise ValueError("score takes rows in memory. Pass a held-out part, as X.compute().")
        metadata = {"y": y, "groups": groups, "times": times, "node_ids": node_ids}
        rows = self._rows(X, fit.pairing, metadata, min_rows=2)
        return self._score(fit, rows, check_weights(sample_weight, len(rows)))

    def get_metadata_routing(self) -> MetadataRequest:
        """Get the metadata requests. An alias set for `fit` also serves `score`.

        So after `set_fit_request(groups="replicate")`, a search does not score on pairs made from
        its splitter's `groups`. An alias given to `set_score_request` takes precedence. The
        searches of scikit-learn 1.6 do not ask this method, and need the alias set for both.

        Returns
        -------
        routing : sklearn.utils.metadata_routing.MetadataRequest
            The requests of each method.
        """
        routing = super().get_metadata_routing()
        for name, alias in routing.fit.requests.items():
            if isinstance(alias, str) and routing.score.requests.get(name) is True:
                routing.score.add_request(param=name, alias=alias)
        return routing

    @property
    def blend_(self) -> float:
        """The share of the output that goes to the rows' plain geometry."""
        return self._model().solver.blend

    def _hedges(self) -> bool:
        return isinstance(self.blend, str)

    def _blend_share(self, pairing: Pairing, if_guessed: float = AUTO_BLEND) -> float:
        if not isinstance(self.blend, str):
            return check_number(self.blend, "blend", high=1)
        if self.blend != "auto":
            raise ValueError(f"blend must be 'auto' or a number in [0, 1]; got {self.blend!r}.")
        # Given pairs soon make the hedge needless, so it falls faster than the share of guesses.
        return float(if_guessed * pairing.guessed**2)

    def _solver_for(self, pairing: Pairing) -> Solver:
        """Return the solver of a new feature map, once the pairing has seen the rows."""
        n_plain = self.n_landmarks and min(max(self.n_landmarks, 2), PLAIN_LANDMARKS)
        return self._solver(self._blend_share(pairing), n_plain)

    def _output_map(self, fit: F) -> Projection:
        """Return the map from views to what `transform` gives."""
        return fit.projection(column_weights(fit.basis, self.weighting), self.device)

    def _fit_as_kernel(self, rows: Rows) -> None:
        """Fit on another estimator's rows, as its `kernel`."""
        if self.nuisance_penalty:
            raise ValueError(
                f"nuisance_penalty does not change the kernel of a {type(self).__name__}, which is "
                "all that is used here. Set it on the estimator that takes this one as `kernel`."
            )
        self.n_features_in_ = rows.X.shape[1]
        if rows.names is not None:
            self.feature_names_in_ = rows.names
        pairing = self._check_parameters()
        check_rows_vary(rows.X)
        rows = replace(rows, device=self._solver().device)
        cache = StageCache(self.memory, replace(rows, column_step=None))  # The key of a plain fit.
        links = self._links(pairing, rows, cache, None)
        fit = self._feature_map(links, cache, None)
        # The kernel of principal components is the blended one, which needs the moments.
        is_blended = fit.solver.blend and self._METHOD == "principal"
        self._fit = self._moments(fit, links, cache) if is_blended else fit

    def _check_parameters(self) -> Pairing:
        super()._check_parameters()
        pairing = Pairing.of(self.pairs)
        self._transform_views(pairing)
        self._blend_share(pairing)
        return pairing

    def _uses_labels(self, pairing: Pairing | None = None) -> bool:
        return (pairing or Pairing.of(self.pairs)).uses_labels

    def _rows(
        self,
        X: MatrixLike,
        pairing: Pairing,
        metadata: Metadata,
        sample_weight: ArrayLike | None = None,
        *,
        reset: bool = False,
        min_rows: int = 1,
    ) -> Rows:
        checked = _dask.check_lazily(X, self, reset=reset, min_rows=min_rows)
        if not self._uses_labels(pairing):
            metadata = {**metadata, "y": None}
        rows = gather_rows(checked, X, sample_weight, **metadata)
        if self.nuisance_penalty and "nuisance" in metadata:  # Only the fitting methods take it.
            rows.require("nuisance", self)
        return replace(rows, names=getattr(self, "feature_names_in_", None))

    def _default_for(self, name: str) -> object:
        return NeighborPairs() if name == "pairs" else super()._default_for(name)


def with_column_step(rows: Rows, cache: StageCache) -> Rows:
    """Return rows that hold points and are in memory with a column step, unless they have one."""
    if rows.column_step is not None or rows.is_kernel or is_dask(rows.X):
        return rows
    step = cache.stage("columns", len(rows), lambda: ColumnStep.fit(rows._with_weight().X))
    return replace(rows, column_step=step)
