"""Tasks with known answers: generated ones with known spectra, and sampled digits."""

from ._digits import load_sampled_digits, make_sampled_digits, redraw_labeled_views
from ._spectra import make_finite_chain, make_noisy_bits, make_noisy_cycle, make_noisy_gaussian

__all__ = [
    "load_sampled_digits",
    "make_finite_chain",
    "make_noisy_bits",
    "make_noisy_cycle",
    "make_noisy_gaussian",
    "make_sampled_digits",
    "redraw_labeled_views",
]
