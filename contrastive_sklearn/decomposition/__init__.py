"""The closed-form estimators, and the flow from pairs to ordered columns that all three share."""

from ._eigenbasis import PositivePairEigenbasis
from ._kernel_pca import ContrastiveKernelPCA
from ._leading import LeadingComponents

__all__ = ["ContrastiveKernelPCA", "LeadingComponents", "PositivePairEigenbasis"]
