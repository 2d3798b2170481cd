"""Solvers that work on w itself, in time and memory that grow in step with the rows."""
