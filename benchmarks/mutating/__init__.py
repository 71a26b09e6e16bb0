"""The parts of `benchmarks.mutation`."""
