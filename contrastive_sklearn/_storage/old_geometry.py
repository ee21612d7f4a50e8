"""Converters of the views, kernels and feature maps that formats 1 and 2 stored."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .records import State, build, converts


def _linear(source: object, factors: object = None, **steps: object) -> Any:
    return build("linear", source=source, factors=factors, **steps)


def _step(**fields: object) -> Any:
    return build("column_step", **{"bounds": np.empty((3, 0)), "tails": {}, **fields})


def _kernel(view: object, shape: object, **fields: object) -> Any:
    return build("kernel", **{"view": view, "shape": shape, "params": {}, **fields})


def _sum(mixture: dict[Any, float], landmarks: dict[Any, Any], **fields: object) -> Any:
    kernels, shares, views = list(mixture), list(mixture.values()), list(landmarks)
    fields |= {"views": views, "landmarks": list(landmarks.values())}
    return build("kernel_sum", kernels=kernels, shares=shares, **fields)


@converts("named_kernel", "precomputed", "side", "either_view", "partners", "blend", "nuisance")
@converts("probe", "few_label_frame", "direction", "neural.solver", "neural.projection_kernel")
@converts("rayleigh_ritz", "principal_components", "canonical_correlation", "few_label_residuals")
@converts("contrasts", "splines", "triangles", "mixture_table")
def _part(old: Any) -> object:
    return old  # It is read by the converter of what holds it.


@converts("search_space")
def _search_space(old: Any) -> object:
    columns = getattr(old, "columns", None)
    return _linear(None, old.axes, shift=old.mean, columns=columns, is_unit=old.by_angle)


@converts("gaussian")
def _gaussian(old: Any) -> object:
    """The table held the landmarks about the origin, times 2√γ, beside two further columns."""
    view = _linear(None, np.array(old.gamma**0.5), shift=old.origin)
    return _sum({_kernel(view, "Gaussian", width=1.0): 1.0}, {view: old.table[:, :-2] / 2})


@converts("kernel_function")
def _function(old: Any) -> object:
    function, view = old.function, getattr(old, "embed", None)
    if isinstance(view, partial):  # Format 1 embedded by a function of a feature map and a root.
        view = build("whitened", 2, features=view.args[0], root=view.args[2])
    kind = getattr(function, "kind", None)
    function = old.embed.gram if kind == "neural.projection_kernel" else function
    shape, params = (function.name, function.params) if kind == "named_kernel" else (function, {})
    return _sum({_kernel(view, shape, params=params): 1.0}, {view: old.points})


@converts("plain_geometry")
def _plain_geometry(old: Any) -> object:
    """Its rows were measured in radii. Empty columns counted only in the rows' lengths."""
    points, origin, columns = old.points.astype(float), old.origin, getattr(old, "columns", None)
    is_sparse = sparse.issparse(points)
    points = points if is_sparse else points * old.radius + origin
    # The width of X is not known here, so the estimator's converter calls `widen`.
    state = {"allows_float32": getattr(old, "allows_float32", False), "used": columns}
    view, origin = _linear(None, np.array(1 / old.radius)), origin / old.radius
    kernels = [
        _kernel(view, "linear", width=1.0, origin=origin),
        _kernel(view, "Gaussian", width=old.widths[0] / old.radius**2, origin=origin),
    ]
    if (ranks := old.ranks) is not None:
        ranks.source = _linear(None, columns=columns)
        shape = "city-block" if old.is_cityblock else "exponential"
        kernels += [
            _kernel(ranks, "linear"),
            _kernel(ranks, shape, width=old.widths[1], floor=1e-6),
        ]
    return _sum(dict(zip(kernels, old.weights, strict=True)), {None: points}, **state)


def widen(kernels: Any, width: int) -> None:
    """Give each plain geometry within a view the columns that were empty in its rows."""
    if kernels is None:
        return
    inner = [getattr(kernels, "source", None), *getattr(kernels, "parts", ())]
    for view in inner + [kernel.view for kernel in getattr(kernels, "kernels", ())]:
        widen(view, width)
    if (columns := vars(kernels).pop("used", None)) is None:
        return
    places = np.arange(len(columns)), columns
    spread = sparse.csr_array((np.ones(len(columns)), places), shape=(len(columns), width))
    kernels.landmarks = [sparse.csr_array(kernels.landmarks[0]) @ spread]
    products, gaussian = kernels.kernels[:2]
    products.origin = gaussian.origin = products.origin @ spread


@converts("nystrom")
def _nystrom(old: Any) -> object:
    state = vars(old)
    source = state["kernel"]
    if getattr(source, "kind", None) == "precomputed":
        source = _linear(None, columns=source.columns)
    elif not hasattr(source, "used"):  # A plain geometry had a precision of its own.
        source.allows_float32 = old.allows_float32
    family = (
        "learned" if state.get("is_learned") else "linear" if state.get("is_linear") else "kernel"
    )
    names = state.keys() & {"n_features", "shift", "allows_float32", "resolution"}
    same = {name: state[name] for name in names}
    tables = {"at_landmarks": old._at_landmarks, "kept": old._kept}
    return build("nystrom", source=source, family=family, **same, **tables)


@converts("positive_part")
def _positive_part(old: Any) -> object:
    return _linear(old.kernel, old.whitener)


@converts("columns")
def _columns(old: Any) -> object:
    family = "linear" if getattr(old, "is_linear", False) else "kernel"
    source = getattr(old, "embed", None)
    return build("span", source=source, shift=old.shift, n_features=old.n_features, family=family)


@converts("whitened")
def _whitened(old: Any) -> object:
    factors = 1 / old.root if old.root.ndim == 1 else np.linalg.inv(old.root).T
    shift = -old.features.shift if np.any(old.features.shift) else None
    return _linear(old.features, factors, shift=shift)


@converts("neural.features")
def _learned(old: Any) -> object:
    features = view = old.inner
    if hasattr(features, "kept"):
        view = features.source.views[0]
    view.source, features.family = _linear(old.embed, columns=slice(old.width)), "learned"
    return features


def _joined(parts: list[Any], **state: object) -> object:
    shift = np.concatenate([part.shift for part in parts])
    return build("joined", parts=parts, shift=shift, n_features=len(shift), **state)


@converts("blended")
def _blended(old: Any) -> object:
    parts = [old.plain]
    for direction in old.directions:
        slow = _linear(direction.features or old.plain, direction.coef, offset=direction.offset)
        size, source = len(direction.offset), _linear(slow, is_unit=True)
        parts.append(build("span", source=source, shift=np.zeros(size), n_features=size))
    return _joined(parts, sides=None, weights=old.weights)


@converts("both_views")
def _both_views(old: Any) -> object:
    sides = []
    for side in old.sides:
        shift = None if side.is_sparse else np.zeros(side.stop - side.start)
        sides.append(_linear(None, shift=shift, columns=slice(side.start, side.stop)))
    precision = {"allows_float32": old.allows_float32, "resolution": old.resolution}
    return _joined(old.maps, sides=sides, weights=np.ones(2), **precision)


@converts("neural.standardize")
def _standardize(old: Any) -> object:
    """Values beyond ±limit were replaced by ±edge."""
    state: State = dict(vars(old))
    edge, limit, n = state.pop("edge", 0), state.pop("limit", None), len(old._buffers["mean"])
    if limit is not None:
        beyond = np.nextafter(limit, np.inf)
        knots = np.array([[-beyond, -limit, limit, beyond], [-edge, -limit, limit, edge]])
        state["step"] = _step(
            bounds=_bounds(np.full(n, -limit), limit), tails=dict.fromkeys(range(n), knots)
        )
    return build("neural.standardize", **state)


def _bounds(low: Any, high: Any) -> Any:
    """Return the bounds at which a column step clips."""
    return np.array(np.broadcast_arrays(low, high, 1e-300))


@converts("few_label_filled")
def _filled(old: Any) -> object:
    return _step(fill=old.medians)


@converts("few_label_table")
def _table(old: Any) -> object:
    origin = np.r_[old.medians, np.zeros(len(old.flagged))]
    return _step(kept=old.varied, fill=old.medians, flagged=old.flagged, origin=origin)


@converts("few_label_standardized")
def _standardized(old: Any) -> object:
    return _step(scale=old.scale, bounds=_bounds(old.low / old.scale, old.high / old.scale))


@converts("few_label_shortened")
def _shortened(old: Any) -> object:
    return _step(scale=np.array(old.radius), radius=1.0)


@converts("few_label_linear")
def _factors(old: Any) -> object:
    return _linear(None, old.factors)


@converts("few_label_basis")
def _transformed(old: Any) -> object:
    view = build("transformed", transformer=old.transformer)
    if old.frame:
        view.names, view.library = np.array(old.frame.names, object), old.frame.library
    return _linear(view, is_unit=True) if old.by_direction else view


@converts("few_label_view")
def _view(old: Any) -> object:
    """A view was a function of its source. Now the function, or its own source, reads that."""
    view = copy(old.function)
    (view.source or view).source, view.name = old.source, old.name
    return view


@converts("few_label_kernel")
def _few_label_kernel(old: Any) -> object:
    return _kernel(old.view, old.shape, width=old.width * (old.shape != "linear"), scale=old.scale)


@converts("few_label_expansion")
def _expansion(old: Any) -> object:
    centres = {kernel.view: Z for kernel, Z in zip(old.kernels, old.centres, strict=True)}
    old.kernels = _sum(dict(zip(old.kernels, old.shares, strict=True)), centres)
    return old  # It is read by the converter of the model.
