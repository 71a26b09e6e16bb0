"""The mapper suite."""
