"""The export suite."""
