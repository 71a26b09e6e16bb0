"""The pipelines of `benchmarks.fuzzer`: a trivial one, and variants with one rare fault each."""
