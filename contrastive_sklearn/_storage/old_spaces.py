"""Converters of the parts of diffusion features and data sets that formats 1 and 2 stored."""
