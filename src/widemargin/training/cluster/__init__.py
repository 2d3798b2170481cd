"""Fitting and verifying models on rows that lie on a Dask cluster."""
