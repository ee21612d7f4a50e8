"""Converters of the fitted state of transformers and augmenters, as formats 1 and 2 stored it."""

from typing import Any

import numpy as np

from .old_geometry import widen
from .records import State, build, converts

_METHODS = {
    "rayleigh_ritz": "slowest",
    "neural.solver": "sorted",
    "principal_components": "principal",
    "canonical_correlation": "canonical",
}


@converts("fit", "neural.fit")
def _fit(old: Any) -> object:
    """Fields that the format gained later may be absent."""
    state, get = vars(old), vars(old).get
    blend, nuisance, first = get("blend"), get("nuisance"), get("first_chunk")
    solver = build(
        "solver",
        method=_METHODS[old.solver.kind],
        center=old.solver.center,
        regularization=getattr(old.solver, "regularization", 0.0),
        nuisance_penalty=get("nuisance_penalty", 0.0),
        blend=blend.share if blend else 0.0,
        n_plain=blend.n_landmarks if blend and not getattr(blend, "follows_rows", False) else None,
        n_components=old.n_components,
        verbose=old.verbose,
    )
    # These formats had no column step. A blend only centred dense rows.
    views: Any = getattr(getattr(old.moments, "sample", None), "views", None)
    is_dense = isinstance(views, np.ndarray)
    blend_step = build("linear", shift=np.median(views, axis=0) if is_dense else None)
    stream = build(
        "stream",
        settings=get("settings"),
        n_chunks=old.n_chunks,
        moments=old.moments,
        id_sums=nuisance and nuisance.sums,
        id_sample=nuisance and nuisance.sample,
        blend_step=blend_step,
        coverages=get("coverages", ()),
        first_chunk=first and (first.views, first.units),
    )
    same = "pairing features seed dtype chunk_rows solved net embedders invariance"
    fields = {name: state[name] for name in same.split() if name in state}
    fields["column_step"] = build("linear")
    return build(old.kind, solver=solver, stream=None if old.is_compact else stream, **fields)


@converts("ContrastiveTransformer")
def _transformer(state: State) -> None:
    if (fit := state.get("_fit")) is None:
        return
    # A stream fixed the share of its blend, and now fixes the parameter.
    if fit.stream and fit.stream.settings and fit.stream.settings.pop("blend_", None) is not None:
        fit.stream.settings["blend"] = state.get("blend", 0)
    if state["pairs"] is None and fit.stream and "pairs__mutual" in (fit.stream.settings or {}):
        fit.stream.settings["pairs__mutual"] = "auto"  # The default has a new name.
    for features in (fit.features, fit.solved and fit.solved.features):
        widen(features, state["n_features_in_"])


@converts("ListedPairs")
def _listed_pairs(state: State) -> None:
    if state.pop("_joins_neighbors", False):
        state["_filled"] = 1.0


@converts("TwoViewEigenbasis")
def _two_views(state: State) -> None:
    if (fit := state.get("_fit")) is None:
        return
    fit.pairing.parts[0].pairs = build("same_row", augmenter=None)
    state["_sides"] = fit.features.sides
    if fit.solved is not None:
        fit.solved.features = None


@converts("column_view", "likelihood_adapter")
def _renamed(old: Any) -> object:
    return build("lazy_columns" if old.kind == "column_view" else "augmenter_adapter", **vars(old))


@converts("MultinomialSampling")
def _multinomial_sampling(state: State) -> None:
    state["_table"] = {}
