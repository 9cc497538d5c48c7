"""What the benchmarks share: processes, a broker and a worker, load, and the report."""
