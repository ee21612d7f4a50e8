"""Ordered features from positive pairs, for linear models with few labels."""

__version__ = "0.1.0"
