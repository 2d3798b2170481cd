"""Times widemargin beside its peers. See docs/benchmarks.md for the method."""
