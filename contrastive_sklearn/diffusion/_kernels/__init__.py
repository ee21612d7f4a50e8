"""Kernels on spaces, with the interface of scikit-learn's Gaussian-process kernels."""
