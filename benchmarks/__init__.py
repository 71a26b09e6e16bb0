"""Speed, memory and verdict quality. Run one with `./run python -m benchmarks.NAME`."""
