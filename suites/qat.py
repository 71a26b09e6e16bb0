"""The qat suite."""
