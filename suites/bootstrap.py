"""The bootstrap suite."""
