"""Validation with few labels."""

from ._labeled_only import LabeledOnly
from ._split import SemiSupervisedSplit

__all__ = ["LabeledOnly", "SemiSupervisedSplit"]
