"""Moments, eigenproblems and neighbour search: arrays in, arrays out."""
