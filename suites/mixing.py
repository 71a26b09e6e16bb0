"""The mixing suite."""
