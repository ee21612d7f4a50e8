"""A space and a filter as a scikit-learn kernel."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.gaussian_process.kernels import Hyperparameter

from ..._input import check_choice
from ..._typing import Array, Matrix
from ..._utils import warn
from ...exceptions import KernelWarning
from .._filters import Filter, FilterLike, Heat, as_filter
from .._spaces.base import MAX_LISTED, Space, check_space
from .base import SpaceKernel


class DiffusionKernel(SpaceKernel):
    """The kernel k(x, y) = Σ g(μ_i) v_i(x) v_i(y), over the eigenpairs of a space's Laplacian.

    Pass it as `kernel=` to SVC, KernelRidge, KernelPCA, Nystroem, the Gaussian processes or the
    contrastive estimators, and search it with keys such as `kernel__filter__t`.

    Parameters
    ----------
    space : space
        Where the rows of X live, such as `Graph(adjacency)` or `Hamming(4)`.
    filter : filter or callable, default=None
        The non-negative function g of the eigenvalues. None means `Heat()`.
    normalize : "auto" or bool, default="auto"
        Divide by √(k(x, x) k(y, y)), for a diagonal of 1, which suits a model's default penalty.
        "auto" does so where `Heat()` has a diagonal beyond 1/30 to 30, except on a `Graph`.
    t_bounds : pair of float or "fixed", default=(1e-5, 1e5)
        The range in which a Gaussian process learns the `t` of `Heat`, or the `sigma` of
        `RegularizedLaplacian`. Where t is None and the space takes its dimension from X, it
        learns `Heat`'s `scale`, the multiple of the default time.

    Examples
    --------
    >>> from contrastive_sklearn.diffusion import Cycle, DiffusionKernel, Heat
    >>> DiffusionKernel(Cycle(6), Heat(0.5))([[0]], [[0], [3]]).round(4)
    array([[0.4658, 0.0163]])
    """

    def __init__(
        self,
        space: Space,
        filter: FilterLike = None,
        normalize: bool | str = "auto",
        *,
        t_bounds: Sequence[float] | str = (1e-5, 1e5),
    ) -> None:
        self.space = space
        self.filter = filter
        self.normalize = normalize
        self.t_bounds = t_bounds

    def norm(self, f: ArrayLike) -> float | Array:
        """Return the regulariser's norm √(f' K⁻¹ f) of a function on a graph.

        It is computed from 1 / g(μ), so K is never inverted. For `Heat` it is ‖exp(tL/2) f‖.

        Parameters
        ----------
        f : array-like of shape (n_nodes,) or (n_nodes, n_functions)
            Values at every node, in lexicographic order of the nodes' rows.

        Returns
        -------
        norm : float or ndarray of shape (n_functions,)
            Infinite where f has a part that the filter gives no weight.
        """
        space = self._domain()
        width = space._width()
        n = None if width is None else space._n_states(width)
        if width is None or n is None or n > space._max_norm_points:
            raise ValueError(
                f"norm needs a Graph, or a finite space of stated dimension with at most "
                f"{MAX_LISTED:,} points; got {space!r}."
            )
        f = np.asarray(f, dtype=float)
        if f.ndim not in (1, 2) or len(f) != n or not np.isfinite(f).all():
            raise ValueError(
                f"f must hold a finite value at each of the {n} nodes; got shape {f.shape}."
            )
        nodes, F = space._states(width), f.reshape(n, -1)
        g = self._settled(nodes)
        if self._normalizes(nodes):
            F = F * np.exp(space._log_diagonal(nodes, g) / 2)[:, None]
        squares = space._squared_norm(nodes, F, g)
        return np.sqrt(squares) if f.ndim == 2 else float(np.sqrt(squares[0]))

    def _domain(self) -> Space:
        return check_space(self.space)

    def _diagonal(self, A: Matrix) -> Array:
        g = self._settled(A)
        if self._normalizes(A):
            return np.ones(A.shape[0])
        return np.exp(self.space._log_diagonal(A, g))

    def _normalizes(self, A: Matrix) -> bool:
        """Decide by the space alone, so that a search over filters compares like with like."""
        if not isinstance(self.normalize, str):
            return self.normalize
        log_scale = self.space._log_scale(A, Heat()._on(self.space, A.shape[1]))
        return log_scale is not None and abs(log_scale) > np.log(30)

    def _settled(self, A: Matrix) -> Filter:
        check_choice(self.normalize, "normalize", (False, True, "auto"))
        return as_filter(self.filter)._on(self.space, A.shape[1])

    def _gram(self, A: Matrix, B: Matrix, quiet: bool) -> Array:
        g, normalize = self._settled(A), self._normalizes(A)
        if not normalize and (log_scale := self.space._log_scale(A, g)) is not None:
            _check_scale(log_scale / np.log(10), quiet)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            K = self.space._kernel(A, B, g, normalize)
        if not np.isfinite(K.sum()):
            raise ValueError(
                f"The kernel of {g!r} is not finite on this {type(self.space).__name__}. Rescale "
                "the filter or the data, so that its weights are neither all zero nor enormous. "
                "If k(x, x) is zero at some point, give the eigenvalue 0 a positive weight, or use "
                "normalize=False."
            )
        if not quiet:
            self.space._warn_if_unresolved(g)
        return K

    def _tunable(self) -> tuple[str, float] | None:
        """Return the name and value of the filter's parameter that a Gaussian process learns."""
        return as_filter(self.filter)._tunable(self.space, self._domain()._width())

    @property
    def hyperparameters(self) -> list[Hyperparameter]:
        """The specification of the filter's one learnable parameter, if it has one."""
        if (tunable := self._tunable()) is None:
            return []
        bounds = self.t_bounds
        if isinstance(bounds, str):
            is_valid = bounds == "fixed"
        else:
            is_valid = np.shape(bounds) == (2,) and 0 < bounds[0] <= bounds[1]
        if not is_valid:
            raise ValueError(
                f"t_bounds must be 'fixed' or a positive pair (low, high); got {bounds!r}."
            )
        return [Hyperparameter(f"filter__{tunable[0]}", "numeric", bounds)]

    @property
    def theta(self) -> Array:
        """The logarithm of the learnable parameter, in an array of length 0 or 1."""
        tunable = self._tunable()
        return np.log([] if tunable is None or self.hyperparameters[0].fixed else [tunable[1]])

    @theta.setter
    def theta(self, theta: Array) -> None:
        if len(theta) != self.n_dims:
            raise ValueError(f"theta must have {self.n_dims} entries; got {len(theta)}.")
        tunable = self._tunable()
        if len(theta) and tunable is not None:
            # The filter is copied, because the user or other kernels may hold the same object.
            filter = clone(as_filter(self.filter))
            reset = {"scale": 1.0} if tunable[0] == "t" else {}
            self.filter = filter.set_params(**reset, **{tunable[0]: float(np.exp(theta[0]))})

    def _default_for(self, name: str) -> Filter | None:
        return Heat() if name == "filter" else None


def _check_scale(log10_diagonal: float, quiet: bool) -> None:
    """Refuse a diagonal near the limits of floating point, and warn about a tiny one."""
    message = f"The kernel's diagonal is about 1e{log10_diagonal:+.0f}, "
    remedy = "Pass normalize=True for a diagonal of 1."
    if log10_diagonal > 290 or (-np.inf < log10_diagonal < -290 and not quiet):
        raise ValueError(f"{message}which floating point cannot work with. {remedy}")
    if -np.inf < log10_diagonal < -20 and not quiet:
        warn(f"{message}so any usual penalty will swamp it. {remedy}", KernelWarning)
