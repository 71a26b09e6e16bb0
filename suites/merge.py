"""The merge suite."""
