"""Heads: a projection of the encoder's output, and a kernel between two projections."""

import math
from abc import ABCMeta, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .._input import check_number
from .._storage import Estimator, stored_as
from ._layers import check_sizes, dense_layers


class Similarity(nn.Module):
    """The kernel k between two projections, as a torch module. By default k is the dot product.

    A `Head` builds one in each fit, and its parameters are trained with the network. Subclass it
    for a kernel that can be zero or negative, which only the spectral loss trains. For any other
    kernel, subclass `PositiveSimilarity`. A subclass writes these methods:

    `gram(A, B)`
        A and B are tensors of projections, of shapes (n_a, projection_dim) and
        (n_b, projection_dim). Return k between their rows, of shape (n_a, n_b), in their dtype.
    `forward(raw)`
        Optional. Map the output of the head's last layer, of shape (n, projection_dim), to
        projections of the same shape. By default it is unchanged.

    Attributes
    ----------
    is_positive : bool
        Whether k is always above zero, so that a loss may take its logarithm.
    n_scales : int
        The columns that a projection has beyond `projection_dim`: 1 if k has a scale, otherwise 0.
    """

    is_positive = False
    n_scales = 0

    def forward(self, raw: Tensor) -> Tensor:
        """Return the projections for the output of the head's last layer."""
        return raw

    def position(self, projection: Tensor) -> Tensor:
        """Return projections without the column that holds their scale."""
        return projection[:, : projection.shape[1] - self.n_scales]

    def gram(self, A: Tensor, B: Tensor) -> Tensor:
        """Return k between every row of A and every row of B."""
        return A @ B.T

    def log_gram(self, A: Tensor, B: Tensor) -> Tensor:
        """Return log k between every row of A and every row of B, for a positive kernel."""
        return self.gram(A, B).log()

    @property
    def _is_dot_product(self) -> bool:
        """Whether k is linear in each projection, which is known only if `gram` is inherited."""
        return type(self).gram is Similarity.gram

    def _initialize(self, last: nn.Linear) -> None:
        """Adjust the first weights of the layer whose output `forward` receives."""


class PositiveSimilarity(Similarity, metaclass=ABCMeta):
    """A kernel that is always above zero and is given by its logarithm. Every loss trains it.

    A subclass writes these methods:

    `_log_unscaled(A, B)`
        Required. A and B are tensors of positions h, of shapes (n_a, projection_dim) and
        (n_b, projection_dim). Return log k between their rows, of shape (n_a, n_b), in their dtype
        and without the scale. Its gradient must be finite where two rows are equal.
    `_place(position)`
        Optional. Map the output of the head's last layer, of shape (n, projection_dim), to
        positions of the same shape, for instance on the unit sphere. By default it is unchanged.

    Parameters
    ----------
    scaled : bool, default=False
        Whether k is multiplied by s(a)s(b), where s = exp(5 tanh u) for one more output u of the
        last layer. The last column of a projection is then log s.
    """

    is_positive = True

    def __init__(self, scaled: bool = False) -> None:
        super().__init__()
        self.n_scales = int(scaled)

    def forward(self, raw: Tensor) -> Tensor:
        position = self._place(self.position(raw))
        if not self.n_scales:
            return position
        return torch.cat([position, 5 * torch.tanh(raw[:, -1:])], dim=1)

    def log_gram(self, A: Tensor, B: Tensor) -> Tensor:
        log_k = self._log_unscaled(self.position(A), self.position(B))
        return log_k + A[:, -1:] + B[:, -1] if self.n_scales else log_k

    def gram(self, A: Tensor, B: Tensor) -> Tensor:
        return self.log_gram(A, B).exp()

    def _initialize(self, last: nn.Linear) -> None:
        if self.n_scales:
            # Start at k(a, a) = 1. A large kernel would drive s into the flat tail of its tanh.
            with torch.no_grad():
                unscaled = self(torch.eye(1, last.out_features))
                log_scale = -self.log_gram(unscaled, unscaled).item() / 2
                last.weight[-1], last.bias[-1] = 0, math.atanh(max(log_scale / 5, -0.9))

    def _place(self, position: Tensor) -> Tensor:
        return position

    @abstractmethod
    def _log_unscaled(self, A: Tensor, B: Tensor) -> Tensor:
        """Return log k between positions, without the factor s(a)s(b)."""


@stored_as("neural.exponential")
class Exponential(PositiveSimilarity):
    """exp(h(a)·h(b)/τ) on the unit sphere."""

    def __init__(self, temperature: float, learn: bool, scaled: bool) -> None:
        super().__init__(scaled)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)), learn)

    def _place(self, position: Tensor) -> Tensor:
        return nn.functional.normalize(position, dim=1)

    def _log_unscaled(self, A: Tensor, B: Tensor) -> Tensor:
        return (A * torch.exp(-self.log_temperature)) @ B.T


@stored_as("neural.rational_quadratic")
class RationalQuadratic(PositiveSimilarity):
    """s(a)s(b)(1 + ‖h(a) − h(b)‖²/2α)^−α."""

    def __init__(self, alpha: float, learn: bool) -> None:
        super().__init__(scaled=True)
        self.log_alpha = nn.Parameter(torch.tensor(math.log(alpha)), learn)

    def _log_unscaled(self, A: Tensor, B: Tensor) -> Tensor:
        # ‖a‖² + ‖b‖² − 2a·b has a gradient where two rows are equal, and torch.cdist does not.
        squared = torch.addmm(A.square().sum(1, keepdim=True) + B.square().sum(1), A, B.T, alpha=-2)
        alpha = self.log_alpha.exp()
        return -alpha * torch.log1p(squared.clamp(min=0) / (2 * alpha))


class Head(Estimator, metaclass=ABCMeta):
    """Base class of the heads: layers after the encoder, and a kernel between their outputs.

    A head holds only settings, from which each fit builds new torch modules. So it can be cloned
    and searched. A subclass stores its parameters in `__init__`, as any scikit-learn
    estimator does, and writes one method:

    `_similarity()`
        Return a new `Similarity` or `PositiveSimilarity` made from the parameters.

    Two ReLU layers of 128 units come before the projection; an attribute or parameter
    `hidden_sizes` gives other widths. Unless the estimator sets them, `projection_dim` is 32, and
    the loss is `"nt_xent"` for a positive kernel and `"spectral"` for any other.

    Examples
    --------
    >>> from contrastive_sklearn.neural import Head, NeuralContrastiveKernel, PositiveSimilarity
    >>> class Laplacian(PositiveSimilarity):
    ...     def _log_unscaled(self, A, B):
    ...         return -(A[:, None] - B).abs().sum(dim=2)
    >>> class LaplacianHead(Head):
    ...     def _similarity(self):
    ...         return Laplacian()
    >>> NeuralContrastiveKernel(head=LaplacianHead())
    NeuralContrastiveKernel(head=LaplacianHead())
    """

    hidden_sizes: Sequence[int] = (128, 128)
    _default_dim = 32

    @property
    def _default_loss(self) -> str:
        return "nt_xent" if self._similarity().is_positive else "spectral"

    def _build(self, n_inputs: int, projection_dim: int) -> tuple[nn.Module, Similarity]:
        """Return the dense layers and the kernel on their output."""
        similarity = self._similarity()
        sizes = [n_inputs, *check_sizes(self.hidden_sizes, "hidden_sizes")]
        last = nn.Linear(sizes[-1], projection_dim + similarity.n_scales)
        similarity._initialize(last)
        return nn.Sequential(*dense_layers(sizes), last), similarity

    @abstractmethod
    def _similarity(self) -> Similarity:
        """Return a new module for the kernel."""


class LinearHead(Head):
    """The kernel k(a, b) = h(a)·h(b), named `"linear"`.

    Its rank is at most `projection_dim`. It can be negative, so only the spectral loss trains it.

    Parameters
    ----------
    hidden_sizes : sequence of int, default=(128, 128)
        Widths of the ReLU layers between the encoder and the layer that gives h.
    """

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


def head_for(losses: set[str]) -> Head:
    """Return the default head for a sum of the losses with these names."""
    # The shape or temperature for a single loss is not trained. If it were, the kernel would narrow
    # until it told single pairs apart. A wide kernel learns the slowest functions, which suit few
    # labels.
    if losses == {"nt_logistic"}:
        return RationalQuadraticHead(learn_alpha=False)
    if losses == {"nt_xent"}:
        return ExponentialHead(temperature=0.4, learn_temperature=False)
    return LinearHead() if losses == {"spectral"} else ScaledExponentialHead()
