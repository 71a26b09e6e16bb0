"""The weights suite."""
