"""The estimators, on Dask arrays and data frames."""
