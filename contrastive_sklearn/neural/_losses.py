"""Contrastive losses on a batch of independent positive pairs (aᵢ, bᵢ).

The negatives of aᵢ are the bⱼ with j ≠ i, and those of bᵢ the aⱼ. Using both views of another pair
would make the negatives dependent, which moves the minimiser of NT-Xent.
"""

from abc import ABCMeta, abstractmethod
from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import Tensor, nn

from .._input import check_number
from .._storage import Estimator, stored_as
from ._heads import HEADS, Head, Similarity, head_for

T = TypeVar("T")


class Loss(Estimator, metaclass=ABCMeta):
    """Base class of the losses."""

    #: The string that stands for this loss in the parameter `loss`.
    _name: str

    @abstractmethod
    def _value(self, log_k: Tensor) -> Tensor:
        """Return the loss of a batch under a positive kernel, from the matrix log k(aᵢ, bⱼ)."""


class SpectralLoss(Loss):
    """The loss −2 E₊[k] + E[k²], named `"spectral"`.

    E₊ is over positive pairs and E over independent views. The minimiser is the contrastive kernel
    and the minimum is −Σλ². With a linear head the cost is linear in the batch size.
    """

    _name = "spectral"

    def _value(self, log_k: Tensor) -> Tensor:
        return _mean_over_negatives((2 * log_k).exp()) - 2 * log_k.diagonal().exp().mean()

    @staticmethod
    def _signed_value(similarity: Similarity, A: Tensor, B: Tensor) -> Tensor:
        if not similarity._is_dot_product:
            k = similarity.gram(A, B)
            return _mean_over_negatives(k.square()) - 2 * k.diagonal().mean()
        positive = (A * B).sum(1)
        # Σᵢⱼ (aᵢ·bⱼ)² = <A'A, B'B>
        squares = ((A.T @ A) * (B.T @ B)).sum() - positive.square().sum()
        return squares / (len(A) * (len(A) - 1)) - 2 * positive.mean()


class NTXentLoss(Loss):
    """The loss −E log[k(a, b) / (k(a, b) + Σⱼ k(a, nⱼ))], named `"nt_xent"`; also called InfoNCE.

    Each view has `batch_size` − 1 negatives nⱼ. The minimiser is the contrastive kernel times a
    constant, which can differ between classes that no pair connects.
    """

    _name = "nt_xent"

    def _value(self, log_k: Tensor) -> Tensor:
        entropy = nn.functional.cross_entropy
        partners = torch.arange(len(log_k), device=log_k.device)
        return (entropy(log_k, partners) + entropy(log_k.T, partners)) / 2


class NTLogisticLoss(Loss):
    """The loss E₊[log(1 + 1/k)] + E[log(1 + k)], named `"nt_logistic"`.

    E₊ is over positive pairs and E over independent views. The minimiser is the contrastive kernel
    itself, so a little of this loss fixes the constant that NT-Xent leaves free.
    """

    _name = "nt_logistic"

    def _value(self, log_k: Tensor) -> Tensor:
        softplus = nn.functional.softplus
        return softplus(-log_k.diagonal()).mean() + _mean_over_negatives(softplus(log_k))


def _mean_over_negatives(values: Tensor) -> Tensor:
    # The diagonal is skipped, not subtracted, because it can be far larger than the rest.
    n = len(values)
    return values.flatten()[1:].view(n - 1, n + 1)[:, :-1].mean()


LOSSES = {loss._name: loss for loss in (SpectralLoss, NTXentLoss, NTLogisticLoss)}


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
        if not similarity.is_positive:  # Then every term is spectral.
            total_weight = sum(weight for _, weight in self.terms)
            return total_weight * SpectralLoss._signed_value(similarity, A, B)
        log_k = similarity.log_gram(A, B)
        return torch.stack([weight * term._value(log_k) for term, weight in self.terms]).sum()


def choose_head(head: object, loss: object) -> Head:
    """Return the head that the parameter `head` stands for; None is one that suits `loss`."""
    if head is None:
        terms = Criterion("nt_logistic" if loss is None else loss).terms
        return head_for({term._name for term, _ in terms})
    other = "an object such as contrastive_sklearn.neural.ExponentialHead()"
    return head if isinstance(head, Head) else _by_name(head, "head", HEADS, other)


def _as_loss(loss: object) -> Loss:
    other = "a loss object, or a dict of their weights such as {'nt_xent': 0.9, 'nt_logistic': 0.1}"
    return loss if isinstance(loss, Loss) else _by_name(loss, "loss", LOSSES, other)


def _by_name(value: object, parameter: str, classes: Mapping[str, type[T]], other: str) -> T:
    if isinstance(value, str) and value in classes:
        return classes[value]()
    names = ", ".join(map(repr, classes))
    raise ValueError(f"{parameter} must be one of {names}, or {other}; got {value!r}.")
