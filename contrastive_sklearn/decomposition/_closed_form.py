"""The part of the two closed-form estimators that runs from a kernel to its moments."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metaestimators import available_if

from .._linalg import Moments
from .._utils import Matrix, all_or_nothing, check_integer, draw_seed, progress_bar, serial_if_small
from ..kernels import CentrePosterior, ExactPosterior, FeatureMap, Posterior
from ..pairs import Pairing, Part, Rows, SameRow
from . import _dask
from ._accumulate import MomentPass, default_views
from ._base import ContrastiveTransformer
from ._basis import Basis, count_classes
from ._features import KernelChoice
from ._learned import needs_labels
from ._model import Model

#: Past this many multiplications the moments are taken in float32, if the feature map allows it.
_FLOAT32_WORK = 4e9


def _takes_chunks(estimator: "ClosedFormTransformer") -> bool:
    if estimator.__sklearn_tags__().input_tags.pairwise:
        raise AttributeError(
            "kernel='precomputed' cannot be fitted in chunks, since a chunk holds no kernel values "
            "among its own rows. Use fit, or a named or callable kernel."
        )
    return True


class ClosedFormTransformer(ContrastiveTransformer):
    """An estimator whose feature map is fixed before the pairs are seen, so its moments add."""

    _ACCEPTS_DASK = True

    kernel: Any
    kernel_params: Any
    n_landmarks: int | None
    landmarks: Any
    n_views: int | None

    @abstractmethod
    def _decompose(self, moments: Moments, features: FeatureMap) -> Basis:
        """Solve the estimator's eigenproblem."""

    def _needs_cross(self, features: FeatureMap) -> bool:
        return True

    def _can_tie(self, features: FeatureMap) -> bool:
        """Tell whether invariance alone orders the columns, so that indicators of classes tie."""
        return isinstance(features, Posterior)

    @available_if(_takes_chunks)
    def partial_fit(
        self, X: Matrix, y: Any = None, groups: Any = None, times: Any = None, node_ids: Any = None
    ) -> Self:
        """Add the pairs within a chunk of rows.

        The first chunk fixes `pairs`, the landmarks, the bandwidth and the exact kernel's sources,
        so it should be a fair sample. The eigenproblem is solved when a result is next needed.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            A chunk of rows.
        y, groups, times, node_ids : array-like of shape (n_samples,), default=None
            As in `fit`.

        Returns
        -------
        self : object
            The estimator. A chunk that is refused leaves it as it was.
        """
        with all_or_nothing(self):
            pairing = self._check_parameters()
            is_first = not self.__sklearn_is_fitted__()
            pairing = pairing if is_first else self._state[0].pairing
            metadata = y, groups, times, node_ids
            min_rows = 2 if is_first and self.landmarks is None else 1
            rows = self._rows(X, pairing, *metadata, reset=is_first, min_rows=min_rows)
            if is_first:
                self._keep(self._start(rows, pairing, draw_seed(self.random_state)))
            else:
                model = self._state[0]
                assert model.moments is not None
                moments = model.moments + self._moments(model, rows, model.n_chunks)
                # The new pairs may link classes that were separate.
                model = replace(model, moments=moments, basis=None, n_classes=1)
                self._keep(replace(model, n_chunks=model.n_chunks + 1))
        return self

    def _fit_model(self, rows: Rows, pairing: Pairing, seed: int) -> Model:
        model = self._start(rows, pairing, seed)
        return self._solve(replace(model, n_classes=pairing.count_classes(rows)))

    def _kernel_model(self, rows: Rows, pairing: Pairing) -> Model:
        return self._start(rows, pairing, draw_seed(self.random_state))

    def _uses_labels(self, pairing: Pairing) -> bool:
        return pairing.uses_labels or needs_labels(self.kernel)

    def _start(self, rows: Rows, pairing: Pairing, seed: int) -> Model:
        """Return an unsolved model: a feature map chosen on the rows, and their moments."""
        choice, rng = self._choice(), np.random.default_rng(seed)
        rows = replace(rows, is_kernel=choice.named("precomputed"))
        if rows.is_kernel and (_dask.is_dask(rows.X) or len(rows) != rows.X.shape[1]):
            raise ValueError(
                "kernel='precomputed' needs the square Gram matrix of the training rows, in "
                f"memory or as a memmap; got shape {rows.X.shape}."
            )
        at_hand = rows
        if _dask.is_dask(rows.X):
            if hasattr(self.kernel, "gram") and not isinstance(self.kernel, FrozenEstimator):
                raise ValueError(
                    "An estimator given as `kernel` cannot be fitted on a Dask array. Fit it "
                    "first, and wrap it in FrozenEstimator."
                )
            at_hand = _dask.sample(rows, seed)
        pairing.fit(at_hand)
        if (sources := choice.choose_sources(at_hand, rng)) is not at_hand:
            rows = at_hand = sources
        with progress_bar("Feature map", 1, self.verbose, "stage") as bar:
            model = Model(pairing, choice.build(at_hand, pairing, rng), seed)
            bar.update()
        keeps_sources = isinstance(model.features, ExactPosterior)
        if not keeps_sources and at_hand is not rows:
            pairing.forget_rows()  # Or the sample would travel to every worker.
        model.moments = self._moments(model, rows, 0)
        if not keeps_sources:
            pairing.forget_rows()
        return model

    def _moments(self, model: Model, rows: Rows, chunk_number: int) -> Moments:
        features, pairing = model.features, model.pairing
        with_cross = self._needs_cross(features)
        if isinstance(features, CentrePosterior) and not with_cross:
            pairing = Pairing([Part(SameRow(), None, 1.0)])  # The rows are the views.
        n_views = self._count_views(len(rows), features) if pairing.augmenters else 1
        work = float(len(rows)) * n_views * features.n_features**2
        # Listed views make every expectation exact, which float32 would spoil.
        is_listed = any(part.views is not None for part in pairing.parts)
        is_single = features.allows_float32 and work > _FLOAT32_WORK and not is_listed
        task = MomentPass(
            features, with_cross, n_views, "float32" if is_single else "float64", self.device
        )
        seed = [model.seed, 3, chunk_number]
        if _dask.is_dask(rows.X):
            return _dask.moments(task, pairing, rows, seed, self.verbose)
        rng = np.random.default_rng(seed)
        return task.run(rows.X, pairing.links(rows, rng), rng, verbose=self.verbose)

    def _count_views(self, n_rows: int, features: FeatureMap) -> int:
        if self.n_views is not None:
            return self.n_views
        return default_views(n_rows, 8 if isinstance(features, ExactPosterior) else 1)

    def _solve(self, model: Model) -> Model:
        assert model.moments is not None
        with progress_bar("Eigenproblem", 1, self.verbose, "stage") as bar:
            with serial_if_small(model.features.n_features):
                basis = self._decompose(model.moments, model.features)
            bar.update()
        can_tie = self._can_tie(model.features)
        found = count_classes(basis, model.moments, model.features, self.center, can_tie)
        return replace(model, basis=basis, n_classes=max(model.n_classes, found))

    def _choice(self) -> KernelChoice:
        params = {} if self.kernel_params is None else self.kernel_params
        if not isinstance(params, Mapping):
            raise ValueError(f"kernel_params must be a dict or None; got {params!r}.")
        return KernelChoice(self.kernel, dict(params), self.n_landmarks, self.landmarks, self.pairs)

    def _check_parameters(self) -> Pairing:
        pairing = super()._check_parameters()
        for name in ("n_landmarks", "n_views"):
            if getattr(self, name) is not None:
                check_integer(getattr(self, name), name)
        self._choice().check(pairing)
        return pairing

    def _default_for(self, name: str) -> Any:
        return {} if name == "kernel_params" else super()._default_for(name)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags
