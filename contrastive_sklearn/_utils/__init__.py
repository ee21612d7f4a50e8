"""Validation, seeds, progress and other plumbing that every folder shares."""
