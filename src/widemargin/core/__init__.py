"""Kernels as data, the dual problem and its builders, and errors."""
