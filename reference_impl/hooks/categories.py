"""Hooks for merging, filtering and weighting."""
