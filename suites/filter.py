"""The filter suite."""
