"""Transformers whose columns come from a Laplacian and a filter."""
