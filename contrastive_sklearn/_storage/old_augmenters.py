"""Converters of the parts of augmenters that formats 1 and 2 stored."""
