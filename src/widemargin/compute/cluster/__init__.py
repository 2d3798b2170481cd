"""Rows on a Dask cluster, and what each worker does with its own."""
