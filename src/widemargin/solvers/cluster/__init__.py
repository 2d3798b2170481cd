"""The solvers' states, for rows that lie on a Dask cluster."""
