"""The figures of an exact answer."""
