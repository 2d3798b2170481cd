"""The benchmark of the linear models."""
