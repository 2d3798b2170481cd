"""The estimators, on Dask arrays and data frames."""

from widemargin.core.extras import require_extra

# Dask's arrays and frames can be installed without the scheduler that these modules import.
require_extra("dask", "Dask input")
