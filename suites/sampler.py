"""The sampler suite."""
