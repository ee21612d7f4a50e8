"""Augmenters: random views of a row, two of which make a positive pair."""
