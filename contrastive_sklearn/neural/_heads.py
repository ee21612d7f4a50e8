"""Heads: a projection of the encoder's output, and a kernel between two projections."""

import math
from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .._storage import Estimator
from .._utils import check_number
from ._layers import check_sizes, dense_layers


class Similarity(nn.Module):
    """The kernel of a head. Calling it turns the last layer's output into a projection."""

    #: Outputs of the last layer beyond `projection_dim`: one if the kernel has a scale.
    n_scales = 0

    def forward(self, raw: Tensor) -> Tensor:
        return raw

    def position(self, projection: Tensor) -> Tensor:
        """Return a projection less its scale."""
        return projection[:, : projection.shape[1] - self.n_scales]

    def gram(self, A: Tensor, B: Tensor) -> Tensor:
        """Return k between every row of A and every row of B."""
        return A @ B.T


class PositiveSimilarity(Similarity, metaclass=ABCMeta):
    """A kernel with a logarithm, optionally times s(a)s(b). A projection ends with log s."""

    def __init__(self, scaled: bool) -> None:
        super().__init__()
        self.n_scales = int(scaled)

    def forward(self, raw: Tensor) -> Tensor:
        position = self._place(self.position(raw))
        if not self.n_scales:
            return position
        return torch.cat([position, 5 * torch.tanh(raw[:, -1:])], dim=1)

    def log_gram(self, A: Tensor, B: Tensor) -> Tensor:
        """Return log k between every row of A and every row of B."""
        log_k = self._log_unscaled(self.position(A), self.position(B))
        return log_k + A[:, -1:] + B[:, -1] if self.n_scales else log_k

    def gram(self, A: Tensor, B: Tensor) -> Tensor:
        return self.log_gram(A, B).exp()

    def _place(self, position: Tensor) -> Tensor:
        return position

    @abstractmethod
    def _log_unscaled(self, A: Tensor, B: Tensor) -> Tensor: ...


class Exponential(PositiveSimilarity):
    """exp(h(a)·h(b)/τ) on the unit sphere."""

    def __init__(self, temperature: float, learn: bool, scaled: bool) -> None:
        super().__init__(scaled)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)), learn)

    def _place(self, position: Tensor) -> Tensor:
        return nn.functional.normalize(position, dim=1)

    def _log_unscaled(self, A: Tensor, B: Tensor) -> Tensor:
        return (A * torch.exp(-self.log_temperature)) @ B.T


class RationalQuadratic(PositiveSimilarity):
    """s(a)s(b)(1 + ‖h(a) − h(b)‖²/2α)^−α."""

    def __init__(self, alpha: float, learn: bool) -> None:
        super().__init__(scaled=True)
        self.log_alpha = nn.Parameter(torch.tensor(math.log(alpha)), learn)

    def _log_unscaled(self, A: Tensor, B: Tensor) -> Tensor:
        # The expansion, unlike torch.cdist, has a gradient where two rows coincide.
        squared = torch.addmm(A.square().sum(1, keepdim=True) + B.square().sum(1), A, B.T, alpha=-2)
        alpha = self.log_alpha.exp()
        return -alpha * torch.log1p(squared.clamp(min=0) / (2 * alpha))


class Head(Estimator, metaclass=ABCMeta):
    """The settings of a head, from which `fit` builds new modules."""

    hidden_sizes: Sequence[int]
    _default_loss = "nt_xent"
    _default_dim = 32

    def _build(self, n_inputs: int, projection_dim: int) -> tuple[nn.Module, Similarity]:
        """Return the dense layers and the kernel on their output."""
        similarity = self._similarity()
        sizes = [n_inputs, *check_sizes(self.hidden_sizes, "hidden_sizes")]
        last = nn.Linear(sizes[-1], projection_dim + similarity.n_scales)
        if isinstance(similarity, PositiveSimilarity) and similarity.n_scales:
            # Start at k(a, a) = 1. A large kernel would drive s into the flat tail of its tanh.
            with torch.no_grad():
                unscaled = similarity(torch.eye(1, projection_dim + 1))
                log_scale = -similarity.log_gram(unscaled, unscaled).item() / 2
                last.weight[-1], last.bias[-1] = 0, math.atanh(max(log_scale / 5, -0.9))
        return nn.Sequential(*dense_layers(sizes), last), similarity

    @abstractmethod
    def _similarity(self) -> Similarity: ...


class LinearHead(Head):
    """The kernel k(a, b) = h(a)·h(b), named `"linear"`.

    Its rank is at most `projection_dim`. It can be negative, so only the spectral loss trains it.

    Parameters
    ----------
    hidden_sizes : sequence of int, default=(128, 128)
        Widths of the ReLU layers between the encoder and the layer that gives h.
    """

    _default_loss = "spectral"
    _default_dim = 128

    def __init__(self, *, hidden_sizes: Sequence[int] = (128, 128)) -> None:
        self.hidden_sizes = hidden_sizes

    def _similarity(self) -> Similarity:
        return Similarity()


class ExponentialHead(Head):
    """The kernel k(a, b) = exp(h(a)·h(b)/τ) for h on the unit sphere, named `"exponential"`.

    Parameters
    ----------
    temperature : float, default=0.2
        The first value of τ.
    learn_temperature : bool, default=True
        Whether training adjusts τ.
    hidden_sizes : sequence of int, default=(128, 128)
        Widths of the ReLU layers between the encoder and the layer that gives h.
    """

    _scaled = False

    def __init__(
        self,
        *,
        temperature: float = 0.2,
        learn_temperature: bool = True,
        hidden_sizes: Sequence[int] = (128, 128),
    ) -> None:
        self.temperature = temperature
        self.learn_temperature = learn_temperature
        self.hidden_sizes = hidden_sizes

    def _similarity(self) -> Similarity:
        temperature = check_number(self.temperature, "temperature", above=True)
        return Exponential(temperature, bool(self.learn_temperature), self._scaled)


class ScaledExponentialHead(ExponentialHead):
    """The kernel k(a, b) = s(a)s(b) exp(h(a)·h(b)/τ), named `"scaled_exponential"`.

    h lies on the unit sphere, and s = exp(5 tanh u) for one more output u. The scale lets k(a, a)
    vary, as it does in a contrastive kernel. The last column of a projection is log s.

    Parameters
    ----------
    temperature : float, default=0.2
        The first value of τ.
    learn_temperature : bool, default=True
        Whether training adjusts τ.
    hidden_sizes : sequence of int, default=(128, 128)
        Widths of the ReLU layers between the encoder and the layer that gives h and u.
    """

    _scaled = True


class RationalQuadraticHead(Head):
    """The kernel k(a, b) = s(a)s(b)(1 + ‖h(a) − h(b)‖²/2α)^−α, named `"rational_quadratic"`.

    s = exp(5 tanh u) for one more output u, and the last column of a projection is log s. The heavy
    tail suits a map of the data in two or three dimensions.

    Parameters
    ----------
    alpha : float, default=1.0
        The first value of the shape α. The kernel tends to a Gaussian as α grows.
    learn_alpha : bool, default=True
        Whether training adjusts α.
    hidden_sizes : sequence of int, default=(128, 128)
        Widths of the ReLU layers between the encoder and the layer that gives h and u.
    """

    _default_loss = "nt_logistic"
    _default_dim = 16

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        learn_alpha: bool = True,
        hidden_sizes: Sequence[int] = (128, 128),
    ) -> None:
        self.alpha = alpha
        self.learn_alpha = learn_alpha
        self.hidden_sizes = hidden_sizes

    def _similarity(self) -> Similarity:
        alpha = check_number(self.alpha, "alpha", above=True)
        return RationalQuadratic(alpha, bool(self.learn_alpha))


HEADS: dict[str, type[Head]] = {
    "linear": LinearHead,
    "exponential": ExponentialHead,
    "scaled_exponential": ScaledExponentialHead,
    "rational_quadratic": RationalQuadraticHead,
}


def as_head(head: Any) -> Head:
    """Return the head that a name or an object stands for."""
    if isinstance(head, Head):
        return head
    if isinstance(head, str) and head in HEADS:
        return HEADS[head]()
    raise ValueError(
        f"head must be one of {', '.join(map(repr, HEADS))}, or an object such as "
        f"contrastive_sklearn.neural.ExponentialHead(); got {head!r}."
    )
