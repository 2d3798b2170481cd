"""The optimisation algorithms, one to a file."""
