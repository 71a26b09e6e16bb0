"""Hooks for mapping records and loading batches."""
