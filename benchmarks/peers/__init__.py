"""offermatch against five model servers. docs/benchmarks.md gives the method."""
