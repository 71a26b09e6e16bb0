"""The loader suite."""
