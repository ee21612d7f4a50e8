"""Finite elements for the Laplacian of a manifold, and the Fisher metric."""
