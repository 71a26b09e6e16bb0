"""The records suite."""
