"""Figures of exact answers and of fitted models. Importing this loads Matplotlib."""
