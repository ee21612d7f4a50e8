"""Contrastive losses on a batch of independent positive pairs (aᵢ, bᵢ).

The negatives of aᵢ are the bⱼ with j ≠ i, and those of bᵢ the aⱼ. Using both views of another pair
would make the negatives dependent, which moves the minimiser of NT-Xent.
"""

from abc import ABCMeta, abstractmethod
from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor, nn

from .._storage import Estimator, stored_as
from .._utils import check_number
from ._heads import (
    HEADS,
    ExponentialHead,
    Head,
    LinearHead,
    RationalQuadraticHead,
    ScaledExponentialHead,
    Similarity,
)


class Comparison:
    """The projections of a batch. The kernel matrix is computed once, for all terms of the loss."""

    def __init__(self, similarity: Similarity, A: Tensor, B: Tensor) -> None:
        self.similarity, self.A, self.B = similarity, A, B

    @cached_property
    def log_k(self) -> Tensor:
        return self.similarity.log_gram(self.A, self.B)

    def mean_over_negatives(self, values: Tensor) -> Tensor:
        """Return the mean of the entries off the diagonal.

        The diagonal is skipped, not subtracted, because it can be far larger than the rest.
        """
        n = len(values)
        return values.flatten()[1:].view(n - 1, n + 1)[:, :-1].mean()


class Loss(Estimator, metaclass=ABCMeta):
    """Base class of the losses."""

    #: The string that stands for this loss in the parameter `loss`.
    _name: str

    @abstractmethod
    def _value(self, batch: Comparison) -> Tensor:
        """Return the loss of a batch, as a scalar."""


class SpectralLoss(Loss):
    """The loss −2 E₊[k] + E[k²], named `"spectral"`.

    E₊ is over positive pairs and E over independent views. The minimiser is the contrastive kernel
    and the minimum is −Σλ². With a linear head the cost is linear in the batch size.
    """

    _name = "spectral"

    def _value(self, batch: Comparison) -> Tensor:
        if batch.similarity.is_positive:
            log_k = batch.log_k
            return batch.mean_over_negatives((2 * log_k).exp()) - 2 * log_k.diagonal().exp().mean()
        A, B, n = batch.A, batch.B, len(batch.A)
        if not batch.similarity._is_dot_product:
            k = batch.similarity.gram(A, B)
            return batch.mean_over_negatives(k.square()) - 2 * k.diagonal().mean()
        positive = (A * B).sum(1)
        # Σᵢⱼ (aᵢ·bⱼ)² = <A'A, B'B>
        squares = ((A.T @ A) * (B.T @ B)).sum() - positive.square().sum()
        return squares / (n * (n - 1)) - 2 * positive.mean()


class NTXentLoss(Loss):
    """The loss −E log[k(a, b) / (k(a, b) + Σⱼ k(a, nⱼ))], named `"nt_xent"`; also called InfoNCE.

    Each view has `batch_size` − 1 negatives nⱼ. The minimiser is the contrastive kernel times a
    constant, which can differ between classes that no pair connects.
    """

    _name = "nt_xent"

    def _value(self, batch: Comparison) -> Tensor:
        log_k, entropy = batch.log_k, nn.functional.cross_entropy
        partners = torch.arange(len(log_k), device=log_k.device)
        return (entropy(log_k, partners) + entropy(log_k.T, partners)) / 2


class NTLogisticLoss(Loss):
    """The loss E₊[log(1 + 1/k)] + E[log(1 + k)], named `"nt_logistic"`.

    E₊ is over positive pairs and E over independent views. The minimiser is the contrastive kernel
    itself, so a little of this loss fixes the constant that NT-Xent leaves free.
    """

    _name = "nt_logistic"

    def _value(self, batch: Comparison) -> Tensor:
        log_k, softplus = batch.log_k, nn.functional.softplus
        return softplus(-log_k.diagonal()).mean() + batch.mean_over_negatives(softplus(log_k))


LOSSES: dict[str, type[Loss]] = {
    loss._name: loss for loss in (SpectralLoss, NTXentLoss, NTLogisticLoss)
}


@stored_as("neural.criterion")
class Criterion(nn.Module):
    """The weighted sum of losses that the parameter `loss` describes."""

    def __init__(self, loss: object) -> None:
        super().__init__()
        weights = loss.items() if isinstance(loss, Mapping) else [(loss, 1.0)]
        terms = [(_as_loss(key), check_number(w, f"The weight of {key!r}")) for key, w in weights]
        self.terms = [(term, weight) for term, weight in terms if weight > 0]
        if not self.terms:
            raise ValueError(f"loss needs a term of positive weight; got {loss!r}.")

    def check_suits(self, similarity: Similarity) -> None:
        """Refuse a head that some term cannot train."""
        for term, _ in self.terms:
            if not (similarity.is_positive or isinstance(term, SpectralLoss)):
                kernel = type(similarity).__name__
                if similarity._is_dot_product:
                    kernel = "the 'linear' head's dot product"
                raise ValueError(
                    f"The loss {term._name!r} takes the logarithm of the kernel, but {kernel} "
                    "can be zero or negative. Use loss='spectral' with this head, or "
                    "a positive head such as 'scaled_exponential' with this loss."
                )

    def forward(self, similarity: Similarity, A: Tensor, B: Tensor) -> Tensor:
        batch = Comparison(similarity, A, B)
        return torch.stack([weight * term._value(batch) for term, weight in self.terms]).sum()


def choose_head(head: object, loss: object) -> Head:
    """Return the head that the parameter `head` stands for; None is one that suits `loss`."""
    if isinstance(head, Head):
        return head
    if isinstance(head, str) and head in HEADS:
        return HEADS[head]()
    if head is not None:
        raise ValueError(
            f"head must be one of {', '.join(map(repr, HEADS))}, or an object such as "
            f"contrastive_sklearn.neural.ExponentialHead(); got {head!r}."
        )
    names = {term._name for term, _ in Criterion("nt_logistic" if loss is None else loss).terms}
    # The shape or temperature for a single loss is not trained. If it were, the kernel would narrow
    # until it told single pairs apart. A wide kernel learns the slowest functions, which suit few
    # labels.
    suited = {
        "spectral": LinearHead(),
        "nt_xent": ExponentialHead(temperature=0.4, learn_temperature=False),
        "nt_logistic": RationalQuadraticHead(learn_alpha=False),
    }
    return suited[names.pop()] if len(names) == 1 else ScaledExponentialHead()


def _as_loss(loss: object) -> Loss:
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and loss in LOSSES:
        return LOSSES[loss]()
    raise ValueError(
        f"loss must be one of {', '.join(map(repr, LOSSES))}, a loss object, or a dict of their "
        f"weights such as {{'nt_xent': 0.9, 'nt_logistic': 0.1}}; got {loss!r}."
    )
