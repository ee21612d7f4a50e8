"""The positive-pair Markov chain of a finite problem, solved exactly."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from sklearn.utils import Bunch

from .._compute import as_generator, check_fits_in_memory
from .._input import check_ids, check_integer
from .._linalg import fix_signs
from .._typing import Array, MatrixLike, Seed
from ..augment import FiniteAugmenter


class PositivePairChain:
    """The chain that steps from a view to a source that could have made it, and on to a new view.

    Views that never occur keep their place in every array, with zeros, and have no eigenfunction.

    Parameters
    ----------
    p_source : array-like of shape (n_sources,)
        The probabilities p(x), which sum to 1.
    transition : {array-like, sparse matrix} of shape (n_sources, n_views)
        The probabilities p(a|x), in rows that sum to 1.

    Attributes
    ----------
    p_source, transition : ndarray
        The checked arguments.
    marginal : ndarray of shape (n_views,)
        p(a), the chain's stationary distribution.
    joint : ndarray of shape (n_views, n_views)
        p(a, b) = Σ p(x) p(a|x) p(b|x).
    kernel : ndarray of shape (n_views, n_views)
        K(a, b) = p(a, b) / (p(a) p(b)) = Σ λ f(a) f(b).
    posterior : ndarray of shape (n_views, n_sources)
        p(x|a).
    classes : ndarray of shape (n_views,)
        The communicating class of each view, from 0, or -1 for a view that never occurs.
    n_classes : int
        The number of classes, which is the number of eigenvalues equal to 1.

    Examples
    --------
    >>> from contrastive_sklearn.diagnostics import PositivePairChain
    >>> chain = PositivePairChain([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]])
    >>> chain.eigenvalues.round(2)
    array([1.  , 0.64])
    >>> round(chain.discrepancy([1, -1]), 2)
    0.72
    """

    def __init__(self, p_source: ArrayLike, transition: MatrixLike) -> None:
        table = FiniteAugmenter(transition).fit([[0]]).transition_
        check_fits_in_memory(
            48.0 * table.shape[1] * max(table.shape),
            f"A chain on {table.shape[1]:,} views",
            "Use ContrastiveKernelPCA with a FiniteAugmenter, which works among the sources.",
        )
        self.p_source = _check_distribution(p_source, table.shape[0])
        self.transition: Array = table.toarray()
        together = self.p_source[:, None] * self.transition
        self.marginal: Array = together.sum(axis=0)
        occurs = self.marginal > 0
        divisor = np.where(occurs, self.marginal, 1)
        self.posterior: Array = (together / divisor).T
        joint = together.T @ self.transition
        self.joint: Array = (joint + joint.T) / 2
        self.kernel: Array = self.joint / divisor / divisor[:, None]

        # Classes are read from the graph of sources and views, because an entry of `joint` is a
        # product that can underflow to zero.
        possible = sparse.csr_array(together > 0)
        graph = sparse.block_array([[None, possible.T], [possible, None]])
        labels = connected_components(graph, directed=False)[1][: len(occurs)]
        self.classes: Array = np.full(len(occurs), -1)
        self.classes[occurs] = np.unique(labels[occurs], return_inverse=True)[1]
        self.n_classes = int(self.classes.max()) + 1

    @property
    def eigenvalues(self) -> Array:
        """λ of shape (n_components,), falling from 1, with one for each view that can occur."""
        return self._solution[0]

    @property
    def eigenfunctions(self) -> Array:
        """Columns f of shape (n_views, n_components), orthonormal under p(a); the first is 1."""
        return self._solution[1]

    @cached_property
    def _solution(self) -> tuple[Array, Array]:
        occurs = self.marginal > 0
        root = np.sqrt(self.marginal[occurs])
        # The functions with λ = 1 span the indicators of the classes. They are built directly, with
        # the constant first, and moved to λ = −1 in the eigenproblem so that they can be dropped.
        known = root[:, None] * (self.classes[occurs, None] == np.arange(self.n_classes))
        known = linalg.qr(np.column_stack([root, known[:, :-1]]), mode="economic")[0]
        M = self.joint[np.ix_(occurs, occurs)] / root / root[:, None]
        values, vectors = linalg.eigh(M - 2 * known @ known.T)
        values, vectors = values[self.n_classes :][::-1], vectors[:, self.n_classes :][:, ::-1]
        functions = np.zeros((len(occurs), len(root)))
        functions[occurs] = np.hstack([known, vectors]) / root[:, None]
        functions *= fix_signs(functions)
        functions[:, 0] = occurs
        return np.r_[np.ones(self.n_classes), np.clip(values, 0, 1)], functions

    def expand(self, target: ArrayLike) -> Array:
        """Return the coefficients c = E[g f] of a target, so that g = eigenfunctions @ c.

        Parameters
        ----------
        target : array-like of shape (n_views,) or (n_views, n_targets)
            The value g(a) of each view.

        Returns
        -------
        coefficients : ndarray of shape (n_components,) or (n_components, n_targets)
            One for each eigenfunction.
        """
        return (self.eigenfunctions.T * self.marginal) @ self._check_target(target)

    def discrepancy(self, target: ArrayLike) -> float | Array:
        """Return E(g(a) − g(b))² over positive pairs, which equals 2 Σ (1 − λ) c².

        Parameters
        ----------
        target : array-like of shape (n_views,) or (n_views, n_targets)
            The value g(a) of each view.

        Returns
        -------
        discrepancy : float or ndarray of shape (n_targets,)
            The smallest `epsilon` for which the bounds apply to the target.
        """
        g = self._check_target(target)
        g = g - self.marginal @ g
        result = np.maximum(2 * (self.marginal @ g**2 - (g * (self.joint @ g)).sum(axis=0)), 0)
        return float(result) if g.ndim == 1 else result

    def sample_trajectory(
        self, n_steps: int = 20, *, start: int | None = None, random_state: Seed = None
    ) -> Bunch:
        """Walk the chain: view, posterior, source, next view.

        Parameters
        ----------
        n_steps : int, default=20
            The number of views.
        start : int, default=None
            The first view; by default one drawn from the marginal.
        random_state : int, RandomState or Generator, default=None
            Seeds the walk.

        Returns
        -------
        trajectory : Bunch
            views : ndarray of shape (n_steps,)
                View ids. Each two in a row are a positive pair.
            posteriors : ndarray of shape (n_steps, n_sources)
                p(x|a) of each view.
            source_ids : ndarray of shape (n_steps,)
                The source drawn from that posterior, which makes the next view.
            features : ndarray of shape (n_steps, n_components)
                The eigenfunctions at each view.
        """
        rng, n_steps = as_generator(random_state), check_integer(n_steps, "n_steps")
        n_sources, n_views = self.transition.shape
        if start is None:
            view = rng.choice(n_views, p=self.marginal)
        else:
            view = int(check_ids(check_integer(start, "start", 0), n_views, "start", remedy=""))
            if not self.marginal[view]:
                raise ValueError(f"start={start} is a view that never occurs. Choose another.")
        views, sources = np.empty((2, n_steps), dtype=np.intp)
        for step in range(n_steps):
            views[step], sources[step] = view, rng.choice(n_sources, p=self.posterior[view])
            view = rng.choice(n_views, p=self.transition[sources[step]])
        return Bunch(
            views=views,
            posteriors=self.posterior[views],
            source_ids=sources,
            features=self.eigenfunctions[views],
        )

    def _check_target(self, target: ArrayLike) -> Array:
        g = np.asarray(target, dtype=np.float64)
        if g.ndim not in (1, 2) or len(g) != len(self.marginal) or not np.isfinite(g).all():
            raise ValueError(
                f"target must hold finite values for each of the {len(self.marginal)} views; got "
                f"shape {g.shape}. For a function h of the sources, pass chain.posterior @ h."
            )
        return g

    def __repr__(self) -> str:
        n_sources, n_views = self.transition.shape
        return f"<PositivePairChain of {n_sources} sources and {n_views} views>"


def _check_distribution(p_source: ArrayLike, n_sources: int) -> Array:
    p = np.asarray(p_source, dtype=np.float64)
    if p.shape != (n_sources,):
        raise ValueError(
            f"p_source must hold a probability for each of the {n_sources} rows of transition; got "
            f"shape {p.shape}."
        )
    if not ((p >= 0).all() and abs(p.sum() - 1) <= 1e-5):
        raise ValueError(
            f"p_source must be non-negative and sum to 1, but its least entry is {p.min():.6g} and "
            f"its sum {p.sum():.6g}. Divide counts by their sum."
        )
    return p / p.sum()
